import { isMatch } from 'matcher';

/** Only `*` is special, and case is ignored by default. The library would also read `!` and `\`, so those are escaped. */
export const matchesGlob = (pattern: string, text: string, { caseSensitive = false } = {}): boolean =>
  isMatch(text, pattern.replace(/[!\\]/g, '\\$&'), { caseSensitive });

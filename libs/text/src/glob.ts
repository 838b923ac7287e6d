import { isMatch } from 'matcher';

/** Only `*` is special, and case is ignored. The library would also read `!` and `\`, so those are escaped. */
export const matchesGlob = (pattern: string, text: string): boolean => isMatch(text, pattern.replace(/[!\\]/g, '\\$&'));

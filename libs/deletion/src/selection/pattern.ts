import { matchesGlob } from '@tenure/text';

/** A namespace's name in which `*` stands for any text. It begins with a literal character. */
export const NAME_PATTERN = /^[a-z0-9][a-z0-9*-]{0,62}$/;

export const PATTERN_RULE =
  'must begin with a literal prefix, as pr-* does, and may have only lower-case letters, digits, "-" and "*"';

export const matchesPattern = (pattern: string, name: string): boolean =>
  NAME_PATTERN.test(pattern) && matchesGlob(pattern, name, { caseSensitive: true });

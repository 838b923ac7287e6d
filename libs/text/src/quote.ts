import { ADDRESSES, CONNECTION_STRINGS, CREDENTIAL_PATTERNS, type CredentialPattern } from './credential-patterns';
import { cut } from './words';

const LONGEST_QUOTE = 600;
/** Only this much of a text is searched, so that a huge message cannot keep the process busy. */
const LONGEST_SEARCHED = 4096;
const LONGEST_WORD = 2000;
const COLOURS = /\p{Cc}\[[\d;]*m/gu;

/** The start of a text, without a word that the cut would split. Half of a credential might match no pattern. */
export function wholeWords(text: string, most: number): string {
  if (text.length <= most) return text;
  let end = most;
  while (end > Math.max(0, most - LONGEST_WORD) && !/\s/.test(text.charAt(end))) end--;
  return text.slice(0, end);
}

function redact(text: string, patterns: CredentialPattern[]): string {
  const hidden = new Uint8Array(text.length);
  // `matchAll` copies its pattern, and V8 compiles those copies again after garbage collections, which takes 100 ms.
  for (const { regex, unless } of patterns)
    for (let match = regex.exec(text); match; match = regex.exec(text)) {
      const [start, end] = match.indices?.[1] ?? [0, 0];
      if (!unless?.(text.slice(start, end), text.slice(end))) hidden.fill(1, start, end);
    }
  if (!hidden.includes(1)) return text;
  return text.replace(/[^]/g, (character, at: number) => (!hidden[at] ? character : hidden[at - 1] ? '' : 'REDACTED'));
}

/** A program's coloured output has escapes between a name and its value. They are dropped if they hide a credential. */
function withoutCredentials(text: string): string {
  const redacted = redact(text, CREDENTIAL_PATTERNS);
  const plain = redacted.replace(COLOURS, '');
  const again = plain === redacted ? plain : redact(plain, CREDENTIAL_PATTERNS);
  return again === plain ? redacted : again;
}

/** The path or query of a URL may be a token, as in a webhook's address or a signed link. */
const withoutUrlPaths = (text: string): string =>
  text.replace(/((?:https?|wss?):(?:\\?\/){2}[^/\\?#\s"]+)[^\s"]*/gi, '$1');

/**
 * Another program's words, such as a condition, an Event or a server's error, made fit to show and store: without
 * credentials, and at most `most` characters long. Call it where the words enter Tenure, before anything cuts them.
 */
export function quote(words = '', most = LONGEST_QUOTE): string {
  const searched = wholeWords(words, Math.max(most, LONGEST_SEARCHED));
  const text = withoutUrlPaths(withoutCredentials(searched)).trim();
  return text.length > most || searched !== words ? `${cut(text, 0, most)}…` : text;
}

/** For the name or address of a resource, which must stay whole however random it looks, but for a login in it. */
export const withoutLogin = (address: string): string =>
  redact(wholeWords(address, LONGEST_SEARCHED), [...ADDRESSES, ...CONNECTION_STRINGS]);

const CONTROLS = /[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu;

/** The bracket of a command that a CI runner obeys anywhere in a line: `##[…]`, `##vso[…]` or `##teamcity[…]`. */
const COMMAND_BRACKET = /(##\w*)\[/g;

const hexBytes = (character: string): string => Buffer.from(character).toString('hex').replace(/../g, '\\x$&');

/**
 * Makes text safe for a terminal and a CI log, by writing its control characters and the start of any runner's command
 * as escapes. GitHub Actions also obeys a line that begins with `::`.
 */
export const printable = (text: string): string =>
  text
    .replace(CONTROLS, (character) => (character === '\n' ? '\\n' : hexBytes(character)))
    .replace(COMMAND_BRACKET, '$1\\x5b')
    .replace(/^(\s*)::/, '$1\\x3a:');

/** The same for JSON, which leaves raw the C1 controls, the bidirectional overrides and commands. No value changes. */
export function printableJson(json: string): string {
  return json
    .replace(COMMAND_BRACKET, '$1\\u005b')
    .replace(
      /[\u007f-\u009f\u2028-\u202e\u2066-\u2069]/g,
      (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
    );
}

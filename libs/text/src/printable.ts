const CONTROLS = /[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu;

const hexBytes = (character: string): string => Buffer.from(character).toString('hex').replace(/../g, '\\x$&');

/** Makes text safe for a terminal, by writing its control characters as escapes. */
export const printable = (text: string): string =>
  text.replace(CONTROLS, (character) => (character === '\n' ? '\\n' : hexBytes(character)));

/** JSON leaves the C1 controls and the bidirectional overrides raw, and a terminal would act on them. */
export function printableJson(json: string): string {
  return json.replace(
    /[\u007f-\u009f\u2028-\u202e\u2066-\u2069]/g,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

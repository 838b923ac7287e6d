// The only way to make HTML. A string is always text, so a renderer cannot forget to escape one.
import { printable } from '@tenure/text';

export class Markup {
  constructor(readonly source: string) {}
}

/** `false` and `undefined` leave a part out. */
export type Part = Markup | string | number | false | undefined | readonly Part[];

const ENTITIES: Record<string, string> = { '&': '&amp;', '<': '&lt;', '>': '&gt;', '"': '&quot;' };

function sourceOf(part: Part): string {
  if (part === false || part === undefined) return '';
  if (part instanceof Markup) return part.source;
  if (typeof part === 'object') return part.map(sourceOf).join('');
  return printable(String(part)).replace(/[&<>"]/g, (character) => ENTITIES[character] ?? '');
}

/** A template tag. A part may stand in an element's content, or in an attribute's value between double quotes. */
export const markup = (strings: TemplateStringsArray, ...parts: Part[]): Markup =>
  new Markup(strings.map((each, at) => each.replace(/\n +/g, '\n') + sourceOf(parts[at])).join(''));

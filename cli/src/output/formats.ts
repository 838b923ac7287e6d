import type { FormatOptions } from '../options';
import { renderMarkdown } from './markdown';
import type { Page } from './page';
import { renderTable } from './table';
import { columns, print } from './terminal';
import { renderText } from './text';

/** Prints a page on standard output. A command prints its JSON itself, because that has fields of its own. */
export async function show(page: Page, { output }: Pick<FormatOptions, 'output'>): Promise<void> {
  if (output === 'html') print((await import('./html/render')).renderHtml(page));
  else if (output === 'markdown') print(renderMarkdown(page));
  else print((output === 'table' ? renderTable(page) : renderText(page, columns())).join('\n'));
}

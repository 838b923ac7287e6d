import type { Page } from '../page';

/** TRANSITION: the whole HTML file. */
export function renderHtml(page: Page): Promise<string> {
  return Promise.resolve(page.verdict);
}

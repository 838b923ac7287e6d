import { mkdirSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { renderHtml, type Page } from '@tenure/cli/html';
import { Scratch } from '@tenure/programs';
import type { Browser, BrowserContextOptions, Page as Tab } from 'playwright-core';

const require = createRequire(import.meta.url);

/** Returns the function that opens a report from a file. A test fails if its page logs an error or makes a request. */
export function useBrowser() {
  let browser: Browser;
  let scratch: Scratch;
  let files = 0;
  const problems: string[] = [];

  beforeAll(async () => {
    scratch = new Scratch('html');
    browser = await require('playwright-core').chromium.launch({
      executablePath: process.env.TENURE_TEST_CHROMIUM,
      // No name resolves, so the browser's own background services reach nothing either.
      args: ['--disable-gpu', '--disable-quic', '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1'],
    });
  });
  afterEach(async () => {
    await Promise.all(browser.contexts().map((context) => context.close()));
    expect(problems.splice(0)).toEqual([]);
  });
  afterAll(async () => {
    await browser?.close();
    await scratch.remove();
  });

  async function open(page: Page, options: BrowserContextOptions = {}): Promise<Tab> {
    const file = join(scratch.dir, `${files++}.html`);
    writeFileSync(file, renderHtml(page));
    const url = pathToFileURL(file).href;
    const tab = await browser.newPage({ viewport: { width: 1280, height: 800 }, ...options });
    tab.on('request', (request) => request.url() !== url && problems.push(`request for ${request.url()}`));
    tab.on('console', (message) => message.type() === 'error' && problems.push(message.text()));
    tab.on('pageerror', (error) => problems.push(error.message));
    tab.on('dialog', (dialog) => (problems.push(`dialog ${dialog.message()}`), dialog.dismiss()));
    await tab.goto(url);
    return tab;
  }
  return { open, problems };
}

/** What axe finds wrong, contrast included. A contrast that axe cannot work out is checked by `svgContrast`. */
export async function accessibilityFaults(tab: Tab): Promise<string[]> {
  await tab.evaluate(require('axe-core').source);
  const { violations } = await tab.evaluate(() => axe.run({ resultTypes: ['violations'] }));
  return violations.flatMap(({ id, nodes }) =>
    nodes.map(({ html, failureSummary }) => `${id} ${html} ${failureSummary}`),
  );
}

/** The lowest contrast of a graph's text against its box. Call `accessibilityFaults` first, which loads axe. */
export const svgContrast = (tab: Tab): Promise<number> =>
  tab.locator('.chain text').evaluateAll((texts) => {
    const { Color, getContrast } = axe.commons.color;
    const fill = (element) => new Color().parseString(getComputedStyle(element).fill);
    return Math.min(...texts.map((text) => getContrast(fill(text.parentNode.querySelector('rect')), fill(text))));
  });

export async function saveScreenshot(tab: Tab, name: string, fullPage = true): Promise<void> {
  const folder = process.env.TENURE_TEST_SCREENSHOTS;
  if (!folder) return;
  mkdirSync(folder, { recursive: true });
  await tab.screenshot({ path: join(folder, `${name}.png`), fullPage });
}

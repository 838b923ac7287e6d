import { once } from 'node:events';
import { createServer } from 'node:http';
import { renderHtml } from '@tenure/cli/html';
import type { Page as Tab } from 'playwright-core';
import { accessibilityFaults, saveScreenshot, svgContrast, useBrowser } from './browser';
import { doctor, entry, filledWith, FORCE, large, page, plan, status, teardown } from './pages';

const { open, problems } = useBrowser();
const NARROW = { viewport: { width: 320, height: 700 } };

const shownReasons = (tab: Tab) => tab.locator('.entry:visible .tags > :first-child').allTextContents();
const cellsOf = (tab: Tab, rows: string) =>
  tab.locator(rows).evaluateAll((all) => all.map((row) => [...row.cells].map((cell) => cell.textContent).join(' ')));
const overflow = (tab: Tab) => tab.evaluate(() => document.documentElement.scrollWidth - innerWidth);

/** Pastes as a user would, so that the page needs no permission to read the clipboard. */
async function pasted(tab: Tab): Promise<string> {
  await tab.getByLabel('Search').press('ControlOrMeta+V');
  return tab.getByLabel('Search').inputValue();
}

describe('a report', () => {
  it('gives the verdict, the counts, each chain and the effect of each step, even without script', async () => {
    const tab = await open(doctor, { javaScriptEnabled: false });
    expect(await tab.locator('h1').innerText()).toBe(doctor.verdict);
    expect(await cellsOf(tab, '.counts tr')).toEqual([
      'Tenant error warning info',
      'acme 2 0 0',
      'globex 1 0 1',
      '(no Tenant) 0 1 0',
      'All findings 2 1 1',
    ]);
    const first = tab.locator('.entry').first();
    expect(await first.getByRole('img', { name: /Namespace media \(Terminating\), then Bucket/ }).count()).toBe(1);
    expect([await first.locator('rect').count(), await first.locator('path').count()]).toEqual([3, 2]);
    expect(await first.locator('.marked .name').textContent()).toBe('Bucket media/uploads');
    expect(await tab.locator('.entry .step dt').allInnerTexts()).toEqual(['look', 'fix', 'leaves', 'destroys', 'look']);
    expect(await tab.getByText(FORCE).isVisible()).toBe(true);
    expect(await tab.locator('#unchecked li').innerText()).toBe('secrets in argocd\nforbidden');
    expect(await tab.locator(':is(button, input, select):visible').count()).toBe(0);
  });

  it("shows a teardown's stages in order, its three lists, and what was not checked", async () => {
    const tab = await open(teardown);
    const [proposed, refused] = await tab.locator('.plan').all();
    expect(await proposed.locator('.stages > li > ul > :first-child b:first-child').allInnerTexts()).toEqual([
      'TemporalSchedule s0',
      'TemporalNamespace orders',
      'Namespace pr-1',
    ]);
    expect(await proposed.locator('.lists > div').allInnerTexts()).toEqual([
      expect.stringMatching(/^Destroys 1\s+Bucket pr-1\/media/),
      expect.stringMatching(/^Leaves behind 1\s+PersistentVolume pv-1/),
      expect.stringMatching(/^Breaks 0\s+Nothing found in what was checked/),
    ]);
    expect(await proposed.innerText()).toMatch(/Could not read secrets.*Deployment worker.*Widget.*get pv pv-1/s);
    await tab.getByText('5 more').click();
    expect(await tab.getByText('TemporalSchedule s10').isVisible()).toBe(true);
    // No plan was made, so the report must not say that nothing would be destroyed.
    expect(await refused.innerText()).toMatch(/^failed\s+Namespace pr-2 was not deleted.*is protected/s);
    expect(await refused.locator('.lists').count()).toBe(0);
  });

  it('opens only the failed teardowns when there are many', async () => {
    const tab = await open(page({ plans: [plan(), plan(), ...teardown.plans] }));
    expect(await tab.locator('.plan[open] h3').allInnerTexts()).toEqual(['Namespace pr-2 was not deleted.']);
  });

  it.each(['light', 'dark'] as const)(
    'has enough contrast, and no other fault that axe knows, in %s',
    async (scheme) => {
      const all = { ...doctor, plans: teardown.plans, services: status.services };
      const tab = await open(all, { colorScheme: scheme });
      const red = await tab.evaluate(() => Number(/\d+/.exec(getComputedStyle(document.body).backgroundColor)));
      expect(red > 128 ? 'light' : 'dark').toBe(scheme);
      expect(await accessibilityFaults(tab)).toEqual([]);
      expect(await svgContrast(tab)).toBeGreaterThanOrEqual(4.5);
      await saveScreenshot(tab, scheme);
    },
  );

  it.each(
    Object.entries({ doctor, teardown, status, 'long-words': filledWith(`${'W'.repeat(253)} ${'界'.repeat(50)}`) }),
  )('fits a narrow screen, and keeps the text of a graph in its boxes: %s', async (name, report) => {
    const tab = await open(report, NARROW);
    await saveScreenshot(tab, `narrow-${name}`, name !== 'long-words');
    expect(await overflow(tab)).toBe(0);
    const spilled = await tab.locator('.chain text').evaluateAll(
      (texts) =>
        texts.filter((text) => {
          const [own, box] = [text, text.parentNode.querySelector('rect')].map((each) => each.getBoundingClientRect());
          return own.right > box.right || own.bottom > box.bottom;
        }).length,
    );
    expect(spilled).toBe(0);
  });
});

describe('text from the cluster', () => {
  const elementsOf = (tab: Tab) =>
    // The lines of a graph and the words of a command depend on the text.
    tab
      .locator('*:not(text, code > span)')
      .evaluateAll((all) => all.map((each) => `${each.tagName} ${each.getAttributeNames()}`));

  it('adds no element and no attribute, and is shown as it is', async () => {
    const hostile = `"'></title></option></svg></style></script><img src=x onerror=alert(1)><!-- &amp; \${x} " onfocus="alert(1)`;
    const [tab, harmless] = [await open(filledWith(hostile)), await open(filledWith('harmless'))];
    expect(await elementsOf(tab)).toEqual(await elementsOf(harmless));
    const texts = (each: Tab) => each.locator('h1, h3, dt, dd, li, th, td, option, svg title').allTextContents();
    expect((await texts(tab)).map((text) => text.replaceAll(hostile, 'harmless')).sort()).toEqual(
      (await texts(harmless)).sort(),
    );
    await tab.getByLabel('Reason').selectOption({ label: hostile });
    await tab.getByLabel('Tenant', { exact: true }).selectOption({ label: hostile });
    expect(await shownReasons(tab)).toEqual([hostile]);
  });

  it('has its control characters written out, also in the file and in a copied command', async () => {
    const report = filledWith('::a\u202eb\u2066c\u001b[2J\0\r\n::error::d ##[e] ::1');
    expect(renderHtml(report)).not.toMatch(/[^\P{Cc}\n]|[\u202e\u2066]|^\s*::|##\[/mu);
    const tab = await open(report);
    const written = String.raw`\x3a:a\xe2\x80\xaeb\xe2\x81\xa6c\x1b[2J\x00\x0d\n::error::d ##\x5be] ::1`;
    expect(await tab.locator('h1').innerText()).toBe(written);
    await tab.getByRole('button', { name: 'Copy' }).first().click();
    await tab.getByRole('button', { name: 'Copied' }).waitFor();
    expect(await pasted(tab)).toBe(written);
  });

  it('cannot reorder a command with right-to-left letters', async () => {
    const tab = await open(page({ closing: [{ effect: 'reads', text: 'Run it.', command: 'cp א ב 1 ג-ד' }] }));
    const lefts = await tab.locator('code').evaluate((code) =>
      [...code.childNodes]
        .map((node) => node.firstChild ?? node)
        .flatMap((text) =>
          [...text.data].map((_, at) => {
            const range = new Range();
            range.setStart(text, at);
            range.setEnd(text, at + 1);
            return range.getBoundingClientRect().left;
          }),
        ),
    );
    expect(lefts).toEqual(lefts.toSorted((a, b) => a - b));
  });

  it('could load and run nothing, even if it did become markup', async () => {
    const requests: string[] = [];
    const server = createServer((request, response) => (requests.push(request.url), response.end()));
    await once(server.listen(0, '127.0.0.1').unref(), 'listening');
    const tab = await open(doctor);
    const ran = await tab.evaluate(async (url) => {
      document.body.append(Object.assign(document.createElement('script'), { text: 'window.ran = true' }));
      await Object.assign(new Image(), { src: url })
        .decode()
        .catch(() => undefined);
      await fetch(url).catch(() => undefined);
      return 'ran' in window;
    }, `http://127.0.0.1:${server.address().port}/`);
    await tab.close();
    server.close();
    expect({ ran, requests }).toEqual({ ran: false, requests: [] });
    expect(problems.splice(0).join()).toContain('Content Security Policy');
  });
});

describe('the controls', () => {
  it('filter by severity, Tenant, reason and text, alone and together', async () => {
    const tab = await open(doctor);
    const choose = (name: string, label: string) => tab.getByLabel(name, { exact: true }).selectOption({ label });
    const clear = async () => {
      await tab.getByRole('button', { name: 'Clear filters' }).click();
      await tab.locator('#shown', { hasText: /^4 of 4/ }).waitFor();
    };
    await choose('Tenant', 'globex');
    expect(await shownReasons(tab)).toEqual(['APIServiceUnavailable', 'VolumeReleased']);
    await choose('Severity', 'error');
    expect(await shownReasons(tab)).toEqual(['APIServiceUnavailable']);
    expect(await tab.locator('#shown').innerText()).toBe('1 of 4 shown');
    await choose('Reason', 'VolumeReleased');
    expect(await shownReasons(tab)).toEqual([]);
    expect(await tab.getByText('No finding matches').isVisible()).toBe(true);
    await clear();
    await choose('Tenant', '(no Tenant)');
    expect(await shownReasons(tab)).toEqual(['BindingDangling']);
    await clear();
    // The graph wraps the second word over two lines.
    await tab.getByLabel('Search').fill(' NOTEMPTY ack-system/ack-s3-controller');
    expect(await shownReasons(tab)).toEqual(['FinalizerPending']);
    await tab.getByLabel('Search').fill('copy');
    expect(await shownReasons(tab)).toEqual([]);
  });

  it.each([
    ['the clipboard API', ''],
    ['no clipboard API', 'delete Navigator.prototype.clipboard'],
  ])('copy a wrapped command as one line, with %s', async (_, prepare) => {
    const tab = await open(doctor, NARROW);
    await tab.evaluate(prepare);
    expect(await tab.getByRole('button', { name: 'Copy' }).count()).toBe(5);
    await tab.locator('.leaves').getByRole('button').click();
    await tab.getByRole('button', { name: 'Copied' }).waitFor();
    expect(await pasted(tab)).toBe(FORCE);
  });

  it('all work by keyboard, and show where the focus is', async () => {
    const tab = await open(page({ entries: [entry(), doctor.entries[2]] }));
    const tabTo = async (name: RegExp) => {
      await tab.keyboard.press('Tab');
      const focused = await tab.locator(':focus').evaluate((each) => ({
        name: each.ariaLabel ?? (each.labels?.[0] ?? each).textContent,
        outline: getComputedStyle(each).outlineStyle,
      }));
      expect(focused).toEqual({ name: expect.stringMatching(name), outline: 'solid' });
    };
    for (const name of [/by Tenant/, /Search/]) await tabTo(name);
    await tab.keyboard.press('Enter');
    await tabTo(/Severity/);
    await tab.keyboard.type('w');
    expect(await shownReasons(tab)).toEqual(['BindingDangling']);
    for (const name of [/Tenant/, /Reason/, /Clear/, /Expand/, /Collapse/]) await tabTo(name);
    await tab.keyboard.press('Enter');
    expect(await tab.locator('.entry[open]').count()).toBe(0);
    await tabTo(/pr-7-admin/);
    await tab.keyboard.press('Space');
    await tabTo(/Copy/);
    await tab.keyboard.press('Enter');
    await tab.getByRole('button', { name: 'Copied' }).waitFor();
    expect(await pasted(tab)).toBe('kubectl get clusterrolebinding pr-7-admin -o yaml');
  });

  it('stay quick with 1,000 entries, closed or open', async () => {
    const tab = await open(large);
    await saveScreenshot(tab, 'large', false);
    // The page's own processor time, which unlike the clock does not depend on what else the machine runs.
    const devtools = await tab.context().newCDPSession(tab);
    await devtools.send('Performance.enable', { timeDomain: 'threadTicks' });
    const busyMs = async () =>
      1000 * (await devtools.send('Performance.getMetrics')).metrics.find(({ name }) => name === 'TaskDuration').value;
    const search = async (text: string, shown: number) => {
      const before = await busyMs();
      await tab.locator('#text').fill(text);
      await tab.evaluate(() => new Promise((painted) => requestAnimationFrame(() => setTimeout(painted))));
      const spent = (await busyMs()) - before;
      expect(await tab.locator('.entry:not([hidden])').count()).toBe(shown);
      return Math.round(spent);
    };
    expect(await tab.locator('.entry[open]').count()).toBe(0);
    const closed = [await search('pr-99', 11), await search('', 1000)];
    await tab.locator('#expand').click();
    expect(await tab.locator('.entry[open]').count()).toBe(1000);
    const opened = [await search('pr-999/', 1), await search('', 1000)];
    process.stderr.write(`Filtering 1,000 entries, in ms: closed ${closed.join(', ')}; open ${opened.join(', ')}\n`);
    expect(Math.max(...closed, ...opened)).toBeLessThan(1000);
  });
});

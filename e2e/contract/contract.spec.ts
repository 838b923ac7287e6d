// The model replaces the process's clocks, so it runs in a process of its own.
import { ROOT, run } from '../support/cli';

async function onModel(...args: string[]) {
  const command = [`${ROOT}tools/contract.mjs`, '--model', ...args];
  const { code, stdout, stderr } = await run(process.execPath, command, { timeout: 500_000 });
  if (!stdout) throw new Error(stderr);
  return { code, summary: JSON.parse(stdout), violations: stderr.split('\n').filter(Boolean) };
}

describe("teardown's contract, on the model", () => {
  // To replay a seed: npm run test:contract -- --model --verbose --seeds 17
  // CI also runs seeds 201 to 1,000, outside `npm test`.
  it('holds for 200 generated namespaces', async () => {
    const { summary, violations } = await onModel('--seeds=1-200');
    expect(violations).toEqual([]);
    expect(summary).toMatchObject({ seeds: 200, failed: 0 });
    expect(summary.withoutHazard).toBeGreaterThan(80);
    expect(summary.teardown.finished).toBeGreaterThan(summary.kubectl.finished);
  }, 500_000);

  it('is broken in every part by a plain deletion', async () => {
    const { code, summary } = await onModel('--seeds=1-100', '--impostor=plain-deletion');
    expect(code).toBe(1);
    for (const part of [1, 2, 3, 4]) expect(summary.failedByPart[part]).toBeGreaterThan(0);
  });

  it('is broken by a refusal of any namespace that has no hazard', async () => {
    const { summary } = await onModel('--seeds=1-50', '--impostor=always-refuses');
    expect(summary.withoutHazard).toBeGreaterThan(0);
    expect(summary.failedByPart).toEqual({ 1: 0, 2: summary.withoutHazard, 3: 0, 4: 0 });
  });
});

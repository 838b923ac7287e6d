import { readFileSync } from 'node:fs';
import { parse } from 'yaml';
import { findProgram, ROOT, run } from '../support';
import { VERSION } from './release';

const WORKFLOW = `${ROOT}.github/workflows/release.yaml`;

describe('the release workflow', () => {
  it('passes actionlint', async () => {
    expect(await run(await findProgram('actionlint'), [WORKFLOW])).toEqual({ code: 0, stdout: '', stderr: '' });
  });

  it('releases only a tag that is the version of the package and the chart', async () => {
    const { run: script } = parse(readFileSync(WORKFLOW, 'utf8')).jobs.version.steps.at(-1);
    const release = (GITHUB_REF_NAME: string) =>
      run('bash', ['-e', '-c', script], { cwd: ROOT, env: { GITHUB_REF_NAME } });
    expect(await release(`v${VERSION}`)).toMatchObject({ code: 0 });
    expect(await release('v0.0.0')).toMatchObject({ code: 1, stdout: expect.stringContaining('package.json') });
  });
});

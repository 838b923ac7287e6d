import { spawnSync } from 'node:child_process';
import { mkdirSync } from 'node:fs';
import { Scratch } from '@tenure/programs';
import { dependenciesMatch } from './steps.mjs';

describe('node_modules', () => {
  const locked = {
    '': {},
    'node_modules/a': { version: '1.0.0' },
    'node_modules/for-mac': { version: '1.0.0', optional: true },
  };

  it.each([
    ['is kept when it matches the lockfile', { 'node_modules/a': { version: '1.0.0' } }, true],
    ['is replaced when a version changed', { 'node_modules/a': { version: '0.9.0' } }, false],
    ['is replaced when a package is new', {}, false],
    ['is replaced after an interrupted install', undefined, false],
  ])('%s', async (_, installed, expected) => {
    const checkout = new Scratch('checkout');
    mkdirSync(checkout.path('node_modules/a'), { recursive: true });
    checkout.write('package-lock.json', { packages: locked });
    if (installed) checkout.write('node_modules/.package-lock.json', { packages: installed });
    expect(dependenciesMatch(checkout.dir)).toBe(expected);
    await checkout.remove();
  });
});

it.each([
  ['passes on an exit status', 'exit 3', 3],
  [
    'passes a signal down, and waits for the answer',
    'trap "exit 9" TERM; kill -s TERM $PPID; for i in $(seq 300); do sleep 0.1; done',
    9,
  ],
  ['reports a killed command as a shell does', 'kill -s KILL $$', 137],
])('%s', (_, script, expected) => {
  const code = `import { run } from '${new URL('steps.mjs', import.meta.url)}'; await run('sh', ['-c', process.argv[1]]);`;
  expect(spawnSync(process.execPath, ['--input-type=module', '-e', code, script]).status).toBe(expected);
});

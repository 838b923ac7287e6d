import { Scratch } from '@tenure/programs';
import { targetsOf } from './nx-targets.mjs';

it('gives a project a test target with its first spec, and caches it unless a spec starts a real server', async () => {
  const project = new Scratch('project');
  expect(targetsOf(project.dir).test).toBeUndefined();
  project.write('pure.spec.ts', 'expect(1).toBe(1);');
  expect(targetsOf(project.dir).test.cache).toBe(true);
  project.write('server.spec.ts', 'await startNats' + '();');
  expect(targetsOf(project.dir).test.cache).toBe(false);
  await project.remove();
});

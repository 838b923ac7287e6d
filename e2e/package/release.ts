// What `npm run package` left in release/, and a machine without Node to install it on.
import { mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { basename, join } from 'node:path';
import { findPrograms, ROOT, run, Scratch, SERVERS } from '../support';

export const { version: VERSION } = JSON.parse(readFileSync(`${ROOT}package.json`, 'utf8'));
export const RELEASE = `${ROOT}release`;
export const PLATFORM = { os: process.platform, arch: process.arch === 'x64' ? 'amd64' : process.arch };
export const ARCHIVE = `${RELEASE}/tenure-${VERSION}-${PLATFORM.os}-${PLATFORM.arch}.tar.gz`;

/** A home folder whose PATH has only kubectl, the demo's servers and a few of the system's programs. */
export function useMachine() {
  const home = new Scratch('machine');
  const bin = home.path('bin');
  const env = { HOME: home.dir, PATH: bin };

  beforeAll(async () => {
    mkdirSync(bin);
    const system = await run('which', ['sh', 'rm', 'sleep', 'script', 'stty']);
    const programs = await findPrograms([...SERVERS, 'kubectl']);
    for (const path of [...system.stdout.trim().split('\n'), ...Object.values(programs)])
      symlinkSync(path, join(bin, basename(path)));
    expect(await run('sh', ['-c', 'node --version'], { env })).toMatchObject({ code: 127 });
  });
  afterAll(() => home.remove());

  return {
    home,
    env,
    /** Installs the archive by hand, as `tenure` and as `kubectl tenure`. It is unpacked in the home folder. */
    async install() {
      expect(await run('tar', ['-xzf', ARCHIVE], { cwd: home.dir })).toMatchObject({ code: 0 });
      for (const name of ['tenure', 'kubectl-tenure']) symlinkSync(home.path('tenure'), join(bin, name));
    },
  };
}

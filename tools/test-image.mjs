// `npm run test:image`. Builds deploy/Dockerfile with buildah, over a stand-in for its base, and runs e2e/image on it.
import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync } from 'node:fs';
import { homedir, tmpdir } from 'node:os';
import { join } from 'node:path';
import { fail, run, setUp } from './steps.mjs';

const BASE = 'node:24-slim';
const IMAGE = 'localhost/tenure';

if (process.getuid?.() !== 0) fail('debootstrap, and buildah with chroot isolation, need root');
for (const program of ['buildah', 'debootstrap', 'micromamba'])
  if (spawnSync(program, ['--version']).error) fail(`${program} is not on PATH`);

/** A minimal Debian with conda-forge's Node 24. It is cached, because it takes longer to make than the image. */
async function baseFolder() {
  const folder = join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'tenure', 'image-base-bookworm-node24');
  if (existsSync(folder)) return folder;
  // An interrupted debootstrap may leave /proc mounted in its folder, so that of an earlier run is never removed here.
  const partial = `${folder}.partial-${process.pid}`;
  const prefix = join(partial, 'usr/local');
  mkdirSync(partial, { recursive: true });
  await run('debootstrap', ['--variant=minbase', 'bookworm', partial]);
  for (const path of [prefix, join(partial, 'var/cache/apt/archives')]) rmSync(path, { recursive: true });
  const where = ['--prefix', prefix, '--relocate-prefix', '/usr/local', '--always-copy'];
  await run('micromamba', [
    'create',
    '--yes',
    '--quiet',
    ...where,
    '--override-channels',
    '-c',
    'conda-forge',
    'nodejs=24',
  ]);
  renameSync(partial, folder);
  return folder;
}

await setUp();
const base = await baseFolder();

// The store is a temporary one, so that nothing else can take the stand-in for the real base image.
const store = mkdtempSync(join(tmpdir(), 'tenure-image-'));
process.on('exit', () => rmSync(store, { recursive: true, force: true }));
const storage = ['--storage-driver=vfs', `--root=${store}/root`, `--runroot=${store}/run`];
const buildah = (...args) => run('buildah', [...storage, ...args]);

await buildah('from', '--name=base', 'scratch');
await buildah('copy', 'base', base, '/');
await buildah('config', '--env=PATH=/usr/local/bin:/usr/bin:/bin', 'base');
if (process.env.NODE_EXTRA_CA_CERTS) {
  // `npm ci` runs inside the build, and must trust what this machine's npm trusts.
  await buildah('copy', '--chmod=644', 'base', process.env.NODE_EXTRA_CA_CERTS, '/etc/extra-ca.pem');
  await buildah('config', '--env=NODE_EXTRA_CA_CERTS=/etc/extra-ca.pem', 'base');
}
await buildah('commit', '--rm', '--quiet', 'base', BASE);
await buildah('build', '--isolation=chroot', '--pull-never', '--file=deploy/Dockerfile', `--tag=${IMAGE}`, '.');

const { build } = await import('esbuild');
const { FOR_NODE } = await import('./build.mjs');
await build({ ...FOR_NODE, entryPoints: ['e2e/image/main.ts'], outdir: store });
await run(process.execPath, [join(store, 'main.mjs'), IMAGE, ...storage]);

// Builds deploy/Dockerfile with buildah, over a stand-in for its base image. Nothing is pulled from a registry.
import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fail, loadInstaller, requirePrograms, run, say } from './steps.mjs';

const BASE = 'node:24-slim';

/** The path of `name` in the cache. If it is not there, `make` writes it to another path first, so it is never partial. */
export async function cached(name, make) {
  const { cacheHome } = await loadInstaller();
  const cache = join(cacheHome(process.env), 'tenure');
  const path = join(cache, name);
  if (existsSync(path)) return path;
  mkdirSync(cache, { recursive: true });
  await make(`${path}.partial-${process.pid}`);
  renameSync(`${path}.partial-${process.pid}`, path);
  return path;
}

/** A minimal Debian with conda-forge's Node 24. */
async function makeBase(folder) {
  const { onPath } = await loadInstaller();
  if (!onPath('micromamba', process.env)) fail("micromamba is not on PATH, and the image's base takes Node 24 from it");
  await requirePrograms({ debootstrap: 'debootstrap', unshare: 'util-linux' });
  say(`Making a stand-in for ${BASE}`);
  // In a mount namespace of its own, an interrupted debootstrap cannot leave /proc mounted in the folder.
  await run('unshare', ['--mount', 'debootstrap', '--variant=minbase', 'bookworm', folder]);
  const prefix = join(folder, 'usr/local');
  for (const path of [prefix, join(folder, 'var/cache/apt/archives')]) rmSync(path, { recursive: true });
  const where = ['--prefix', prefix, '--relocate-prefix', '/usr/local', '--always-copy'];
  const what = ['--override-channels', '--channel=conda-forge', 'nodejs=24'];
  await run('micromamba', ['create', '--yes', '--quiet', ...where, ...what]);
}

/** A temporary store, so that nothing else can take the stand-in for the real base image. It goes when this process ends. */
export async function openImageStore() {
  if (process.getuid?.() !== 0) fail('debootstrap, and buildah with chroot isolation, need root');
  await requirePrograms({ buildah: 'buildah' });
  const base = await cached('image-base-bookworm-node24', makeBase);

  const folder = mkdtempSync(join(tmpdir(), 'tenure-image-'));
  process.on('exit', () => rmSync(folder, { recursive: true, force: true }));
  const flags = ['--storage-driver=vfs', `--root=${folder}/root`, `--runroot=${folder}/run`];
  const buildah = (...args) => run('buildah', [...flags, ...args]);

  await buildah('from', '--name=base', 'scratch');
  await buildah('copy', '--quiet', 'base', base, '/');
  await buildah('config', '--env=PATH=/usr/local/bin:/usr/bin:/bin', 'base');
  if (process.env.NODE_EXTRA_CA_CERTS) {
    // `npm ci` runs inside the build, and must trust what this machine's npm trusts.
    await buildah('copy', '--quiet', '--chmod=644', 'base', process.env.NODE_EXTRA_CA_CERTS, '/etc/extra-ca.pem');
    await buildah('config', '--env=NODE_EXTRA_CA_CERTS=/etc/extra-ca.pem', 'base');
  }
  await buildah('commit', '--rm', '--quiet', 'base', BASE);

  return {
    folder,
    /** The flags that make buildah use this store. */
    flags,
    /** Builds the source tree in the folder `source`. */
    build(image, source) {
      say(`Building ${image}`);
      const dockerfile = join(source, 'deploy/Dockerfile');
      return buildah('build', '--isolation=chroot', '--pull-never', `--file=${dockerfile}`, `--tag=${image}`, source);
    },
    /** Writes the image to a file, in the format of `docker save`. */
    save: (image, archive) => buildah('push', '--quiet', image, `docker-archive:${archive}:${image}`),
  };
}

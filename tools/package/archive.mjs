// The platforms, and the archive that each gets.
import { createWriteStream } from 'node:fs';
import { rename } from 'node:fs/promises';
import { pipeline } from 'node:stream/promises';
import { createGzip } from 'node:zlib';
import tar from 'tar-stream';

/** With Go's names, which krew uses. */
export const PLATFORMS = ['darwin', 'linux'].flatMap((os) => ['amd64', 'arm64'].map((arch) => ({ os, arch })));

export const archiveName = (version, { os, arch }) => `tenure-${version}-${os}-${arch}.tar.gz`;

export function thisPlatform() {
  const here = { os: process.platform, arch: process.arch === 'x64' ? 'amd64' : process.arch };
  if (PLATFORMS.some(({ os, arch }) => os === here.os && arch === here.arch)) return here;
  throw new Error(
    `the executable is built for Linux and macOS on amd64 and arm64, and this is ${here.os}-${here.arch}`,
  );
}

/** The entries have no owner and a fixed time, so the same files give the same checksum. krew refuses links. */
export async function writeArchive(path, files) {
  const archive = tar.pack();
  const mtime = new Date('2000-01-01T00:00:00Z');
  for (const { name, mode = 0o644, content } of files) archive.entry({ name, mode, mtime }, content);
  archive.finalize();
  // An interrupted run must not leave half an archive for the checksums to vouch for.
  await pipeline(archive, createGzip(), createWriteStream(`${path}.partial`));
  await rename(`${path}.partial`, path);
}

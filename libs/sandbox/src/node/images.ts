import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import { chmod, copyFile, mkdir, readFile, symlink } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { findProgram, Scratch } from '@tenure/programs';

/** An image of BusyBox and some of this machine's programs. It stands in for one that would have to be pulled. */
export interface SmallImage {
  /** With its registry and tag, as in `docker.io/library/nats:2`. */
  name: string;
  /** Maps each name on the image's PATH to a program here. Its shared libraries are copied too. */
  programs?: Record<string, string>;
  entrypoint?: string[];
}

const output = async (command: string, ...args: string[]): Promise<string> =>
  (await promisify(execFile)(command, args)).stdout;

async function copyInto(root: string, path: string, source: string): Promise<void> {
  await mkdir(dirname(join(root, path)), { recursive: true });
  await copyFile(source, join(root, path));
  await chmod(join(root, path), 0o755);
}

async function addProgram(root: string, path: string, program: string): Promise<void> {
  await copyInto(root, path, program);
  // `ldd` fails on a static program, which needs no library.
  const libraries = await output('ldd', program).catch(() => '');
  for (const library of libraries.match(/\/\S+/g) ?? []) await copyInto(root, library, library);
}

/** Writes the image to `archive`, in the format of `docker save`. */
export async function writeImage({ name, programs = {}, entrypoint }: SmallImage, archive: string): Promise<void> {
  const scratch = new Scratch('image');
  try {
    const [root, busybox] = [scratch.path('root'), await findProgram('busybox')];
    await addProgram(root, 'bin/busybox', busybox);
    for (const applet of (await output(busybox, '--list')).trim().split('\n'))
      if (applet !== 'busybox') await symlink('busybox', join(root, 'bin', applet));
    for (const [file, program] of Object.entries(programs)) await addProgram(root, `usr/local/bin/${file}`, program);
    await output('tar', '--create', '--mode=a+rX', `--file=${scratch.path('layer.tar')}`, `--directory=${root}`, '.');

    const digest = createHash('sha256').update(await readFile(scratch.path('layer.tar')));
    scratch.write('config.json', {
      os: 'linux',
      architecture: process.arch === 'x64' ? 'amd64' : process.arch,
      config: { Env: ['PATH=/usr/local/bin:/bin'], Entrypoint: entrypoint },
      rootfs: { type: 'layers', diff_ids: [`sha256:${digest.digest('hex')}`] },
    });
    scratch.write('manifest.json', [{ Config: 'config.json', RepoTags: [name], Layers: ['layer.tar'] }]);
    const files = ['manifest.json', 'config.json', 'layer.tar'];
    await output('tar', '--create', `--file=${archive}`, `--directory=${scratch.dir}`, ...files);
  } finally {
    await scratch.remove();
  }
}

import { createHash } from 'node:crypto';
import { createWriteStream } from 'node:fs';
import { mkdir, mkdtemp, readdir, rename, writeFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { messageOf } from '@tenure/errors';
import { Child } from '../processes/child';
import type { Source } from './catalog';
import { onPath } from './path';

const STEP_MS = 10 * 60_000;

/** Unpacks sources, without root. Downloads and package caches stay in `dir`, so installs cannot get in each other's way. */
export class Installer {
  private steps = 0;

  constructor(
    private readonly dir: string,
    private readonly env: NodeJS.ProcessEnv,
  ) {}

  /** Returns the folder that holds `source.path`. */
  async unpack(source: Source): Promise<string> {
    const tempDir = await mkdtemp(join(this.dir, 'source-'));
    const target = join(tempDir, 'unpacked');
    if (source.route === 'release') await this.fromRelease(source, tempDir, target);
    else if (source.route === 'conda') await this.fromConda(source, tempDir, target);
    else await this.fromDebian(source, tempDir, target);
    return target;
  }

  private async fromConda(source: Source, tempDir: string, target: string): Promise<void> {
    const tool = ['micromamba', 'mamba', 'conda'].find((name) => onPath(name, this.env));
    if (!tool) throw new Error('none of micromamba, mamba and conda is on PATH');
    const channel = ['--override-channels', '--channel', 'conda-forge'];
    await this.run(
      tempDir,
      tool,
      ['create', '--yes', '--quiet', '--prefix', target, ...channel, `${source.package}=${source.version}`],
      {
        CONDA_PKGS_DIRS: join(this.dir, 'conda'),
        CONDA_REGISTER_ENVS: 'false',
      },
    );
  }

  private async fromDebian(source: Source & { route: 'debian' }, tempDir: string, target: string): Promise<void> {
    const withOwnLists = async (lists: string, sources: string[] = []): Promise<void> => {
      await mkdir(join(lists, 'partial'), { recursive: true });
      const own = ['-o', `Dir::State::Lists=${lists}`, '-o', `Dir::Cache=${tempDir}`, ...sources];
      // One unreachable source fails the update, though another may have the package.
      await this.run(tempDir, 'apt-get', [...own, 'update']).catch(() => undefined);
      await this.run(tempDir, 'apt-get', [...own, 'download', source.package]);
    };
    if (source.suite) await withOwnLists(join(tempDir, 'apt'), await this.sourcesOf(source.suite, tempDir));
    // If this fails, the machine's package lists are empty or stale, and only root may refresh those.
    else
      await this.run(tempDir, 'apt-get', ['download', source.package]).catch(() => withOwnLists(join(this.dir, 'apt')));
    const archive = (await readdir(tempDir)).find((name) => name.endsWith('.deb'));
    if (!archive) throw new Error('apt-get downloaded nothing');
    await this.run(tempDir, 'dpkg-deb', ['-x', archive, target]);
  }

  /** The options that point apt at one release of Debian, on the mirror that this machine uses. */
  private async sourcesOf(suite: string, tempDir: string): Promise<string[]> {
    const uris = await this.run(tempDir, 'apt-get', ['--print-uris', 'update']);
    const mirror = uris.map((line) => /^'(\S+\/debian)\/dists\//.exec(line)?.[1]).find(Boolean);
    if (!mirror) throw new Error("none of apt's sources is a Debian mirror");
    const list = join(tempDir, 'sources.list');
    await writeFile(list, `deb [target=Packages] ${mirror} ${suite} main\n`);
    return ['-o', `Dir::Etc::SourceList=${list}`, '-o', 'Dir::Etc::SourceParts=-'];
  }

  private async fromRelease(source: Source & { route: 'release' }, tempDir: string, target: string): Promise<void> {
    if (process.platform !== 'linux') throw new Error('it is installed only on Linux');
    const file = basename(source.url);
    const expected = publishedChecksum(await (await this.get(source.checksums)).text(), file);
    const hash = createHash('sha256');
    const { body } = await this.get(source.url);
    await pipeline(
      async function* () {
        for await (const chunk of (body ?? []) as AsyncIterable<Uint8Array>) {
          hash.update(chunk);
          yield chunk;
        }
      },
      createWriteStream(join(tempDir, file), { mode: 0o755 }),
    );
    if (hash.digest('hex') !== expected) throw new Error(`${file} does not match its published checksum`);
    await mkdir(target);
    if (file.endsWith('.tar.gz')) await this.run(tempDir, 'tar', ['--no-same-owner', '-xzf', file, '-C', target]);
    else await rename(join(tempDir, file), join(target, file));
  }

  private async get(published: string): Promise<Response> {
    const mirror = this.env.TENURE_RELEASE_MIRROR?.replace(/\/$/, '');
    const url = mirror ? published.replace('https:/', () => mirror) : published;
    const response = await fetch(url, { signal: AbortSignal.timeout(STEP_MS) }).catch((error: unknown) => {
      throw new Error(`cannot fetch ${url}: ${messageOf((error as Error).cause ?? error)}`);
    });
    if (!response.ok) throw new Error(`cannot fetch ${url}: HTTP ${response.status}`);
    return response;
  }

  /** An installer needs the user's proxy and mirror settings, so unlike a server it gets the whole environment. */
  private async run(
    dir: string,
    tool: string,
    args: string[],
    extra: NodeJS.ProcessEnv = {},
  ): Promise<readonly string[]> {
    const command = onPath(tool, this.env);
    if (!command) throw new Error(`${tool} is not on PATH`);
    const env = { ...this.env, ...extra };
    const child = await new Child({ name: `${tool}-${this.steps++}`, command, args, dir, env }).start();
    const timer = setTimeout(() => void child.kill(), STEP_MS);
    const { code } = await child.exited;
    clearTimeout(timer);
    if (code !== 0) throw new Error(`${tool} failed: ${child.log.tail(3).replace(/\s+/g, ' ') || 'it gave no reason'}`);
    return child.log.lines();
  }
}

/** Reads `sha256sum` output, or a file that holds one bare checksum. */
function publishedChecksum(text: string, file: string): string {
  for (const line of text.split('\n')) {
    const [, checksum, name = file] = /^([0-9a-f]{64})(?:\s+\*?(\S+))?$/.exec(line.trim()) ?? [];
    if (checksum && basename(name) === file) return checksum;
  }
  throw new Error(`no checksum is published for ${file}`);
}

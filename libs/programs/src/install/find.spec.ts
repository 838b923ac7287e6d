import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { mkdirSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { basename, dirname, join } from 'node:path';
import { UsageError } from '@tenure/errors';
import { closeServer, listen } from '../processes/ports';
import { Scratch } from '../processes/scratch';
import { PROGRAMS } from './catalog';
import { findPrograms } from './find';
import { onPath } from './path';

let machine, env, mirror, files, fetched;

function script(path, body) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, `#!/bin/sh\n${body}\n`, { mode: 0o755 });
  return path;
}

/** A stand-in for a package manager, since the real ones would reach beyond loopback. */
const tool = (name, body) => script(machine.path(`bin/${name}`), `PATH=/usr/bin:/bin\n${body}`);
const cached = () => readdirSync(machine.path('cache/tenure'));
const output = (program) => execFileSync(program, { encoding: 'utf8' }).trim();
const find = async (name) => (await findPrograms([name], undefined, env))[name];
const sha256 = (content) => createHash('sha256').update(content).digest('hex');

/** Puts a release on the mirror, in the form that its makers publish. */
function publish(name, checksums = (sum, file) => `${'0'.repeat(64)}  other.zip\n${sum}  ${file}\n`) {
  const source = PROGRAMS[name].at(-1);
  const program = script(machine.path(`release/${source.path}`), `echo released ${name}`);
  const content = source.url.endsWith('.tar.gz')
    ? execFileSync('tar', ['-cz', '-C', machine.path('release'), source.path])
    : readFileSync(program);
  const path = source.url.replace('https:/', '');
  files.set(path, content).set(source.checksums.replace('https:/', ''), checksums(sha256(content), basename(path)));
  return path;
}

beforeEach(async () => {
  machine = new Scratch('machine');
  [files, fetched] = [new Map(), []];
  mirror = createServer(({ url }, response) => {
    fetched.push(url);
    const file = files.get(url);
    if (typeof file === 'function') file(response);
    else response.writeHead(file ? 200 : 404).end(file);
  });
  mkdirSync(machine.path('bin'));
  for (const name of ['tar', 'gzip']) symlinkSync(onPath(name, process.env), machine.path(`bin/${name}`));
  env = {
    PATH: machine.path('bin'),
    XDG_CACHE_HOME: machine.path('cache'),
    TENURE_RELEASE_MIRROR: `http://127.0.0.1:${await listen(mirror)}`,
  };
});

afterEach(() => Promise.all([closeServer(mirror), machine.remove()]));

it('takes a program from PATH, and installs nothing', async () => {
  const own = tool('etcd', '');
  publish('etcd');
  expect(await find('etcd')).toBe(own);
  expect(fetched).toEqual([]);
});

it.each(['micromamba', 'mamba', 'conda'])(
  'asks %s for a pinned version from conda-forge alone, and once for two programs',
  async (name) => {
    tool(
      name,
      `echo "$*" >> ${machine.path('calls')}; mkdir -p "$5/bin"; cd "$5/bin"; touch kube-apiserver kube-controller-manager; chmod +x *`,
    );
    const lines = [];
    const found = await findPrograms(['kube-apiserver', 'kube-controller-manager'], (line) => lines.push(line), env);
    expect(found['kube-controller-manager']).toContain(machine.path('cache/tenure'));
    expect(readFileSync(machine.path('calls'), 'utf8')).toMatch(
      /^create .* --override-channels --channel conda-forge kubernetes-server=[\d.]+\n$/,
    );
    expect(lines).toEqual(['Installing kube-apiserver from conda-forge (kubernetes-server)']);
  },
);

it("fetches package lists of its own when apt's are stale, and tolerates an unreachable source", async () => {
  tool(
    'apt-get',
    `case "$*" in
      *State::Lists*update) touch "\${2#*=}/fresh"; exit 100;;
      *State::Lists*download*) test -e "\${2#*=}/fresh" && touch nats-server.deb;;
      *) exit 100;;
    esac`,
  );
  tool(
    'dpkg-deb',
    `mkdir -p "$3/usr/sbin" && cp ${script(machine.path('packaged'), 'echo packaged')} "$3/usr/sbin/nats-server"`,
  );
  expect(output(await find('nats-server'))).toBe('packaged');
});

describe("a makers' release", () => {
  it.each(Object.keys(PROGRAMS).filter((name) => PROGRAMS[name].at(-1).route === 'release'))(
    'gives %s',
    async (name) => {
      publish(name);
      expect(output(await find(name))).toBe(`released ${name}`);
    },
  );

  it('may have a file with one bare checksum', async () => {
    publish('kubectl', (sum) => sum);
    expect(output(await find('kubectl'))).toBe('released kubectl');
  });

  it('is used when conda fails halfway', async () => {
    tool('micromamba', 'mkdir -p "$5/bin"; touch "$5/bin/temporal"; chmod +x "$5/bin/temporal"; exit 1');
    publish('temporal');
    expect(output(await find('temporal'))).toBe('released temporal');
    expect(cached()).toHaveLength(1);
  });

  it('is downloaded once for callers at the same time, and for later ones', async () => {
    const path = publish('etcd');
    const paths = [...(await Promise.all([find('etcd'), find('etcd')])), await find('etcd')];
    expect(new Set(paths).size).toBe(1);
    expect(fetched.filter((url) => url === path)).toHaveLength(1);
  });

  it('is not replaced if another process installed it meanwhile', async () => {
    const path = publish('kubectl');
    const content = files.get(path);
    const installed = await find('kubectl');
    rmSync(dirname(installed), { recursive: true });
    files.set(path, (response) => {
      script(installed, 'echo first');
      response.end(content);
    });
    expect(output(await find('kubectl'))).toBe('first');
    expect(cached()).toHaveLength(1);
  });

  it('is installed again when a cleaner has emptied its folder', async () => {
    publish('etcd');
    rmSync(await find('etcd'));
    expect(output(await find('etcd'))).toBe('released etcd');
  });

  it.each([
    ['does not match its published checksum', (path) => files.set(path, 'something else')],
    ['no checksum is published', () => publish('etcd', (sum) => `${sum}  other.tar.gz`)],
    ['HTTP 404', (path) => files.delete(path)],
    ['terminated', (path) => files.set(path, (response) => response.write('half', () => response.destroy()))],
  ])('leaves nothing behind when it fails with "%s", and the next try works', async (why, spoil) => {
    spoil(publish('etcd'));
    await expect(find('etcd')).rejects.toThrow(why);
    expect(cached()).toEqual([]);
    publish('etcd');
    expect(output(await find('etcd'))).toBe('released etcd');
  });
});

it('says in one message what is missing, why each route failed, and what to do', async () => {
  publish('temporal');
  const error = await findPrograms(['etcd', 'temporal', 'nats-server'], undefined, env).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(UsageError);
  expect(error.message).toMatch(/^cannot find or install etcd, nats-server:\n/);
  expect(error.message).toContain('from conda-forge (etcd): none of micromamba, mamba and conda is on PATH');
  expect(error.message).toContain('from Debian (nats-server): apt-get is not on PATH');
  expect(error.message).toContain('Put each on PATH');
});

it('uses only the routes that TENURE_INSTALL_FROM allows', async () => {
  publish('etcd');
  env.TENURE_INSTALL_FROM = 'conda, debian';
  await expect(find('etcd')).rejects.toThrow('TENURE_INSTALL_FROM rules it out');
  env.TENURE_INSTALL_FROM = 'brew';
  await expect(find('etcd')).rejects.toThrow('TENURE_INSTALL_FROM names "brew"');
  expect(fetched).toEqual([]);
});

it('says what to set when the cache cannot be written', async () => {
  env.XDG_CACHE_HOME = join(machine.write('file', ''), 'cache');
  await expect(find('etcd')).rejects.toThrow('set XDG_CACHE_HOME');
});

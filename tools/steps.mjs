// What `npm start` and `npm test` do first. It imports no package until it has installed them.
import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { constants } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const root = fileURLToPath(new URL('..', import.meta.url));

export const say = (line) => console.error(`${line}…`);

export function fail(message) {
  console.error(message);
  process.exit(2);
}

/** Runs a command with this process's terminal and signals. If the command fails, exits with its status. */
export async function run(command, args, options = {}) {
  const signals = ['SIGINT', 'SIGTERM', 'SIGHUP'];
  const forward = (signal) => child.kill(signal);
  for (const signal of signals) process.on(signal, forward);
  const child = spawn(command, args, { cwd: root, stdio: 'inherit', ...options });
  const [code, signal] = await once(child, 'exit').catch((error) => fail(`cannot run ${command}: ${error.message}`));
  for (const signal of signals) process.off(signal, forward);
  if (code !== 0) process.exit(code ?? 128 + constants.signals[signal]);
}

/** npm writes its record of node_modules last, so an interrupted install is not taken for a complete one. */
export function dependenciesMatch(dir) {
  const packagesOf = (file) => JSON.parse(readFileSync(join(dir, file), 'utf8')).packages;
  if (!existsSync(join(dir, 'node_modules/.package-lock.json'))) return false;
  const installed = packagesOf('node_modules/.package-lock.json');
  return Object.entries(packagesOf('package-lock.json')).every(([path, { version, optional }]) =>
    installed[path] ? installed[path].version === version && existsSync(join(dir, path)) : path === '' || optional,
  );
}

export async function installDependencies() {
  const [major, minor] = process.versions.node.split('.').map(Number);
  if (major < 20 || (major === 20 && minor < 19))
    fail(`Tenure needs Node 20.19 or later, and this is ${process.version}`);
  if (dependenciesMatch(root)) return;
  say('Installing dependencies');
  await run('npm', ['ci', '--ignore-scripts', '--include=dev', '--loglevel=error'], { stdio: ['ignore', 2, 2] });
}

/** The installer is TypeScript, so it is bundled before it is loaded. */
export async function loadInstaller() {
  const { build } = await import('esbuild');
  const contents = `export * from './find'; export * from './catalog'; export * from './path';`;
  const stdin = { contents, resolveDir: join(root, 'libs/programs/src/install') };
  const { outputFiles } = await build({ stdin, bundle: true, write: false, platform: 'node', format: 'esm' });
  return import(`data:text/javascript,${encodeURIComponent(outputFiles[0].text)}`);
}

/** Leaves the command built, and the sandbox's servers and `extraPrograms` installed. */
export async function setUp(extraPrograms = []) {
  await installDependencies();
  say('Building');
  await run(process.execPath, ['tools/build.mjs']);
  const { findPrograms, SERVERS } = await loadInstaller();
  await findPrograms([...SERVERS, ...extraPrograms], say).catch((error) => fail(error.message));
}

/**
 * Installs Debian's packages on this machine, for programs that need too many libraries to be unpacked into the cache.
 * Resolves to false, and does nothing, unless this is root, with apt-get, and TENURE_INSTALL_FROM allows debian.
 */
export async function installPackages(packages) {
  const { allowedRoutes, onPath } = await loadInstaller();
  if (process.getuid?.() !== 0 || !onPath('apt-get', process.env) || !allowedRoutes(process.env).includes('debian'))
    return false;
  say(`Installing ${packages.join(', ')} from Debian`);
  // One unreachable source fails the update, though another may have the package.
  const install = 'apt-get update -qq; apt-get install -qq --yes --no-install-recommends "$@" >/dev/null';
  const env = { ...process.env, DEBIAN_FRONTEND: 'noninteractive' };
  await run('/bin/sh', ['-c', install, 'sh', ...packages], { env });
  return true;
}

/** `packages` maps each program that must be on PATH to the Debian package that has it. */
export async function requirePrograms(packages) {
  const { onPath } = await loadInstaller();
  const missing = Object.keys(packages).filter((program) => !onPath(program, process.env));
  const needed = [...new Set(missing.map((program) => packages[program]))];
  if (missing.length > 0 && !(await installPackages(needed)))
    fail(
      `Not on PATH: ${missing.join(', ')}. Install the packages ${needed.join(', ')}.\n` +
        'This command installs them itself only as root, with apt-get, and if TENURE_INSTALL_FROM allows debian.',
    );
}

/** Like `run`, in a new network namespace that has only loopback. Nothing can be installed from in there. */
export async function runIsolated(command, args, options) {
  // Without root, `-r` adds a user namespace, which grants the right to make a network namespace.
  const ways = (...box) =>
    [['-n'], ['-r', '-n']].map((flags) => {
      const script = `PATH="$PATH:/usr/sbin:/sbin" ${box.length > 0 ? '"$0" ' : ''}ip link set lo up && exec "$@"`;
      return [...box, 'unshare', ...flags, '/bin/sh', '-c', script, box[0] ?? 'sh'];
    });
  const works = ([program, ...rest]) => spawnSync(program, [...rest, 'true']).status === 0;
  let way = ways().find(works);
  if (!way && process.platform === 'linux') {
    const { findProgram } = await loadInstaller();
    way = ways(await findProgram('busybox', say).catch((error) => fail(error.message))).find(works);
  }
  if (!way) fail('cannot make a network namespace: that takes Linux, and either root or unprivileged user namespaces');
  await run(way[0], [...way.slice(1), command, ...args], options);
}

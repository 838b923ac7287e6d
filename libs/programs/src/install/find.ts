import { rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { messageOf, systemCode, UsageError } from '@tenure/errors';
import { Scratch } from '../processes/scratch';
import { PROGRAMS, type ProgramName, type Source } from './catalog';
import { Installer } from './installer';
import { cacheHome, isExecutable, onPath } from './path';

export type Progress = (line: string) => void;

const ROUTES = { conda: 'conda-forge', debian: 'Debian', release: "its makers' release" };

const cacheOf = (env: NodeJS.ProcessEnv): string => join(cacheHome(env), 'tenure');

const folderOf = (source: Source, env: NodeJS.ProcessEnv): string =>
  join(cacheOf(env), `${source.route}-${source.package}-${source.version}`);

function locate(name: ProgramName, env: NodeJS.ProcessEnv): string | undefined {
  return (
    onPath(name, env) ?? PROGRAMS[name].map((source) => join(folderOf(source, env), source.path)).find(isExecutable)
  );
}

export function allowedRoutes(env: NodeJS.ProcessEnv): string[] {
  const routes = env.TENURE_INSTALL_FROM
    ? env.TENURE_INSTALL_FROM.split(',').map((route) => route.trim())
    : Object.keys(ROUTES);
  const wrong = routes.find((route) => route !== 'none' && !Object.hasOwn(ROUTES, route));
  if (wrong !== undefined)
    throw new UsageError(`TENURE_INSTALL_FROM names "${wrong}"; it takes conda, debian and release, or none`);
  return routes;
}

/** One rename puts the folder in the cache, so it is never partial. If two installs race, the first one is kept. */
async function install(source: Source, installer: Installer, env: NodeJS.ProcessEnv): Promise<void> {
  const unpacked = await installer.unpack(source);
  if (!isExecutable(join(unpacked, source.path))) throw new Error(`the package has no ${source.path}`);
  const folder = folderOf(source, env);
  try {
    await rename(unpacked, folder);
  } catch (error) {
    if (!['ENOTEMPTY', 'EEXIST'].includes(systemCode(error) ?? '')) throw error;
    if (isExecutable(join(folder, source.path))) return;
    // Something, such as a cache cleaner, took the program out of its folder.
    await rm(folder, { recursive: true, force: true });
    await rename(unpacked, folder);
  }
}

async function installAll(names: readonly ProgramName[], progress: Progress, env: NodeJS.ProcessEnv): Promise<void> {
  const routes = allowedRoutes(env);
  let staging: Scratch;
  try {
    staging = new Scratch('partial', cacheOf(env));
  } catch (error) {
    throw new UsageError(
      `cannot install ${names.join(', ')}: ${messageOf(error)}; set XDG_CACHE_HOME to a folder that you can write`,
    );
  }
  const installer = new Installer(staging.dir, env);
  const failures: string[] = [];
  for (const name of names) {
    const reasons: string[] = [];
    for (const source of PROGRAMS[name]) {
      if (locate(name, env)) break;
      const origin = source.route === 'release' ? ROUTES.release : `${ROUTES[source.route]} (${source.package})`;
      try {
        if (!routes.includes(source.route)) throw new Error('TENURE_INSTALL_FROM rules it out');
        progress(`Installing ${name} from ${origin}`);
        await install(source, installer, env);
      } catch (error) {
        reasons.push(`    from ${origin}: ${messageOf(error)}`);
      }
    }
    if (!locate(name, env)) failures.push(`  ${name}`, ...reasons);
  }
  await staging.remove();
  if (failures.length === 0) return;
  const missing = names.filter((name) => !locate(name, env));
  throw new UsageError(
    [
      `cannot find or install ${missing.join(', ')}:`,
      ...failures,
      'Put each on PATH, or mend one of these routes and try again. The conda-forge route needs only micromamba on PATH.',
    ].join('\n'),
  );
}

let installing: Promise<unknown> = Promise.resolve();

/** The path of each program: from PATH, else from the user's cache folder, where a missing one is first installed. */
export async function findPrograms<Name extends ProgramName>(
  names: readonly Name[],
  progress: Progress = () => undefined,
  env = process.env,
): Promise<Record<Name, string>> {
  const missing = names.filter((name) => !locate(name, env));
  if (missing.length > 0) {
    // Installs run one at a time, so that callers who want the same program download it once.
    const installed = installing.then(() => installAll(missing, progress, env));
    installing = installed.catch(() => undefined);
    await installed;
  }
  return Object.fromEntries(names.map((name) => [name, locate(name, env)])) as Record<Name, string>;
}

export async function findProgram(name: ProgramName, progress?: Progress): Promise<string> {
  return (await findPrograms([name], progress))[name];
}

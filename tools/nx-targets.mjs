// An Nx plugin that gives each project the targets that apply to it. Their commands and inputs are in nx.json.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';

/** A real server's behaviour depends on the machine, which is not among a target's inputs. */
const STARTS_SERVERS = /\b(useSandbox|findProgram|start(ControlPlane|Jaeger|Nats|Temporal))\(/;

export function targetsOf(dir) {
  const specs = readdirSync(dir, { recursive: true }).filter((file) => file.endsWith('.spec.ts'));
  const startsServers = specs.some((file) => STARTS_SERVERS.test(readFileSync(join(dir, file), 'utf8')));
  const target = (cache = true) => ({ executor: 'nx:run-commands', cache });
  return {
    lint: target(),
    ...(existsSync(join(dir, 'src')) && { build: target(), typecheck: target() }),
    ...(specs.length > 0 && { test: target(!startsServers) }),
  };
}

export const createNodes = [
  '**/project.json',
  (files, _options, { workspaceRoot }) =>
    files.map((file) => [
      file,
      { projects: { [dirname(file)]: { targets: targetsOf(join(workspaceRoot, dirname(file))) } } },
    ]),
];

// `npm run bench [-- SCENARIO… OPTIONS]`
import { CAPSULE, withPaths } from './operator-paths.mjs';
import { runIsolated, setUp } from './steps.mjs';

// Without Capsule, the comparisons with it are left out.
const env = withPaths(Object.keys(CAPSULE).some((variable) => process.env[variable]) ? CAPSULE : {});
await setUp(['kubectl', 'argocd', 'redis-server', 'helm', 'nats-server-2.10']);
const { build } = await import('esbuild');
const { FOR_NODE } = await import('./build.mjs');
// The bundle must be two folders below the root, because e2e/support finds the command relative to its own file.
const outdir = 'node_modules/.cache';
await build({
  ...FOR_NODE,
  entryPoints: { bench: 'e2e/bench/main.ts', 'bench-scenario': 'e2e/bench/run-scenario.ts' },
  outdir,
  packages: 'external',
});
// Argo CD's controller and Capsule listen on every interface.
await runIsolated(process.execPath, [`${outdir}/bench.mjs`, ...process.argv.slice(2)], { env });

// `npm run test:contract [-- OPTIONS]`
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { installDependencies, root, run, setUp } from './steps.mjs';

const args = process.argv.slice(2);
const needsServers = !args.some((arg) => /^(--(model|impostor|objects|help)|-h)/.test(arg));
await (needsServers ? setUp(['kubectl']) : installDependencies());
const { build } = await import('esbuild');
const { decorators, FOR_NODE } = await import('./build.mjs');
// The bundle must be two folders below the root, because e2e/support finds the command relative to its own file.
const outfile = join(root, `node_modules/.cache/contract-${process.pid}.mjs`);
process.on('exit', () => rmSync(outfile, { force: true }));
await build({
  ...FOR_NODE,
  entryPoints: ['e2e/contract/main.ts'],
  outfile,
  packages: 'external',
  plugins: [decorators],
});
// The model makes much short-lived garbage, so a larger young generation saves a tenth of its time.
await run(process.execPath, ['--max-semi-space-size=64', outfile, ...args], { cwd: process.cwd() });

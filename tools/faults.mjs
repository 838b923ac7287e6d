// `npm run test:faults [-- RUN…]`. Everything is first bundled into a temporary folder, so the source may change while it runs.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { GUARDS, without } from './guards-off.mjs';
import { installDependencies, run } from './steps.mjs';

await installDependencies();
const { build } = await import('esbuild');
const { bundleCommand, FOR_NODE } = await import('./build.mjs');

const outdir = mkdtempSync(join(tmpdir(), 'tenure-faults-'));
process.on('exit', () => rmSync(outdir, { recursive: true, force: true }));
console.error('Building…');
await Promise.all([
  bundleCommand(join(outdir, 'whole')),
  ...Object.keys(GUARDS).map((guard) => bundleCommand(join(outdir, guard), [without(guard)])),
  build({ ...FOR_NODE, entryPoints: ['e2e/faults/main.ts', 'e2e/faults/job.ts'], outdir }),
]);
await run(process.execPath, [join(outdir, 'main.mjs'), ...process.argv.slice(2)]);

// `npm run chart:schema`. Run it after changing a setting, a reason or the catalogue of finalizers.
import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { installDependencies, root } from './steps.mjs';

await installDependencies();
const { build } = await import('esbuild');
const { format, resolveConfig } = await import('prettier');
const { decorators, FOR_NODE } = await import('./build.mjs');

const outfile = join(root, `node_modules/.cache/chart-schema-${process.pid}.mjs`);
process.on('exit', () => rmSync(outfile, { force: true }));
await build({
  ...FOR_NODE,
  entryPoints: ['e2e/deploy/values-schema.ts'],
  outfile,
  packages: 'external',
  plugins: [decorators],
});
const { generatedFiles } = await import(pathToFileURL(outfile));

const chart = join(root, 'deploy/helm/tenure');
for (const [name, contents] of Object.entries(generatedFiles(chart))) {
  const filepath = join(chart, name);
  writeFileSync(filepath, await format(JSON.stringify(contents), { ...(await resolveConfig(filepath)), filepath }));
}

// `npm run package [-- --url=URL] [--index-only]`. Writes this platform's archive to release/, and then the checksums
// and the krew manifest for every archive of this version that is there. `--index-only` writes only those two.
import { mkdirSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, relative } from 'node:path';
import { parseArgs } from 'node:util';
import { fail, installDependencies, root } from './steps.mjs';

const { version } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));
const release = join(root, 'release');

async function packageThisPlatform() {
  const { archiveName, thisPlatform, writeArchive } = await import('./package/archive.mjs');
  const { buildExecutable, requireSelfContainedNode } = await import('./package/executable.mjs');
  const { nodeLicence, thirdPartyLicences } = await import('./package/licences.mjs');
  const archive = join(release, archiveName(version, thisPlatform()));
  requireSelfContainedNode();
  const node = nodeLicence();

  console.error(`Building the executable on Node ${process.version}…`);
  const scratch = mkdtempSync(join(tmpdir(), 'tenure-package-'));
  process.on('exit', () => rmSync(scratch, { recursive: true, force: true }));
  const { executable, sources, legalComments } = await buildExecutable(scratch, version);
  mkdirSync(release, { recursive: true });
  await writeArchive(archive, [
    { name: 'tenure', mode: 0o755, content: readFileSync(executable) },
    { name: 'LICENSE', content: readFileSync(join(root, 'LICENSE')) },
    { name: 'THIRD-PARTY-LICENSES.txt', content: thirdPartyLicences({ root, node, sources, legalComments }) },
    { name: 'k9s-plugin.yaml', content: readFileSync(join(root, 'deploy/k9s/tenure.yaml')) },
  ]);
  return archive;
}

try {
  const { values } = parseArgs({ options: { url: { type: 'string' }, 'index-only': { type: 'boolean' } } });
  if (values.url !== undefined && !(/^https?:\/\//.test(values.url) && URL.canParse(values.url)))
    fail(`--url must be the http:// or https:// address of the folder that will serve the archives`);
  await installDependencies();
  const archives = values['index-only'] ? [] : [await packageThisPlatform()];
  const { writeIndex } = await import('./package/index-files.mjs');
  for (const file of [...archives, ...writeIndex(release, version, values.url)]) console.log(relative(root, file));
} catch (error) {
  fail(`cannot package Tenure: ${error.message}`);
}

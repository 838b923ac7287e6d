// The two files that describe a release's archives: their checksums, and the krew manifest.
import { createHash } from 'node:crypto';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { stringify } from 'yaml';
import { archiveName, PLATFORMS } from './archive.mjs';

const DESCRIPTION = `Says why a namespace or any other object will not delete: the controller that
it waits for, the fix, and what forcing it would cost. Deletes namespaces in an
order in which their controllers can still clean up.
`;

const CAVEATS = `Reports suggest commands that begin with "tenure". To run them as printed:
  alias tenure='kubectl tenure'
`;

function krewManifest(version, archives, url) {
  return {
    apiVersion: 'krew.googlecontainertools.github.com/v1alpha2',
    kind: 'Plugin',
    metadata: { name: 'tenure' },
    spec: {
      version: `v${version}`,
      shortDescription: 'Explain stuck deletions, delete namespaces safely',
      description: DESCRIPTION,
      caveats: CAVEATS,
      // With no `files`, krew installs the whole archive, and so the licences too.
      platforms: archives.map(({ platform, name, sha256 }) => ({
        selector: { matchLabels: platform },
        uri: url ? `${url.replace(/\/+$/, '')}/${name}` : name,
        sha256,
        bin: 'tenure',
      })),
    },
  };
}

/** `url` is where the archives will be served. Without it, krew needs `--archive`. Returns the paths that it wrote. */
export function writeIndex(dir, version, url) {
  const checksum = (name) =>
    createHash('sha256')
      .update(readFileSync(join(dir, name)))
      .digest('hex');
  const archives = PLATFORMS.map((platform) => ({ platform, name: archiveName(version, platform) }))
    .filter(({ name }) => existsSync(join(dir, name)))
    .map((archive) => ({ ...archive, sha256: checksum(archive.name) }));
  if (archives.length === 0) throw new Error(`${dir} has no archive of version ${version}`);
  // krew requires the manifest's file to have the plugin's name.
  const [checksums, manifest] = ['checksums.txt', 'tenure.yaml'].map((name) => join(dir, name));
  writeFileSync(checksums, archives.map(({ name, sha256 }) => `${sha256}  ${name}\n`).join(''));
  writeFileSync(manifest, stringify(krewManifest(version, archives, url), { lineWidth: 0 }));
  return [checksums, manifest];
}

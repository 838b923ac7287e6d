// The licences and notices that must go with the executable, for Node and for each package inside it.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';

const LICENCE = /^(licen[cs]e|copying)/i;
const NOTICE = /notice/i;
const read = (...path) => readFileSync(join(...path), 'utf8');

/** Node's LICENSE also covers V8, OpenSSL, ICU and the other libraries that are linked into it. */
export function nodeLicence() {
  const prefix = dirname(dirname(process.execPath));
  const places = ['LICENSE', 'share/doc/node/LICENSE', 'share/doc/nodejs/LICENSE'].map((file) => join(prefix, file));
  const text = places
    .filter(existsSync)
    .map((file) => read(file))
    .find((each) => each.startsWith('Node.js is licensed'));
  if (text) return text;
  throw new Error(
    `Node's licence must go with the executable, and is not at ${places.join(' or ')}. Run this with Node unpacked from its official archive`,
  );
}

/** The folder from which the package in `dir` would load `name`. */
function installed(name, dir) {
  const candidate = join(dir, 'node_modules', name);
  if (existsSync(join(candidate, 'package.json'))) return candidate;
  return dir === dirname(dir) ? undefined : installed(name, dirname(dir));
}

/**
 * `sources` are the bundled files, relative to `root`. Some packages publish a bundle with their dependencies already
 * inside, which the bundler cannot see. So every dependency's licence is included too, if it has one.
 */
function packageSections(root, sources) {
  const folders = sources.flatMap((file) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(file) ?? []);
  const bundled = new Set(folders.map((folder) => join(root, folder)));
  const all = new Set(bundled);
  const sections = new Map();
  for (const dir of all) {
    const { name, version, dependencies = {} } = JSON.parse(read(dir, 'package.json'));
    for (const dependency of Object.keys(dependencies)) {
      const folder = installed(dependency, dir);
      if (folder && !dependency.startsWith('@types/')) all.add(folder);
    }
    const files = readdirSync(dir, { withFileTypes: true })
      .filter((entry) => entry.isFile() && (LICENCE.test(entry.name) || NOTICE.test(entry.name)))
      .map((entry) => entry.name)
      .sort();
    if (files.some((file) => LICENCE.test(file)))
      sections.set(`${name} ${version}`, files.map((file) => read(dir, file).trim()).join('\n\n'));
    else if (bundled.has(dir)) throw new Error(`${name} ${version} is in the executable, but has no licence file`);
  }
  return [...sections].sort(([a], [b]) => (a < b ? -1 : 1));
}

export function thirdPartyLicences({ root, node, sources, legalComments }) {
  const sections = [
    [`Node.js ${process.versions.node}`, node],
    ...packageSections(root, sources),
    ["Notices in the packages' source files", legalComments],
  ];
  const rule = '='.repeat(80);
  return [
    'The tenure executable contains Node.js, and code from the packages below.\nThe list also has their dependencies, some of which are not in the executable.\n',
    ...sections.map(([title, text]) => `${rule}\n${title}\n${rule}\n\n${text.trim()}\n`),
  ].join('\n');
}

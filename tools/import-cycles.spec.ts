import { readdirSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join, normalize } from 'node:path';
import { fileURLToPath } from 'node:url';

const ts = createRequire(import.meta.url)('typescript');
const ROOT = fileURLToPath(new URL('..', import.meta.url));
const read = (file: string) => readFileSync(join(ROOT, file), 'utf8');
const { paths } = JSON.parse(read('tsconfig.base.json')).compilerOptions;

/** For each file, the files that it imports or re-exports. Dynamic imports and imports of types count. */
function importGraph(sources: Map<string, string>): Map<string, string[]> {
  const resolve = (from: string, name: string) => {
    if (!name.startsWith('.')) return paths[name]?.map(normalize) ?? [];
    const base = join(dirname(from), name);
    return [base, `${base}.ts`, join(base, 'index.ts')].find((file) => sources.has(file)) ?? [];
  };
  const importsOf = (file: string, text: string) =>
    ts.preProcessFile(text).importedFiles.flatMap(({ fileName }) => resolve(file, fileName));
  return new Map([...sources].map(([file, text]) => [file, importsOf(file, text)]));
}

function cyclesIn(graph: Map<string, string[]>): string[] {
  const cycles: string[] = [];
  const visited = new Set<string>();
  const visit = (file: string, trail: string[]) => {
    if (trail.includes(file)) cycles.push([...trail.slice(trail.indexOf(file)), file].join(' -> '));
    if (visited.has(file)) return;
    visited.add(file);
    for (const next of new Set(graph.get(file))) visit(next, [...trail, file]);
  };
  for (const file of graph.keys()) visit(file, []);
  return cycles;
}

it('has no import cycle in the repository', () => {
  const files = ['cli', 'e2e', 'libs', 'services', 'tools'].flatMap((folder) =>
    readdirSync(join(ROOT, folder), { recursive: true }).map((file) => join(folder, file)),
  );
  const sources = files.filter((file) => /\.(ts|mjs)$/.test(file) && !file.includes('node_modules'));
  const graph = importGraph(new Map(sources.map((file) => [file, read(file)])));
  expect(graph.get('cli/src/registry.ts')).toContain('libs/manifest/src/index.ts');
  expect(cyclesIn(graph)).toEqual([]);
});

it.each([`import type { A } from '../a';`, `export * from '../a';`, `const a = () => import('../a');`])(
  'sees a cycle that is closed by %s',
  (line) => {
    const sources = new Map(Object.entries({ 'a.ts': `import './b';`, 'b/index.ts': line }));
    expect(cyclesIn(importGraph(sources))).toEqual(['a.ts -> b/index.ts -> a.ts']);
  },
);

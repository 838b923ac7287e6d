import { createHash, randomUUID } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { cacheHome, CRDS, TENANT_CRD, type Manifest } from '@tenure/sandbox';
import { parseAllDocuments } from 'yaml';

const folder = process.env.TENURE_TEST_CRDS && resolve(process.env.TENURE_TEST_CRDS);
let upstream: { file: string; crd: Manifest }[] | undefined;

/** Descriptions are two thirds of a CRD and validate nothing, yet each command and each watcher would list them. */
const withoutDescriptions = (key: string, value: unknown) =>
  key === 'description' && typeof value === 'string' ? undefined : value;

/** Parsing the upstream CRDs takes a second, so each file is parsed once and kept as JSON, under its hash. */
function documentsIn(path: string): Manifest[] {
  const text = readFileSync(path, 'utf8');
  const cache = join(cacheHome(process.env), 'tenure', 'crds');
  const parsed = join(cache, `${createHash('sha256').update(text).digest('hex')}.json`);
  if (!existsSync(parsed)) {
    const partial = join(cache, randomUUID());
    mkdirSync(cache, { recursive: true });
    writeFileSync(partial, JSON.stringify(parseAllDocuments(text)));
    renameSync(partial, parsed);
  }
  return JSON.parse(readFileSync(parsed, 'utf8'), withoutDescriptions);
}

/** In order of file name, numbers as numbers, so that of two versions of a CRD the newer comes last. */
function readFolder(dir: string) {
  return (upstream ??= readdirSync(dir)
    .filter((file) => /\.ya?ml$/.test(file))
    .sort(new Intl.Collator('en', { numeric: true }).compare)
    .flatMap((file) => documentsIn(join(dir, file)).map((crd) => ({ file, crd })))
    .filter(({ crd }) => crd?.kind === 'CustomResourceDefinition'));
}

/** The sandbox's CRDs, each replaced by the newest of that name in the folder that TENURE_TEST_CRDS names. */
export function testCrds(): Manifest[] {
  if (!folder) return CRDS;
  return CRDS.map(({ metadata: { name } }) => {
    const found = readFolder(folder).findLast(({ crd }) => crd.metadata.name === name);
    if (!found) throw new Error(`TENURE_TEST_CRDS: ${folder} has no CRD named ${name}`);
    return found.crd;
  });
}

/** Every Tenant CRD at hand, oldest first. Give `crds` to `useSandbox`, or swap `crd` in with `cluster.installCrds`. */
export function tenantCrdVariants() {
  const isTenant = (crd: Manifest) => crd.metadata.name === TENANT_CRD.metadata.name;
  const others = testCrds().filter((crd) => !isTenant(crd));
  const variants = folder
    ? readFolder(folder).filter(({ crd }) => isTenant(crd))
    : [{ file: 'the sandbox', crd: TENANT_CRD }];
  return variants.map(({ file, crd }) => ({ name: file, crd, crds: [crd, ...others] }));
}

import { readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { parseAllDocuments } from 'yaml';
import type { Manifest } from '../../support';

/** One item of `operators.json`. */
interface Described {
  name: string;
  /** A file beside it, with the operator's rendered install manifest. */
  manifest: string;
  /** Where it is installed. */
  namespace: string;
  /** The name of the workload that removes the finalizer. */
  workload: string;
  /** The plural and group of a kind that gets the finalizer. The only built-in one may be `persistentvolumes`. */
  resource: string;
  finalizer: string;
  /** For the held object. */
  spec?: object;
  /** `[NAMESPACE/]NAME`, if it elects a leader by default. */
  lease?: string;
  /** Whether it empties the Lease's holder when it shuts down, as client-go's `ReleaseOnCancel` does. */
  releasesLease?: boolean;
  /** What follows the Pod's name in the holder, if that is not an underscore and a UUID. */
  holderSuffix?: string;
  watchesOwnNamespace?: boolean;
}

export interface Operator extends Described {
  /** The kind's CRD, with no schema and no conversion webhook. */
  definition: Manifest | undefined;
  /** Its accounts, roles, bindings and workloads. Webhooks and APIServices are left out, since nothing serves them. */
  objects: Manifest[];
  held: Manifest;
}

export const isWorkload = ({ kind }: Manifest) => ['Deployment', 'StatefulSet', 'DaemonSet'].includes(kind);

function withoutSchema({ apiVersion, kind, metadata, spec: { group, names, scope, versions } }) {
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  const { name } = versions.find(({ storage }) => storage);
  const version = { name, served: true, storage: true, schema, subresources: { status: {} } };
  return { apiVersion, kind, metadata, spec: { group, names, scope, versions: [version] } };
}

/** The sandbox admits no privileged Pod, so only what says who and what a workload is stays. */
function withPlainPods({ spec: { selector, template }, ...workload }) {
  const containers = template.spec.containers.map(({ name, image, env }) => ({
    name,
    image,
    env: env?.filter(({ value }) => typeof value === 'string'),
  }));
  const spec = { serviceAccountName: template.spec.serviceAccountName, containers };
  return { ...workload, spec: { selector, template: { metadata: { labels: template.metadata.labels }, spec } } };
}

function load(folder: string, described: Described): Operator {
  const { manifest, namespace, resource, finalizer, spec, watchesOwnNamespace } = described;
  const documents = parseAllDocuments(readFileSync(join(folder, manifest), 'utf8')).flatMap(
    (each) => each.toJS() ?? [],
  );
  const published = documents.find(
    ({ kind, metadata }) => kind === 'CustomResourceDefinition' && metadata.name === resource,
  );
  if (!published && resource !== 'persistentvolumes') throw new Error(`${manifest} has no CRD named ${resource}`);
  const definition = published && withoutSchema(published);
  const objects = documents
    .filter((each) => isWorkload(each) || /^(ServiceAccount|(Cluster)?Role(Binding)?)$/.test(each.kind))
    .map((each) => (isWorkload(each) ? withPlainPods(each) : each))
    .map((each) => {
      const home = each.kind.startsWith('Cluster') ? undefined : (each.metadata.namespace ?? namespace);
      const subjects = each.subjects?.map((one) => (one.kind === 'ServiceAccount' ? { namespace: home, ...one } : one));
      return { ...each, metadata: { ...each.metadata, namespace: home }, subjects };
    });
  const { group, names, scope, versions } = definition?.spec ?? {};
  const held = {
    apiVersion: definition ? `${group}/${versions[0].name}` : 'v1',
    kind: names?.kind ?? 'PersistentVolume',
    metadata: {
      name: `held-${manifest.replace(/\..*/, '')}`,
      namespace: scope === 'Namespaced' ? (watchesOwnNamespace ? namespace : 'shop') : undefined,
      finalizers: [finalizer],
    },
    spec,
  };
  return { ...described, definition, objects, held };
}

export function loadOperators(): Operator[] {
  const { TENURE_TEST_MANIFESTS: path, INIT_CWD = '.' } = process.env;
  if (!path)
    throw new Error(
      "TENURE_TEST_MANIFESTS is not set. It is the path of a folder with operators' rendered install manifests, and " +
        'with an operators.json that lists them as e2e/operators/support/manifests.ts describes.',
    );
  const folder = resolve(INIT_CWD, path);
  return JSON.parse(readFileSync(join(folder, 'operators.json'), 'utf8')).map((each) => load(folder, each));
}

import type { KubeClient } from '@tenure/kube';
import { apply, resourceOf, type Manifest } from './objects';

interface Definition {
  group: string;
  names: { kind: string };
  versions: { name: string; served: boolean }[];
}

const string = { type: 'string' };
const boolean = { type: 'boolean' };
const integer = { type: 'integer' };
const list = (items: object): object => ({ type: 'array', items });
const closed = (properties: object, required: string[] = []): object => ({ type: 'object', properties, required });
const open = (properties: object = {}, required: string[] = []): object => ({
  ...closed(properties, required),
  'x-kubernetes-preserve-unknown-fields': true,
});

const reference = closed({ name: string, namespace: string });
const conditions = list(
  closed(
    {
      type: string,
      status: { ...string, enum: ['True', 'False', 'Unknown'] },
      reason: { ...string, pattern: '^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$' },
      message: { ...string, maxLength: 32_768 },
      lastTransitionTime: { ...string, format: 'date-time' },
      observedGeneration: integer,
    },
    ['type', 'status', 'reason', 'message', 'lastTransitionTime'],
  ),
);

export interface CrdOptions {
  scope?: 'Namespaced' | 'Cluster';
  shortNames?: string[];
  spec?: object;
  status?: object;
  statusSubresource?: boolean;
  /** Top-level fields besides `spec` and `status`. */
  others?: Record<string, object>;
}

/** A CRD of one version. With no schemas given, it keeps whatever it is sent. */
export function crd(apiVersion: string, kind: string, options: CrdOptions = {}): Manifest {
  const { scope = 'Namespaced', shortNames, spec = open(), status = open(), statusSubresource = true } = options;
  const [group = '', name] = apiVersion.split('/');
  const plural = `${kind.toLowerCase()}s`;
  const schema = { openAPIV3Schema: closed({ spec, status, ...options.others }) };
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.${group}` },
    spec: {
      group,
      scope,
      names: { kind, plural, shortNames },
      versions: [{ name, served: true, storage: true, schema, subresources: statusSubresource ? { status: {} } : {} }],
    },
  };
}

export const TENANT_CRD = crd('capsule.clastix.io/v1beta2', 'Tenant', {
  scope: 'Cluster',
  shortNames: ['tnt'],
  status: open(
    {
      state: { ...string, enum: ['Active', 'Cordoned', 'Terminating'], default: 'Active' },
      size: integer,
      conditions,
      namespaces: list(string),
      spaces: list(open({ name: string, uid: string, conditions }, ['name', 'conditions'])),
    },
    ['state', 'size', 'conditions'],
  ),
});

/** Small stand-ins for the operators' CRDs. For the fields that Tenure uses, they validate as the real ones do. */
export const CRDS: Manifest[] = [
  TENANT_CRD,
  crd('temporal.io/v1beta1', 'TemporalCluster', {
    spec: open({ numHistoryShards: integer, persistence: open() }, ['numHistoryShards', 'persistence']),
    status: open({ conditions }, ['conditions']),
  }),
  crd('temporal.io/v1beta1', 'TemporalNamespace', {
    spec: open({ clusterRef: reference, retentionPeriod: string, allowDeletion: boolean }, [
      'clusterRef',
      'retentionPeriod',
    ]),
    status: closed({ conditions }, ['conditions']),
  }),
  crd('temporal.io/v1beta1', 'TemporalSchedule', {
    spec: open({ namespaceRef: reference, schedule: open(), allowDeletion: boolean }, ['namespaceRef', 'schedule']),
    status: closed({ conditions }, ['conditions']),
  }),
  crd('argoproj.io/v1alpha1', 'Application', {
    shortNames: ['app', 'apps'],
    spec: open({ destination: open(), project: string }, ['destination', 'project']),
    others: { operation: open() },
    statusSubresource: false,
  }),
];

/** Resolves once each kind is served. */
export async function installCrds(client: KubeClient, crds: Manifest[]): Promise<void> {
  await Promise.all(
    crds.map(async (manifest) => {
      const { status, ...definition } = manifest;
      await apply(client, definition);
      const { group, names, versions } = manifest.spec as Definition;
      for (const { name } of versions.filter(({ served }) => served))
        await resourceOf(client, { apiVersion: `${group}/${name}`, kind: names.kind });
    }),
  );
}

import type { Manifest } from './objects';

export const TENANT_LABEL = 'capsule.clastix.io/tenant';
export const TEMPORAL_FINALIZER = 'deletion.finalizers.temporal.io';

/** What every builder takes. `spec` overrides the builder's own, key by key. */
export interface Extras {
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  finalizers?: string[];
  ownerReferences?: object[];
  spec?: object;
  status?: object;
}

/** An object that exists, since a reference to it needs its UID. */
export interface Owner {
  apiVersion: string;
  kind: string;
  metadata: { name: string; uid: string };
}

type Id = { name: string; namespace?: string };

function manifest(apiVersion: string, kind: string, id: Id, spec: object | undefined, extras: Extras): Manifest {
  const { labels, annotations, finalizers, ownerReferences, status } = extras;
  const metadata = { ...id, labels, annotations, finalizers, ownerReferences };
  return { apiVersion, kind, metadata, spec: spec && { ...spec, ...extras.spec }, status };
}

export function condition(type: string, holds: boolean, reason: string, message = ''): object {
  const lastTransitionTime = new Date().toISOString().replace(/\.\d+/, '');
  return { type, status: holds ? 'True' : 'False', reason, message, lastTransitionTime };
}

export function ownerReference({ apiVersion, kind, metadata: { name, uid } }: Owner): object {
  return { apiVersion, kind, name, uid };
}

export function tenant(name: string, extras: Extras = {}): Manifest {
  return manifest(
    'capsule.clastix.io/v1beta2',
    'Tenant',
    { name },
    { owners: [{ kind: 'User', name: 'owner' }] },
    extras,
  );
}

/** A Tenant's status as Capsule writes it. `spaces` is for a status whose two lists disagree. */
export function tenantStatus(namespaces: string[], spaces = namespaces): object {
  const conditions = [condition('Ready', true, 'Succeeded', 'reconciled')];
  return {
    state: 'Active',
    size: namespaces.length,
    conditions,
    namespaces: namespaces.toSorted(),
    spaces: spaces.map((name) => ({ name, conditions })),
  };
}

/** With `tenant`, the namespace has both of Capsule's marks of membership: the ownerReference and the label. */
export function namespace(name: string, { tenant: owner, ...extras }: Extras & { tenant?: Owner } = {}): Manifest {
  const membership = owner && {
    labels: { [TENANT_LABEL]: owner.metadata.name, ...extras.labels },
    ownerReferences: [ownerReference(owner), ...(extras.ownerReferences ?? [])],
  };
  return manifest('v1', 'Namespace', { name }, undefined, { ...extras, ...membership });
}

const STORAGE = { accessModes: ['ReadWriteOnce'], storageClassName: '' };

/** With `claim`, the volume is reserved for that claim, as a provisioner leaves it. */
export function volume(name: string, extras: Extras & { claim?: Required<Id> } = {}): Manifest {
  const spec = {
    ...STORAGE,
    capacity: { storage: '1Gi' },
    csi: { driver: 'sandbox.invalid', volumeHandle: name },
    claimRef: extras.claim && { apiVersion: 'v1', kind: 'PersistentVolumeClaim', ...extras.claim },
  };
  return manifest('v1', 'PersistentVolume', { name }, spec, extras);
}

export function claim(namespace: string, name: string, extras: Extras & { volume?: string } = {}): Manifest {
  const spec = { ...STORAGE, resources: { requests: { storage: '1Gi' } }, volumeName: extras.volume };
  return manifest('v1', 'PersistentVolumeClaim', { namespace, name }, spec, extras);
}

const TEMPORAL = 'temporal.io/v1beta1';
const referenceTo = (target: string | Id): Id => (typeof target === 'string' ? { name: target } : target);

/** With `ready`, the TemporalCluster has the Ready condition that the operator would give it. */
export function temporalCluster(
  namespace: string,
  name: string,
  { ready, ...extras }: Extras & { ready?: boolean } = {},
): Manifest {
  const spec = { numHistoryShards: 1, persistence: { defaultStore: {}, visibilityStore: {} } };
  const status =
    ready === undefined
      ? undefined
      : { conditions: [condition('Ready', ready, ready ? 'ServicesReady' : 'ServicesNotReady')] };
  return manifest(TEMPORAL, 'TemporalCluster', { namespace, name }, spec, { status, ...extras });
}

/** The object allows deletion and holds the operator's finalizer, unless `extras` says otherwise. */
export function temporalNamespace(
  namespace: string,
  name: string,
  extras: Extras & { cluster: string | Id },
): Manifest {
  const spec = { clusterRef: referenceTo(extras.cluster), retentionPeriod: '24h', allowDeletion: true };
  return manifest(TEMPORAL, 'TemporalNamespace', { namespace, name }, spec, {
    finalizers: [TEMPORAL_FINALIZER],
    ...extras,
  });
}

/** The object allows deletion and holds the operator's finalizer, unless `extras` says otherwise. */
export function temporalSchedule(
  namespace: string,
  name: string,
  extras: Extras & { temporalNamespace: string | Id },
): Manifest {
  const spec = {
    namespaceRef: referenceTo(extras.temporalNamespace),
    allowDeletion: true,
    schedule: { action: { workflow: { type: 'Report', taskQueue: 'reports' } }, spec: {} },
  };
  return manifest(TEMPORAL, 'TemporalSchedule', { namespace, name }, spec, {
    finalizers: [TEMPORAL_FINALIZER],
    ...extras,
  });
}

export interface ClusterSecretOptions extends Extras {
  /** A string is stored exactly as it is given. */
  namespaces?: string[] | string;
  server?: string;
  config?: object;
}

/** An Argo CD cluster Secret, for the cluster that Argo CD runs in unless `server` names another. */
export function clusterSecret(namespace: string, name: string, options: ClusterSecretOptions = {}): Manifest {
  const { namespaces, server = 'https://kubernetes.default.svc', config = {} } = options;
  const labels = { 'argocd.argoproj.io/secret-type': 'cluster', ...options.labels };
  return {
    ...manifest('v1', 'Secret', { namespace, name }, undefined, { ...options, labels }),
    stringData: {
      name,
      server,
      config: JSON.stringify(config),
      namespaces: Array.isArray(namespaces) ? namespaces.join(',') : namespaces,
    },
  };
}

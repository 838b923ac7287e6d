// The model's storage, with the API server's rules for creating, changing and deleting one object.
import { groupOf, keyOf, type Resource } from '@tenure/kube';
import type { Applied, Manifest, Reference } from '@tenure/sandbox';
import { isA, K } from '../kinds';

/** A failure, as the API server words it. */
export class Status {
  constructor(
    readonly code: number,
    readonly message: string,
    readonly details?: object,
  ) {}
}

export interface DeleteOptions {
  propagationPolicy?: 'Orphan' | 'Foreground' | 'Background';
  preconditions?: { uid?: string; resourceVersion?: string };
  gracePeriodSeconds?: number;
  dryRun?: string[];
}

const POLICY_FINALIZERS = { Orphan: 'orphan', Foreground: 'foregroundDeletion' };
const PROTECTIONS = { [K.Claim.kind]: 'kubernetes.io/pvc-protection', [K.Volume.kind]: 'kubernetes.io/pv-protection' };

const timestamp = (afterSeconds = 0) => new Date(Date.now() + afterSeconds * 1000).toISOString().replace(/\.\d+/, '');

function merge(target, patch) {
  if (typeof patch !== 'object' || patch === null || Array.isArray(patch)) return patch;
  const merged = { ...target };
  for (const [key, value] of Object.entries(patch))
    if (value === null) delete merged[key];
    else merged[key] = merge(merged[key], value);
  return merged;
}

/** Stored objects are never changed in place, so a reader may keep one. */
export class Store {
  revision = 0;
  /** Each is called with every object that goes. */
  readonly onGone = new Set<(object: Applied) => void>();
  private readonly byKind = new Map<string, Map<string, Map<string, Applied>>>();
  private readonly byUid = new Map<string, Applied>();

  /** `admit` throws a `Status` to refuse a deletion. */
  constructor(
    readonly kinds: Resource[],
    private readonly admit: (object: Applied) => Promise<void>,
  ) {}

  get(object: Reference) {
    return this.table(object).get(keyOf(object.metadata));
  }

  has(uid: string) {
    return this.byUid.has(uid);
  }

  all() {
    return [...this.byUid.values()];
  }

  list(type: Resource, namespace?: string) {
    const all = [...this.table(type).values()];
    return namespace === undefined ? all : all.filter(({ metadata }) => metadata.namespace === namespace);
  }

  existing(object: Reference) {
    const found = this.get(object);
    if (found) return found;
    const { plural } = this.kinds.find((type) => isA(type, object))!;
    const { name } = object.metadata;
    throw new Status(404, `${plural} "${name}" not found`, { name, group: groupOf(object.apiVersion), kind: plural });
  }

  create(object: Manifest) {
    const { name, namespace } = object.metadata;
    if (
      namespace !== undefined &&
      this.existing({ ...K.Namespace, metadata: { name: namespace } }).metadata.deletionTimestamp
    )
      throw new Status(403, `namespace ${namespace} is being terminated`, {
        causes: [{ reason: 'NamespaceTerminating' }],
      });
    if (this.get(object)) throw new Status(409, `"${name}" already exists`);
    const protection = PROTECTIONS[object.kind];
    const finalizers = protection && [...((object.metadata.finalizers as string[]) ?? []), protection];
    const metadata = { uid: `uid-${this.revision}`, creationTimestamp: timestamp(), ...(finalizers && { finalizers }) };
    const defaults = isA(K.Namespace, object) && {
      metadata: { ...metadata, labels: { 'kubernetes.io/metadata.name': name } },
      spec: { finalizers: ['kubernetes'] },
      status: { phase: 'Active' },
    };
    return this.write(merge(object, defaults || { metadata }));
  }

  patch(object: Reference, change, dryRun = false) {
    const old = this.existing(object);
    const version = change.metadata?.resourceVersion;
    if (version && version !== old.metadata.resourceVersion) throw new Status(409, 'the object has been modified');
    const changed = merge(old, change);
    return dryRun || JSON.stringify(changed) === JSON.stringify(old) ? changed : this.write(changed);
  }

  async delete(object: Reference, options: DeleteOptions = {}) {
    const { propagationPolicy, preconditions = {}, gracePeriodSeconds, dryRun } = options;
    for (const [field, value] of Object.entries(preconditions))
      if (this.existing(object).metadata[field] !== value) throw new Status(409, `Precondition failed: ${field}`);
    await this.admit(this.existing(object));
    const old = this.existing(object);
    if (dryRun?.length) return old;

    const policies = Object.values(POLICY_FINALIZERS);
    const finalizers = [
      ...(old.metadata.finalizers ?? []).filter((each) => !propagationPolicy || !policies.includes(each)),
      ...(POLICY_FINALIZERS[propagationPolicy ?? ''] ? [POLICY_FINALIZERS[propagationPolicy!]] : []),
    ];
    // A Pod on a Node stays until its kubelet has stopped it.
    const spec = old.spec as { nodeName?: string; terminationGracePeriodSeconds?: number };
    const ownGrace = old.metadata.deletionGracePeriodSeconds ?? spec?.terminationGracePeriodSeconds ?? 30;
    const grace = isA(K.Pod, old) && spec.nodeName ? (gracePeriodSeconds ?? ownGrace) : 0;
    const metadata = {
      deletionTimestamp: old.metadata.deletionTimestamp ?? timestamp(grace),
      deletionGracePeriodSeconds: grace,
      finalizers: finalizers.length > 0 ? finalizers : null,
    };
    return this.patch(old, { metadata, ...(isA(K.Namespace, old) && { status: { phase: 'Terminating' } }) });
  }

  private write(changed: Applied) {
    const object = { ...changed, metadata: { ...changed.metadata, resourceVersion: String(++this.revision) } };
    const { deletionTimestamp, deletionGracePeriodSeconds, finalizers, uid } = object.metadata;
    const isHeld = finalizers?.length || (isA(K.Namespace, object) && (object.spec as { finalizers? }).finalizers);
    if (deletionTimestamp && !deletionGracePeriodSeconds && !isHeld) {
      this.table(object).delete(keyOf(object.metadata));
      this.byUid.delete(uid);
      for (const tell of this.onGone) tell(object);
    } else {
      this.table(object).set(keyOf(object.metadata), object);
      this.byUid.set(uid, object);
    }
    return object;
  }

  private table({ apiVersion, kind }: Omit<Reference, 'metadata'>) {
    const kinds = this.byKind.get(apiVersion) ?? this.byKind.set(apiVersion, new Map()).get(apiVersion)!;
    return kinds.get(kind) ?? kinds.set(kind, new Map()).get(kind)!;
  }
}

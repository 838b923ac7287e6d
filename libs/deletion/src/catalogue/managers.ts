import type { KubeObject } from '@tenure/kube';

type Entry = NonNullable<KubeObject['metadata']['managedFields']>[number];
type Fields = Record<string, Record<string, Record<string, unknown> | undefined> | undefined> | undefined;

/** Whole names, because other projects' controllers have names such as `kube-ovn-controller`. */
const KUBERNETES = ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler', 'kubelet'];

const addsFinalizer = ({ fieldsV1 }: Entry, finalizer: string): boolean =>
  (fieldsV1 as Fields)?.['f:metadata']?.['f:finalizers']?.[`v:${JSON.stringify(finalizer)}`] !== undefined;

const writesStatus = ({ manager = '', fieldsV1 }: Entry): boolean =>
  (fieldsV1 as Fields)?.['f:status'] !== undefined && !KUBERNETES.includes(manager);

/** The field manager that added a finalizer. */
export function managerOf({ metadata }: KubeObject, finalizer: string): string | undefined {
  return metadata.managedFields?.find((each) => addsFinalizer(each, finalizer))?.manager;
}

/**
 * When something other than Kubernetes last wrote the status, if that was after the deletion began. Times are in whole
 * seconds, and a controller usually answers within the same one, so a tie counts for the status subresource.
 */
export function statusWrittenAt({
  metadata: { managedFields = [], deletionTimestamp },
}: KubeObject): string | undefined {
  if (!deletionTimestamp) return undefined;
  return managedFields
    .filter(writesStatus)
    .flatMap(({ time = '', subresource }) =>
      time > deletionTimestamp || (time === deletionTimestamp && subresource === 'status') ? time : [],
    )
    .sort()
    .at(-1);
}

/**
 * Whether a field manager writes a finalizer only because it stands in a manifest, which says nothing of who removes it.
 * Real controllers have similar names, such as `helm-operator` and `provider-terraform`, so the whole name must match.
 */
export const isDeployer = (manager: string): boolean =>
  /^(kubectl(-.*)?|helm|(argocd(-application)?|helm|kustomize)-controller|argocd(-server)?|terraform(-provider-.*)?|pulumi(-.*)?|ansible)$/i.test(
    manager,
  );

/** When a controller last wrote the status or added the finalizer, in epoch milliseconds. */
export function lastServedAt({ metadata }: KubeObject, finalizer: string): number {
  const entries = metadata.managedFields ?? [];
  const author = entries.find(({ fieldsV1 }) => (fieldsV1 as Fields)?.['f:spec']);
  // The object's author may have put the finalizer in the manifest.
  const isController = (entry: Entry): boolean =>
    addsFinalizer(entry, finalizer) && !isDeployer(entry.manager ?? '') && author !== undefined && author !== entry;
  const writes = entries.filter((each) => writesStatus(each) || isController(each));
  return Math.max(0, ...writes.flatMap(({ time }) => (time ? Date.parse(time) : [])));
}

import type { KubeObject } from '@tenure/kube';

export const CLAIM_PROTECTION = 'kubernetes.io/pvc-protection';
export const VOLUME_PROTECTION = 'kubernetes.io/pv-protection';

/** Each continues "Removing it by hand …". */
const CONSEQUENCES: [RegExp, string][] = [
  [/^kubernetes\.io\/pvc-protection$/, 'lets the volume be reclaimed, and its data deleted, under a Pod that uses it'],
  [/^kubernetes\.io\/pv-protection$/, 'leaves its claim Lost, and its storage with nothing that will delete it'],
  [
    /^(kubernetes\.io\/pv-controller|external-provisioner\.volume\.kubernetes\.io\/finalizer)$/,
    'leaves the disk behind at the storage provider',
  ],
  [/^external-attacher\//, 'may leave the disk attached to its Node'],
  [
    /^snapshot\.storage\.kubernetes\.io\//,
    'may leave a snapshot behind at the storage provider, or spoil one in progress',
  ],
  [
    /^(service\.kubernetes\.io\/load-balancer-cleanup|(service|ingress)\.k8s\.aws\/resources|elbv2\.k8s\.aws\/resources|group\.ingress\.k8s\.aws\/.*|networking\.gke\.io\/ingress-finalizer.*)$/,
    'leaves a cloud load balancer behind, which keeps its address and its cost',
  ],
  [/^foregroundDeletion$/, 'lets the object go before its dependents, which are still deleted afterwards'],
  [/^orphan$/, 'lets the garbage collector delete dependents that were meant to stay'],
  [/^batch\.kubernetes\.io\/job-tracking$/, 'may leave this Pod out of the counts of its Job'],
  [
    /^customresourcecleanup\.apiextensions\.k8s\.io$/,
    'leaves objects in etcd that come back if the CRD is installed again',
  ],
  [
    /^deletion\.finalizers\.temporal\.io$/,
    'may leave the namespace or schedule running on the Temporal server, unless a running operator deletes it first',
  ],
  [/^resources-finalizer\.argocd\.argoproj\.io/, 'leaves everything that the Application deployed running'],
  [/^finalizers\.fluxcd\.io$/, 'may leave what Flux deployed from it running'],
  [/^finalizer\.managedresource\.crossplane\.io$/, 'leaves the cloud resource behind, with its data and its cost'],
];

/** What removing a well-known finalizer by hand does, as a sentence. */
export function consequenceOf(finalizer: string): string | undefined {
  const words = CONSEQUENCES.find(([pattern]) => pattern.test(finalizer))?.[1];
  return words && `Removing it by hand ${words}.`;
}

/** Whether the control plane removes this finalizer. Deleting a namespace cannot stop the control plane. */
export const isBuiltIn = (finalizer: string): boolean =>
  /^(foregroundDeletion|orphan|([a-z.]+\.)?(kubernetes|k8s)\.io\/.*)$/.test(finalizer);

type Fields = Record<string, Record<string, Record<string, unknown> | undefined> | undefined> | undefined;

/** The field manager that added a finalizer. */
export function managerOf({ metadata }: KubeObject, finalizer: string): string | undefined {
  return metadata.managedFields?.find(
    ({ fieldsV1 }) => (fieldsV1 as Fields)?.['f:metadata']?.['f:finalizers']?.[`v:${JSON.stringify(finalizer)}`],
  )?.manager;
}

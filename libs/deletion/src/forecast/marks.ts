// What an object's metadata says about who manages it.
import { CAPSULE_GROUP, Definitions, managingTool, Namespaces, Tenants } from '@tenure/events';
import type { ObjectRef } from '@tenure/findings';
import { groupOf, keyOf, qualifiedPlural, type KubeObject, type Resource } from '@tenure/kube';
import { isOneOf, type Item } from '../read/item';

/** What an object shares with a later one of the same name. */
export const slotOf = ({ type, object }: Item): string => `${qualifiedPlural(type)}/${keyOf(object.metadata)}`;

export const isInTenant = ({ metadata }: KubeObject): boolean =>
  metadata.ownerReferences?.some(
    ({ apiVersion, kind }) => kind === Tenants.kind && groupOf(apiVersion) === CAPSULE_GROUP,
  ) ?? false;

/** The distinct namespaces, unless one of the objects is in none. */
export const allNamespaces = (homes: (string | undefined)[]): string[] | undefined =>
  homes.every((each) => each !== undefined) ? [...new Set(homes)] : undefined;

export const HELM_RELEASE = 'meta.helm.sh/release-name';

export const isHelmRecord = (item: Item): boolean =>
  isOneOf(item, 'secrets', 'configmaps') && item.object.metadata.labels?.owner === 'helm';

/** The annotation that tells Helm or Argo CD to leave this object when its release or Application is deleted. */
export function keepMarkOf({ metadata: { annotations = {} } }: KubeObject): string | undefined {
  const [policy, options] = ['helm.sh/resource-policy', 'argocd.argoproj.io/sync-options'];
  if (annotations[policy]?.trim().toLowerCase() === 'keep') return `${policy}: keep`;
  return annotations[options]?.split(',').some((each) => each.trim() === 'Delete=false')
    ? `${options}: Delete=false`
    : undefined;
}

/** Whether its deletion takes along other objects: those in a Namespace, or those of a CRD's kind. */
export const isContainer = (item: Item): boolean => isOneOf(item, Namespaces.plural, qualifiedPlural(Definitions));

/** Whether an operator defines the kind, and not Kubernetes. */
export function isCustom({ apiVersion }: Resource): boolean {
  const group = groupOf(apiVersion);
  return group.includes('.') && !group.endsWith('.k8s.io');
}

/** A reference to a kind of which only the group is known. */
export const refIn = (group: string, kind: string, namespace: string | undefined, name: string): ObjectRef => ({
  apiVersion: group && `${group}/`,
  kind,
  ...(namespace && { namespace }),
  name,
});

/** The tool that makes this object again by itself, if its marks show one. Helm acts only when someone runs it. */
export function keeperOf({ object }: Item): string | undefined {
  const owner = managingTool(object);
  return owner && owner.tool !== 'Helm' ? `${owner.tool}${owner.name ? ` (${owner.name})` : ''}` : undefined;
}

/** Who made an object, as well as its metadata tells. */
export function makerOf(item: Item): string {
  const { ownerReferences: [owner] = [], managedFields: [first] = [] } = item.object.metadata;
  const byManager = first?.manager ? `field manager "${first.manager}"` : 'something';
  return keeperOf(item) ?? (owner ? `the controller of ${owner.kind} ${owner.name}` : byManager);
}

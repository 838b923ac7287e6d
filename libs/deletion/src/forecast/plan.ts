import { ClusterSecrets, IGNORE_ANNOTATION, meansThisCluster, Namespaces, PRUNE_ANNOTATION } from '@tenure/events';
import { describeRef, refTo, uniqueBy, type ObjectRef, type Unchecked } from '@tenure/findings';
import { keyOf } from '@tenure/kube';
import { someOf } from '@tenure/text';
import { willBePruned } from '../argocd/pruning';
import type { RawNamespace } from '../read/contents';
import type { Item } from '../read/item';
import type { Evidence } from '../read/evidence';
import { Catalogue } from '../catalogue/catalogue';
import { leftBehind } from '../catalogue/cost';
import type { DeletionConfig } from '../settings';
import { breakage } from './breakage';
import { ofKind, takeInventory, type Inventory } from './inventory';
import { orderDeletions, type Step } from './order';
import { Outside } from './outside';
import { keeperOf } from './recreation';
import { holdsOn, relate, type Hold } from './relations';

export interface TeardownPlan {
  /** The deletions that come before the namespace's own, in order. */
  steps: Step[];
  /** Everything that was listed in the namespace. */
  items: Item[];
  /** What goes with these objects outside the cluster. */
  data: { object: ObjectRef; what: string }[];
  /** Why the namespace is not torn down, whatever flag is given. */
  refusals: string[];
  /** What its loss would break for others. */
  breaks: string[];
  warnings: string[];
  unchecked: Unchecked[];
  /** Whether a GitOps tool manages an object that is to go. */
  managed: boolean;
}

export const refOfItem = ({ type, object }: Item): ObjectRef => refTo(type, object.metadata);
const describe = (item: Item): string => describeRef(refOfItem(item));

/** Why a namespace of this name is never torn down, if it is not. */
export function refusalByName(name: string, config: Pick<DeletionConfig, 'namespace'>): string | undefined {
  if (name === 'default' || name.startsWith('kube-')) return 'It belongs to Kubernetes.';
  return name === config.namespace ? 'The "namespace" setting says that it is Tenure\'s own.' : undefined;
}

function refusals(
  namespace: RawNamespace,
  { items, failing }: Inventory,
  steps: Step[],
  { bus }: DeletionConfig,
): string[] {
  const tenure = [
    ...ofKind(items, 'deployments.apps', 'statefulsets.apps', 'pods').filter(
      ({ object }) => object.metadata.labels?.['app.kubernetes.io/name'] === 'tenure',
    ),
    ...ofKind(items, 'leases.coordination.k8s.io').filter(
      ({ object }) => object.metadata.name === `${bus.prefix}-watcher`,
    ),
  ];
  // Every projection has the same `ignored`, so that of a Namespace serves for any kind.
  const ignored = [{ type: Namespaces, object: namespace }, ...steps.map(({ item }) => item)].filter(
    ({ object }) => Namespaces.project(object).ignored,
  );
  return [
    ...(tenure.length > 0 ? [`It is Tenure's own: it holds ${someOf(tenure.map(describe), 3)}.`] : []),
    ...(ignored.length > 0 ? [`${someOf(ignored.map(describe))} is annotated ${IGNORE_ANNOTATION}.`] : []),
    ...(failing.length > 0
      ? [`The API server failed to list its ${someOf(failing)}, so its deletion could hang or leak.`]
      : []),
  ];
}

function dataOf(items: Item[], holds: Hold[]): TeardownPlan['data'] {
  const external = holds.flatMap(({ item, finalizer, entry }) => {
    if (entry?.forcing.leaves === 'nothing') return [];
    const whatever = `whatever ${entry?.controller.name ?? `the controller of ${finalizer}`} keeps for it`;
    return { object: refOfItem(item), what: someOf(leftBehind(entry, item.object)) || whatever };
  });
  const volumes = ofKind(items, 'persistentvolumeclaims').map((item) => ({
    object: refOfItem(item),
    what: 'its volume, unless the reclaim policy is Retain',
  }));
  return [...external, ...volumes];
}

function holdWarnings(holds: Hold[], steps: Step[]): string[] {
  const going = new Set(steps.map(({ item }) => item));
  const left = holds.filter(({ item }) => !going.has(item));
  const idle = holds.filter(({ controller }) => !['Running', 'Unknown'].includes(controller.state));
  const kept = steps.flatMap(({ item }) => {
    const keeper = keeperOf(item);
    return keeper ? { item, keeper } : [];
  });
  return [
    ...uniqueBy(idle, ({ finalizer, controller }) => finalizer + controller.evidence).map(
      ({ item, finalizer, controller }) => `${describe(item)} may hang on ${finalizer}. ${controller.evidence}`,
    ),
    ...uniqueBy(left, ({ finalizer }) => finalizer).map(
      ({ item, finalizer }) => `${describe(item)} has finalizer ${finalizer}, and goes only with the namespace.`,
    ),
    ...uniqueBy(kept, ({ keeper }) => keeper).map(
      ({ item, keeper }) => `${keeper} manages ${describe(item)}, and may make it again. Remove it there first.`,
    ),
  ];
}

async function argoWarnings(
  outside: Outside,
  namespace: RawNamespace,
  { argocd }: DeletionConfig,
  going: string[],
): Promise<string[]> {
  const { server } = outside.evidence.context.api;
  const { name } = namespace.metadata;
  const secrets = await Promise.all(argocd.namespaces.map((home) => outside.list(ClusterSecrets, home)));
  return secrets
    .flat()
    .filter((secret) => secret.namespaces.includes(name) && meansThisCluster(secret, server))
    .filter((secret) => !willBePruned(secret, ...going))
    .map(
      (secret) =>
        `Argo CD's Secret ${keyOf(secret)} lists it, and Tenure will not prune that list, so Argo CD's next full sync may fail. Take the name out, or see ${PRUNE_ANNOTATION}.`,
    );
}

/**
 * Works out how to delete a live namespace, and why not to. It only reads. `addresses` is `temporal.addresses`,
 * and `going` names every namespace that is torn down, this one included.
 */
export async function planTeardown(
  evidence: Evidence,
  namespace: RawNamespace,
  config: DeletionConfig,
  addresses: Record<string, string>,
  going: string[],
): Promise<TeardownPlan> {
  const { name } = namespace.metadata;
  const catalogue = new Catalogue(config.finalizers);
  const outside = new Outside(evidence);
  const inventory = await takeInventory(evidence, catalogue, name);
  const { items, unchecked } = inventory;
  const [holds, breaks, argo] = await Promise.all([
    holdsOn(evidence, catalogue, items),
    breakage({ name, items, outside, catalogue, addresses }),
    argoWarnings(outside, namespace, config, going),
  ]);
  const steps = orderDeletions(items, relate(items, holds));
  const { unavailable } = await evidence.discovery();
  const dead = `No namespace finishes deleting while the APIService of ${someOf(unavailable)} does not answer.`;
  return {
    steps,
    items,
    data: dataOf(items, holds),
    refusals: refusals(namespace, inventory, steps, config),
    breaks,
    warnings: [...holdWarnings(holds, steps), ...argo, ...(unavailable.length > 0 ? [dead] : [])],
    unchecked: uniqueBy([...unchecked, ...outside.unchecked], ({ what }) => what),
    managed: steps.some(({ item }) => keeperOf(item) !== undefined),
  };
}

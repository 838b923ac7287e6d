// With `--keep-namespace`, a teardown may be a hook: a Job in the namespace, for which Argo CD or Helm is waiting.
import { managingTool } from '@tenure/events';
import { kubectl, next, objectId } from '@tenure/findings';
import { describeItem, finalizersOf, isDeleting, refOf, type Item } from '../../read/item';
import type { Deployer, NamespaceFacts } from '../facts';
import { HELM_RELEASE, isHelmRecord, keepMarkOf } from '../marks';
import type { Risk, Step } from '../types';
import { podSpecOf } from '../workloads';
import { isVital, Needs } from './needs';
import { Relations } from './relations';

const HOOK_MARKS = { 'argocd.argoproj.io/hook': 'PreDelete', 'helm.sh/hook': 'pre-delete' };
const AWAITS_HOOK = 'pre-delete-finalizer.argocd.argoproj.io';

const isDeleteHook = ({ object }: Item): boolean =>
  Object.entries(HOOK_MARKS).some(([key, value]) =>
    object.metadata.annotations?.[key]?.split(',').some((each) => each.trim() === value),
  );

/** The Helm release or the GitOps object whose marks an object has. */
function sourceOf({ object }: Item): string | undefined {
  const release = object.metadata.annotations?.[HELM_RELEASE];
  const { tool, name = '' } = managingTool(object) ?? {};
  if (tool === 'Argo CD') return `Argo CD's Application ${name}`;
  if (release !== undefined) return `Helm release ${release}`;
  return tool === 'Flux' ? `Flux (${name})` : undefined;
}

/** What is being deleted, and runs these hooks. Helm marks its record of a release before it starts a hook. */
function endingSources(items: Item[], hooks: Item[]): Set<string> {
  if (hooks.length === 0) return new Set();
  const releases = items
    .filter(isHelmRecord)
    .flatMap(({ object: { metadata } }) =>
      metadata.labels?.status === 'uninstalling' ? `Helm release ${metadata.labels.name ?? ''}` : [],
    );
  return new Set([...releases, ...hooks.flatMap((each) => sourceOf(each) ?? [])]);
}

/** The objects in the namespace whose own deletion is waiting for this teardown. Waiting for one would never end. */
function waitingForUs(relations: Relations, running: Item[]): Set<Item> {
  const { items, deployers } = relations.facts;
  const mayDeployHere = ({ deployed, otherCluster }: Deployer): boolean =>
    !otherCluster && (deployed?.some(({ namespace }) => namespace === relations.name) ?? true);
  return new Set(
    [
      ...running.flatMap((item) => [...relations.takers(item)]),
      ...items.filter((item) => finalizersOf(item).includes(AWAITS_HOOK)),
      ...deployers.flatMap((each) => (running.length > 0 && mayDeployHere(each) ? each.item : [])),
    ].filter(isDeleting),
  );
}

/** What no step may delete, each with words that continue "It cannot be deleted first, because …". */
function keptFor(relations: Relations, running: Item[], waiting: Set<Item>): Map<Item, string> {
  const { items, deployers } = relations.facts;
  const needs = new Needs(relations);
  const kept = new Map<Item, string>();
  const keep = (item: Item, why: string): void => {
    for (const each of [item, ...relations.takers(item)]) if (!kept.has(each)) kept.set(each, why);
  };
  for (const item of running) keep(item, `${describeItem(item)} runs this teardown`);
  for (const item of waiting) {
    const why = `${describeItem(item)} is waiting for this teardown, and needs it`;
    keep(item, why);
    for (const need of needs.of(item)) if (isVital(need) && need.basis !== 'mention') keep(need.item, why);
    for (const other of items) if (relations.waitsFor(other).includes(item)) keep(other, why);
  }
  for (const { item, prunes, otherCluster, deployed = [] } of deployers)
    if (prunes && !otherCluster && deployed.some(({ kind, name }) => kind === 'Namespace' && name === relations.name))
      keep(item, `deleting ${describeItem(item)} would delete the namespace`);
  for (const item of waiting) kept.delete(item);
  return kept;
}

/** The objects that would outlast the release or Application that runs the hooks, each with a sentence that says why. */
function outlasting(items: Item[], hooks: Item[], ending: Set<string>): Map<Item, string> {
  if (hooks.length === 0) return new Map();
  // Helm may keep its records outside the cluster. A release that is alone in the namespace is then the one that ends.
  const isShared = new Set(items.flatMap((each) => sourceOf(each) ?? [])).size > 1;
  const whyOf = (item: Item): string | undefined => {
    const [source, mark] = [sourceOf(item), keepMarkOf(item.object)];
    if (source && ending.size > 0 && !ending.has(source))
      return `This object belongs to ${source}, which is not the one that runs this hook.`;
    if (source && ending.size === 0 && isShared)
      return `This object belongs to ${source}, and Tenure cannot tell whether that is the one that runs this hook.`;
    return mark && `This object is annotated "${mark}", so it is meant to stay.`;
  };
  return new Map(
    items.flatMap((item) => {
      const why = whyOf(item);
      return why ? [[item, why]] : [];
    }),
  );
}

/** The facts without whatever is running the teardown, or waiting for it. */
export function asHook(facts: NamespaceFacts): NamespaceFacts {
  const relations = new Relations(facts);
  const { items, caller } = facts;
  const hooks = items.filter(isDeleteHook);
  const running = items.filter(
    (item) =>
      hooks.includes(item) ||
      (podSpecOf(item) && hooks.some((each) => relations.ancestors(item).has(each))) ||
      item.object.metadata.uid === caller?.pod,
  );
  const waiting = waitingForUs(relations, running);
  const ending = endingSources(items, hooks);
  const isEnding = (item: Item): boolean => ending.has(sourceOf(item) ?? '');
  const isOurs = (item: Item | undefined): boolean =>
    item !== undefined && (waiting.has(item) || running.includes(item));
  // The tool deletes the rest of its release next, also what lies outside the namespace.
  const uninstalled = facts.helmObjects.filter(({ release }) => ending.has(`Helm release ${release}`));
  const settled = new Set([...waiting, ...uninstalled.map(({ item }) => item)].map((item) => objectId(refOf(item))));
  return {
    ...facts,
    items: items.filter((item) => !waiting.has(item)),
    holds: facts.holds.filter(({ item }) => !isOurs(item)),
    deployers: facts.deployers.filter(({ item }) => !waiting.has(item)),
    continuations: facts.continuations.filter(({ of }) => !isOurs(of)),
    faults: facts.faults.filter(({ cause, certain }) => certain || !settled.has(objectId(cause.object))),
    helmObjects: facts.helmObjects.filter((each) => !uninstalled.includes(each)),
    referrers: facts.referrers.filter(
      ({ referrer: { kind }, object: { name, namespace } }) =>
        !settled.has(objectId({ apiVersion: kind.apiVersion, kind: kind.kind, namespace, name })),
    ),
    hook: {
      kept: keptFor(relations, running, waiting),
      released: new Set(items.filter(isEnding)),
      foreign: outlasting(items, hooks, ending),
    },
  };
}

/** A hook belongs to one release or Application, but its steps cover the whole namespace. */
export function foreignBreaks({ hook }: NamespaceFacts, steps: Step[]): Risk[] {
  return steps.flatMap(({ item }) => {
    const why = hook?.foreign.get(item);
    if (!why) return [];
    return {
      object: refOf(item),
      message: `${why} The teardown would delete it.`,
      steps: [
        next.reads(
          'Use the hook only where everything in the namespace is to go with one release or Application. Look at the object.',
          kubectl('describe', item.type, item.object.metadata),
        ),
      ],
    };
  });
}

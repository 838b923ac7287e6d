// Reads all that is known of why one finalizer stays on one object. `pending-cause.ts` puts it into words.
import { isBug } from '@tenure/errors';
import { Namespaces } from '@tenure/events';
import { objectId, uniqueBy } from '@tenure/findings';
import type { KubeObject } from '@tenure/kube';
import type { CatalogueEntry } from '../catalogue/schema';
import { refusedRight, rolesFor, unusualRights, type MissingRight } from '../controllers/roles';
import { findController } from '../controllers/search';
import { controllerLog, type ControllerLog } from '../logs/controller-log';
import { itemNamed } from '../read/contents';
import { wholeObject } from '../read/deleting';
import type { Evidence } from '../read/evidence';
import { isNamespace, isPod, type Item } from '../read/item';
import { deadWebhooks } from './admission';
import type { Explained } from './cause';
import { dependentsOf, missingNeeds } from './dependents';
import { pausesOn, type Pause } from './pauses';
import { failingConditions, failingFields, recentWarnings } from './quotes';
import { lostReferences, type Lost } from './references';
import { relativesOf, type Relatives } from './relatives';
import { successorIn, successorOf, type Successor } from './renamed';
import { mayWork, type HeldObject } from './ways-out';
import { allWebhooks, intercepts, type Labels } from './webhooks';

/** The API server's words when it refuses to create something in this Terminating namespace. */
const refusesCreation = (words: string, namespace: string): boolean =>
  /namespace \\?"?([a-z0-9-]+)\\?"? (?:because it )?is being terminated/.exec(words)?.[1] === namespace ||
  words.includes('NamespaceTerminating');

/** One finalizer on one object, and what is known of why it stays. */
export interface Pending extends HeldObject, Relatives {
  finalizer: string;
  pauses: Pause[];
  /** What the object's conditions, error fields and Events say. */
  quotes: string[];
  /** Whether those were read. */
  quoted: boolean;
  log: ControllerLog;
  /** What it refers to, and is gone or going. */
  lost: Lost[];
  /** Webhooks that are down, and would be called for the removal. */
  outages: Explained[];
  /** The other webhooks that are called for the removal, if nothing else explains the wait. */
  webhooks: string[];
  /** A right that the controller lacks. It is `certain` if the controller cannot finish without it. */
  right: (MissingRight & { certain: boolean }) | undefined;
  successor: Successor | undefined;
  /** The controller runs, but would have to create something in a namespace that is being deleted. */
  cannotFinish: boolean;
  /** The controller's place is the object's own namespace, which is being deleted, so it cannot be installed again. */
  cannotReturn: boolean;
  /** Whether a namespace is being deleted, so that nothing can be created in it. */
  isTerminating: (namespace: string | undefined) => boolean;
}

/** The labels that a webhook's namespace selector sees. They are not in the cache. */
async function namespaceLabels(evidence: Evidence, item: Item, home: KubeObject | undefined): Promise<Labels> {
  const { namespace: name, labels } = item.object.metadata;
  if (name === undefined) return isNamespace(item) ? labels : undefined;
  if (name === home?.metadata.name) return home.metadata.labels;
  const [namespace] = (await itemNamed(evidence, Namespaces, { name })) ?? [];
  return namespace?.object.metadata.labels ?? { 'kubernetes.io/metadata.name': name };
}

const webhooksOn = ({ context }: Evidence, item: Item, labels: Labels): string[] =>
  allWebhooks(context)
    .filter(({ webhook }) => intercepts(webhook, 'UPDATE', item, labels))
    .map(
      ({ kind, webhook }) => `${kind.kind.startsWith('Mutating') ? 'mutating' : 'validating'} webhook ${webhook.name}`,
    );

/** What the catalogue says that the controller needs comes first, and then what the object refers to. */
async function lostBy(
  evidence: Evidence,
  { item, whole, entry, controller, paused }: HeldObject,
  errors: string[],
): Promise<Lost[]> {
  if (!whole) return [];
  const works = mayWork(controller.state) && !paused;
  const needs = works && entry ? await missingNeeds(evidence, whole, entry) : [];
  const others =
    entry?.controller.runs === 'control-plane'
      ? []
      : await lostReferences(evidence, { ...item, object: whole }, works ? errors : []);
  const needed = needs.map((object): Lost => ({ object, field: undefined, state: 'gone', needed: true }));
  return uniqueBy([...needed, ...others], ({ object }) => objectId(object));
}

/** A read that fails only leaves the roles unnamed. */
async function missingRight(
  evidence: Evidence,
  { item: { type, object }, controller }: HeldObject,
  errors: string[],
  isExplained: boolean,
): Promise<Pending['right']> {
  const { namespace } = object.metadata;
  const { state, suspect, workload = suspect } = controller;
  if (!workload) return undefined;
  try {
    if (state === 'Forbidden')
      return { ...(await rolesFor(evidence, workload, type, namespace)), right: '', namespace, certain: true };
    const refused = await refusedRight(evidence, workload, errors);
    if (refused) return { ...refused, certain: true };
    const isSilent = mayWork(state) && !isExplained && evidence.context.policy.readsSensitive;
    const unusual = isSilent ? await unusualRights(evidence, workload, type, namespace) : undefined;
    return unusual && { ...unusual, certain: false };
  } catch (error) {
    if (isBug(error)) throw error;
    return undefined;
  }
}

/** `home` is the object's namespace, if that has been read already. */
export async function readPending(
  evidence: Evidence,
  { item, finalizer, entry }: { item: Item; finalizer: string; entry: CatalogueEntry | undefined },
  home: KubeObject | undefined,
): Promise<Pending> {
  const { context } = evidence;
  const whole = await wholeObject(evidence, item);
  const labels = await namespaceLabels(evidence, item, home);
  const [controller, outages, warnings, pauses] = await Promise.all([
    findController(evidence, { type: item.type, object: whole ?? item.object }, finalizer, entry),
    deadWebhooks(evidence, 'UPDATE', [item], labels),
    recentWarnings(evidence, item.object),
    whole ? pausesOn(evidence, { type: item.type, object: whole }, entry) : [],
  ]);
  // A Pod's or a namespace's status is not that of the finalizer's controller.
  const reports =
    whole && !isPod(item.type) && !isNamespace(item) ? [...failingConditions(whole), ...failingFields(whole)] : [];
  const quotes = [...reports, ...warnings];
  const log = await controllerLog(evidence, item, finalizer, controller, quotes);
  const errors = [...quotes, ...log.errors];
  const held = { item, whole, entry, controller, paused: pauses.length > 0 };

  // While the controller does no work on the object, nothing that it would wait for is the cause.
  const works = mayWork(controller.state) && !held.paused;
  const [catalogued, relatives, lost] = await Promise.all([
    works ? dependentsOf(evidence, item, whole, finalizer, entry) : [],
    relativesOf(evidence, held, finalizer, [...errors, ...log.remarks]),
    lostBy(evidence, held, errors),
  ]);
  const dependents = [...catalogued, ...relatives.dependents];
  const isBlocked = [dependents, outages, lost.filter(({ needed }) => needed), log.errors, log.remarks].some(
    ({ length }) => length > 0,
  );
  const isExplained = isBlocked || quotes.length > 0 || log.shows === 'error';
  const mayBeRenamed =
    works && !isBlocked && context.policy.readsSensitive && entry?.controller.runs !== 'control-plane';

  const isTerminating = (name: string | undefined): boolean => {
    const namespace = context.get(Namespaces, { name: name ?? '' });
    return namespace.state === 'found' && namespace.value.deletedAt !== undefined;
  };
  const { namespace = '' } = item.object.metadata;
  const terminating = isTerminating(namespace);
  return {
    ...{ ...held, ...relatives, finalizer, pauses, quotes, log, dependents, lost, outages, isTerminating },
    quoted: context.policy.readsSensitive,
    webhooks: works && !isExplained ? webhooksOn(evidence, item, labels) : [],
    right: await missingRight(evidence, held, errors, isExplained),
    successor:
      successorIn(errors, finalizer) ??
      (mayBeRenamed && controller.state === 'Running' ? await successorOf(evidence, item, finalizer) : undefined),
    cannotFinish: terminating && errors.some((each) => refusesCreation(each, namespace)),
    cannotReturn:
      terminating && (entry?.controller.runs === 'beside' || !!entry?.controller.namespaces.includes(namespace)),
  };
}

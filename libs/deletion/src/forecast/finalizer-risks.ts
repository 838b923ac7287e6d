import { Tenants, type Namespace } from '@tenure/events';
import { describeRef, kubectl, refTo } from '@tenure/findings';
import { qualifiedPlural } from '@tenure/kube';
import { command, sentences, someOf } from '@tenure/text';
import { isGrantedTo } from '../controllers/grants';
import { gatherFacts } from '../controllers/gather';
import { terminating, terminatingMs, wholeNamespace } from '../read/contents';
import { isPod, type Item } from '../read/item';
import type { Evidence } from '../read/evidence';
import type { Catalogue } from '../catalogue/catalogue';
import { hangsWithout } from '../catalogue/named-objects';
import { readConditions } from '../causes/conditions';
import { thirdPartyFinalizers } from './inventory';
import { isLeft } from './order';
import { holdsOn, type Hold } from './relations';
import { controllerInside } from './controller-inside';
import type { Risk } from './risk';

/** A Secret is never read whole, and neither is an object in which the catalogue has nothing to look up. */
async function asCatalogueNeeds(evidence: Evidence, catalogue: Catalogue, item: Item): Promise<Item> {
  const entries = thirdPartyFinalizers(catalogue, item).flatMap((each) => catalogue.entryFor(item.type, each) ?? []);
  if (
    qualifiedPlural(item.type) === 'secrets' ||
    !entries.some((each) => each.needs.length > 0 || each.controller.oneFor)
  )
    return item;
  const whole = await evidence.get(item.type, item.object.metadata);
  return whole.state === 'found' ? { type: item.type, object: whole.value } : item;
}

/** Whether all of the controller's rights on the kind come from RoleBindings of this namespace. */
async function hasRightsOnlyInside(evidence: Evidence, { item, finalizer, entry, controller }: Hold): Promise<boolean> {
  const { workload } = controller;
  if (!workload) return false;
  const query = { type: item.type, namespace: item.object.metadata.namespace, finalizer, entry };
  const { grants } = await gatherFacts(evidence, {
    ...query,
    manager: undefined,
    variety: undefined,
    wroteAt: undefined,
  });
  const own = grants.filter((grant) => grant.reach !== 'read' && isGrantedTo(grant, workload));
  return own.length > 0 && own.every(({ clusterWide }) => !clusterWide);
}

/** What this finalizer has held for `stuckAfter` elsewhere: objects of the same kind, and namespaces by their conditions. */
async function alreadyHeld(evidence: Evidence, { item, finalizer }: Hold, stuckAfter: number): Promise<string[]> {
  const { context } = evidence;
  const listed = await evidence.collect('deleting elsewhere', item.type, { metadataOnly: true }, ({ metadata }) => {
    const { name, namespace, uid, finalizers, deletionTimestamp } = metadata;
    return deletionTimestamp ? [{ name, namespace, uid, finalizers, since: Date.parse(deletionTimestamp) }] : [];
  });
  const objects = ('objects' in listed ? listed.objects : []).filter(
    ({ uid, finalizers, since }) =>
      uid !== item.object.metadata.uid && finalizers?.includes(finalizer) && context.now() - since >= stuckAfter,
  );
  const overdue = terminating(context).filter(
    (each) =>
      terminatingMs(each, context.now()) >= stuckAfter && !objects.some(({ namespace }) => namespace === each.name),
  );
  const namespaces = await Promise.all(overdue.map(({ name }) => wholeNamespace(evidence, stuckAfter, name)));
  return [
    ...objects.map((each) => describeRef(refTo(item.type, each))),
    ...namespaces.flatMap((each) =>
      each && readConditions(each.status?.conditions ?? []).finalizers.has(finalizer)
        ? `Namespace ${each.metadata.name}`
        : [],
    ),
  ];
}

function capsuleWords(evidence: Evidence, namespace: Namespace, { type }: Item): string | false {
  if (namespace.tenantOwners.length === 0)
    return evidence.context.list(Tenants).length > 0 && 'The namespace is in no Tenant, so Capsule will not strip it.';
  return isPod(type)
    ? 'Capsule strips no finalizer from a Pod.'
    : 'Capsule will strip it once the Pods have gone, and what its controller has not cleaned up by then is left behind.';
}

/** Every third party's finalizer in a live namespace. It is a warning where there is a sign that it would not be removed. */
export async function finalizerRisks(
  evidence: Evidence,
  catalogue: Catalogue,
  namespace: Namespace,
  items: Item[],
  stuckAfter: number,
): Promise<Risk[]> {
  const { name } = namespace;
  const guessInside = controllerInside(items);
  const inOrder = `This shows how teardown would delete it first, while the namespace is live: ${command('tenure', 'teardown', name, '--dry-run')}`;

  const judge = async (hold: Hold): Promise<Risk> => {
    const { item, finalizer, entry, controller } = hold;
    const { workload, state } = controller;
    const { metadata } = item.object;
    const idle = state !== 'Running' && state !== 'Unknown';
    const inside = workload ? workload.namespace === name : state !== 'Gone' && entry?.controller.runs === 'beside';
    // Of several copies of one operator the search names only the first, so a namesake inside still counts.
    const likely = inside ? undefined : guessInside(item, finalizer);
    const guess = (!workload || workload.name === likely?.object.metadata.name) && likely;
    const needed = hangsWithout(entry, item.object).filter((each) => each.namespace === name);
    const held = await alreadyHeld(evidence, hold, stuckAfter);
    const signs = sentences(
      guess &&
        `A guess, from names alone: its finalizer ${finalizer} seems to be removed by ${describeRef(refTo(guess.type, guess.object.metadata))}. Pods go first, so deleting ${name} would then hang.`,
      idle && `Deleting ${name} may hang, because a finalizer's controller is not working.`,
      inside && `Deleting ${name} may hang, because a finalizer's controller runs inside it, and Pods go first.`,
      !inside &&
        (await hasRightsOnlyInside(evidence, hold)) &&
        `Deleting ${name} may hang, because a finalizer's controller has its rights from a RoleBinding inside it.`,
      needed.length > 0 &&
        `Its controller needs ${someOf(needed.map((each) => `${each.resource}/${each.name}`))}, which would go at the same time.`,
      held.length > 0 && `Finalizer ${finalizer} already holds ${someOf(held, 5)}.`,
    );
    const byHand = `Delete it first, while its controller runs, as tenure teardown does. That also removes whatever the controller keeps for it, data included: ${kubectl('delete', item.type, metadata)}`;
    const leftToNamespace = `Teardown leaves this kind to the namespace's own deletion, so see to it first if its controller will not outlast that. Look at it: ${kubectl('describe', item.type, metadata)}`;
    return {
      object: refTo(item.type, metadata),
      severity: signs ? 'warning' : 'info',
      message: sentences(
        signs,
        `It has finalizer ${finalizer}.`,
        controller.evidence,
        capsuleWords(evidence, namespace, item),
      ),
      remedy: sentences(
        idle && 'Get its controller working.',
        isLeft(item) ? leftToNamespace : guess || inside ? byHand : inOrder,
      ),
    };
  };
  const withFinalizers = items.filter((item) => thirdPartyFinalizers(catalogue, item).length > 0);
  const read = await Promise.all(withFinalizers.map((item) => asCatalogueNeeds(evidence, catalogue, item)));
  return Promise.all((await holdsOn(evidence, catalogue, read)).map(judge));
}

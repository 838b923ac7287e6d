// What is broken already, and would hold this deletion too.
import type { V1ValidatingAdmissionPolicy } from '@kubernetes/client-node';
import { lookUp } from '@tenure/errors';
import { ApiServices, Definitions, Namespaces, ValidatingWebhooks, type Webhook } from '@tenure/events';
import { describeRef, fact, next, refTo, uniqueBy } from '@tenure/findings';
import type { KubeObject, Raw } from '@tenure/kube';
import { command, someOf } from '@tenure/text';
import { CLAIM_PROTECTION } from '../../catalogue/catalogue';
import { conversionCauses, deadWebhooks, POLICIES } from '../../causes/admission';
import { apiServiceCauses } from '../../causes/api-services';
import { capsuleRefusal } from '../../causes/capsule';
import { cause, type Explained } from '../../causes/cause';
import { parseFailure } from '../../causes/conditions';
import { HeldObjects } from '../../causes/held-objects';
import { namespaceWebhooks, suspectCause } from '../../causes/namespace-webhooks';
import { mayWork } from '../../causes/ways-out';
import { allWebhooks, intercepts, WEBHOOK_KINDS, webhookSource } from '../../causes/webhooks';
import { findController } from '../../controllers/search';
import { terminating, terminatingMs, wholeNamespace, type RawNamespace } from '../../read/contents';
import type { Evidence } from '../../read/evidence';
import type { EveryKind } from '../../read/every-kind';
import { finalizersOf, isPod, refOf, type Item } from '../../read/item';
import type { NamespaceFacts } from '../facts';
import type { Gatherer } from './gatherer';

/** Each of these is followed down to its controller, which takes further reads. */
const MOST_OVERDUE = 50;

async function deadApis({ evidence }: Gatherer, { unavailable }: EveryKind): Promise<Explained[]> {
  if (!evidence.context.gap(ApiServices)) return apiServiceCauses(evidence, unavailable);
  return unavailable.map((apiVersion) => {
    const name = apiVersion.split('/').reverse().join('.');
    return cause('ApiServiceUnavailable', refTo(ApiServices, { name }), {
      title: `APIService ${name} is unavailable, so no namespace can finish deleting`,
      steps: [next.reads('Ask a cluster administrator to run this.', command('tenure', 'doctor'))],
    });
  });
}

async function overdueObjects(
  gatherer: Gatherer,
  live: RawNamespace,
  items: Item[],
  stuckAfter: number,
): Promise<Explained[]> {
  const { evidence, catalogue } = gatherer;
  const held = new HeldObjects(evidence, catalogue, live);
  const overdue = items.filter(
    ({ object }) => evidence.context.now() - Date.parse(object.metadata.deletionTimestamp ?? '') >= stuckAfter,
  );
  // A protected claim goes once the deletion has removed its Pods, so only a Pod that does not go is a fault.
  const causes = (item: Item): Promise<Explained>[] =>
    isPod(item.type)
      ? [held.podCause(item)]
      : finalizersOf(item)
          .filter((each) => each !== CLAIM_PROTECTION)
          .map((each) => held.finalizerCause(item, each));
  return Promise.all(overdue.slice(0, MOST_OVERDUE).flatMap(causes));
}

/** The namespace's own finalizers whose controller does no work. They hold it only after everything in it has gone. */
async function idleFinalizers(gatherer: Gatherer, itself: Item): Promise<Explained[]> {
  const causes = gatherer.holdsOn(itself).map(async ({ finalizer, entry }) => {
    const { state, evidence } = await findController(gatherer.evidence, itself, finalizer, entry);
    if (mayWork(state)) return [];
    return cause('FinalizerPending', refOf(itself), {
      title: `Namespace ${gatherer.name} has a finalizer whose controller is not working`,
      evidence: [fact('finalizer', `The finalizer is ${finalizer}.`), fact('controller', evidence)],
      steps: [
        next.repairs('Get the controller working.'),
        next.leaves(
          'If the controller will not come back, delete the namespace with kubectl. This command then shows how to remove the finalizer.',
          command('tenure', 'explain', gatherer.name),
        ),
      ],
    });
  });
  return (await Promise.all(causes)).flat();
}

export async function gatherFaults(
  gatherer: Gatherer,
  live: RawNamespace,
  inventory: EveryKind,
  stuckAfter: number,
): Promise<NamespaceFacts['faults']> {
  const { evidence } = gatherer;
  const { items } = inventory;
  const { labels } = live.metadata;
  const itself: Item = { type: Namespaces, object: live };
  const withFinalizers = [itself, ...items].filter((item) => finalizersOf(item).length > 0);
  const conversions = inventory.failures
    .map(({ error }) => parseFailure(error.message))
    .filter((each) => each.type === 'conversion');
  if (conversions.length > 0) await gatherer.cached(Definitions);

  // Only the API server can evaluate a webhook's matchConditions, so it may never be called.
  const conditional = new Set(
    allWebhooks(evidence.context).flatMap(({ webhook }) => (webhook.conditional ? webhookSource(webhook.name) : [])),
  );
  const broken = [
    ...(await deadWebhooks(evidence, 'UPDATE', [itself], labels, 'finalize')),
    ...(await deadApis(gatherer, inventory)),
    ...(await deadWebhooks(evidence, 'DELETE', [itself, ...items], labels)),
    ...(await deadWebhooks(evidence, 'UPDATE', withFinalizers, labels)),
    ...(await Promise.all(conversions.map((each) => conversionCauses(evidence, each, inventory)))).flat(),
  ];
  const possible = [
    ...(await overdueObjects(gatherer, live, items, stuckAfter)),
    ...(await idleFinalizers(gatherer, itself)),
    ...[(await capsuleRefusal(evidence, live)) ?? []].flat(),
  ];
  return uniqueBy(
    [
      ...broken.map((each) => ({ cause: each, certain: !conditional.has(each.source ?? '') })),
      ...possible.map((each) => ({ cause: each, certain: false })),
    ],
    ({ cause: { object, message } }) => `${describeRef(object)} ${message}`,
  );
}

/** Reading cannot tell whether a webhook answers. One behind which another deletion already hangs is a suspect. */
export async function gatherSuspects(
  evidence: Evidence,
  live: RawNamespace,
  stuckAfter: number,
): Promise<NamespaceFacts['suspects']> {
  const { context } = evidence;
  const needed = namespaceWebhooks(context, live).filter(({ covers }) => covers.includes('finalize'));
  if (needed.length === 0) return [];
  const overdue = terminating(context).filter((each) => terminatingMs(each, context.now()) >= stuckAfter);
  const silent = (
    await Promise.all(overdue.map(({ name }) => lookUp(wholeNamespace(evidence, stuckAfter, name))))
  ).flatMap((each) =>
    each.state === 'found' && each.value && !each.value.status?.conditions?.length ? each.value : [],
  );
  const suspects = needed.map(async (each) => {
    const behind = silent
      .filter((other) => namespaceWebhooks(context, other).some(({ webhook }) => webhook === each.webhook))
      .map(({ metadata }) => metadata.name);
    const hasHeldOthers = behind.length > 0;
    if (!hasHeldOthers && (each.webhook.service || !each.webhook.failsClosed)) return [];
    const symptom = hasHeldOthers
      ? `Deleting namespace ${live.metadata.name} may hang, because the same webhook covers namespace ${someOf(behind)}, stuck in Terminating with no status conditions.`
      : `Nothing shows that webhook ${each.webhook.name} is down.`;
    return [{ cause: await suspectCause(evidence, each, live, symptom), hasHeldOthers }];
  });
  return (await Promise.all(suspects)).flat();
}

/** A policy chooses its requests as a webhook does. Its bindings and exclusions only narrow that, and are not read. */
export function asWebhooks(object: KubeObject): Webhook[] {
  const { metadata, spec } = object as Raw<V1ValidatingAdmissionPolicy>;
  const { resourceRules: rules, namespaceSelector, objectSelector } = spec?.matchConstraints ?? {};
  const webhooks = [{ name: metadata.name, clientConfig: {}, rules, namespaceSelector, objectSelector }];
  const configuration = { metadata, webhooks };
  return ValidatingWebhooks.project(configuration).webhooks;
}

/** The objects whose deletion a webhook or policy may refuse. That is all of them, if those cannot be listed. */
export async function gatherAdmitted({ evidence }: Gatherer, live: RawNamespace, items: Item[]): Promise<Item[]> {
  const { context } = evidence;
  const policies = await evidence.collect('policies', POLICIES, {}, asWebhooks);
  const isUnread = 'error' in policies && !policies.error.is('KindMissing');
  if (isUnread || WEBHOOK_KINDS.some((kind) => context.gap(kind))) return items;
  const all = [
    ...allWebhooks(context).map(({ webhook }) => webhook),
    ...('objects' in policies ? policies.objects : []),
  ];
  const onDelete = all.filter(({ rules }) =>
    rules.some(({ operations }) => operations.includes('DELETE') || operations.includes('*')),
  );
  return items.filter((item) => onDelete.some((each) => intercepts(each, 'DELETE', item, live.metadata.labels)));
}

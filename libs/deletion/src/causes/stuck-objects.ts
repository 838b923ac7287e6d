import type { Check, Context } from '@tenure/controller';
import { known } from '@tenure/errors';
import { Namespaces, TEMPORAL_FINALIZER } from '@tenure/events';
import { detail, next, objectId, refTo, uniqueBy, type Cause, type Finding, type Report } from '@tenure/findings';
import { groupOf, qualifiedPlural, type ObjectId, type Resource } from '@tenure/kube';
import pLimit from 'p-limit';
import { describeItem, finalizersOf, type Item } from '../read/item';
import { deletingObjects } from '../read/deleting';
import { Evidence } from '../read/evidence';
import { Catalogue } from '../catalogue/catalogue';
import { finding, type DeletionConfig } from '../settings';
import { tenure } from './release-steps';
import { HeldObjects } from './held-objects';
import { graceEndOf, notStuck } from './pods';

/** A diagnosis holds lists of the whole cluster while it runs, so only so many run side by side. */
const AT_ONCE = 16;

async function stuckFinding(held: HeldObjects, item: Item): Promise<Finding> {
  const { metadata } = item.object;
  const causes = await held.causesOf(item);
  const graceEndsAt = graceEndOf(causes);
  return finding('DeletionStuck', refTo(item.type, metadata), {
    severity: graceEndsAt ? 'info' : undefined,
    title: `${describeItem(item)} ${graceEndsAt ? 'is being deleted' : 'will not finish deleting'}`,
    state: 'deleting',
    began: metadata.deletionTimestamp,
    evidence: [
      graceEndsAt
        ? notStuck(graceEndsAt)
        : detail('since', `The object has been deleting since ${metadata.deletionTimestamp ?? ''}.`),
    ],
    steps: causes[0]?.steps ?? [
      next.reads(
        'Nothing holds the object any more. Wait for its deletion to finish.',
        tenure('explain', item, '--wait'),
      ),
    ],
    causes,
  });
}

/** Namespaces and what is in a deleted one have findings of their own. So has what only the finalizer service is to remove. */
function isReportedElsewhere(context: Context, item: Item): boolean {
  const { type, object } = item;
  const { namespace: name } = object.metadata;
  if (name === undefined) return qualifiedPlural(type) === Namespaces.plural;
  const namespace = context.get(Namespaces, { name });
  if (namespace.state === 'absent' || (namespace.state === 'found' && namespace.value.deletedAt)) return true;
  return groupOf(type.apiVersion) === 'temporal.io' && finalizersOf(item).every((each) => each === TEMPORAL_FINALIZER);
}

const objectsBelow = ({ causes = [] }: Cause): string[] =>
  causes.flatMap((each) => [objectId(each.object), ...objectsBelow(each)]);

/** Drops each finding whose object is among the causes of another, such as the Pod below a claim. */
export function withoutRepeats(findings: Finding[]): Finding[] {
  const said = new Set<string>();
  const longestFirst = findings
    .map((each) => ({ each, below: objectsBelow(each) }))
    .sort((a, b) => b.below.length - a.below.length);
  return longestFirst.flatMap(({ each, below }) => {
    if (said.has(objectId(each.object))) return [];
    for (const object of below) said.add(object);
    return each;
  });
}

/** The `most` objects that have been deleting longest, of those past `stuckAfter`. `omitted` counts the others. */
export async function findStuckObjects(
  evidence: Evidence,
  config: DeletionConfig,
  most = Infinity,
): Promise<Report & { omitted: number }> {
  const { context } = evidence;
  const { items, unchecked } = await deletingObjects(evidence, context.focus.namespace);
  const since = ({ object }: Item): number => Date.parse(object.metadata.deletionTimestamp ?? '');
  const stuck = items
    .filter((item) => context.now() - since(item) >= config.stuckAfter && !isReportedElsewhere(context, item))
    .sort((a, b) => since(a) - since(b));
  const held = new HeldObjects(evidence, new Catalogue(config.finalizers));
  const slots = pLimit(AT_ONCE);
  const findings = withoutRepeats(
    await Promise.all(stuck.slice(0, most).map((item) => slots(stuckFinding, held, item))),
  );
  return {
    findings,
    unchecked: uniqueBy([...unchecked, ...evidence.unchecked], ({ what }) => what),
    omitted: Math.max(0, stuck.length - most),
  };
}

/** Whatever has been deleting for `stuckAfter`, in a live namespace or at cluster scope. */
export const stuckObjects =
  (config: DeletionConfig): Check =>
  (context) =>
    findStuckObjects(new Evidence(context), config);

/** What holds one object, however recently it was deleted. One that is live or gone has no finding. */
export const stuckObject =
  (config: DeletionConfig, type: Resource, id: ObjectId): Check =>
  async (context) => {
    const evidence = new Evidence(context);
    const object = known(await evidence.get(type, id));
    if (!object?.metadata.deletionTimestamp) return {};
    const held = new HeldObjects(evidence, new Catalogue(config.finalizers));
    return { findings: [await stuckFinding(held, { type, object })], unchecked: evidence.unchecked };
  };

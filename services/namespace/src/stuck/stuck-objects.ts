import { Inject, Injectable } from '@nestjs/common';
import { CONFIG } from '@tenure/config';
import type { Check, Context, Reconciler, Verdict } from '@tenure/controller';
import { known } from '@tenure/errors';
import { Namespaces, type Identity } from '@tenure/events';
import { objectId, refTo, uniqueBy, type Cause, type Finding } from '@tenure/findings';
import { groupOf, qualifiedPlural, type ObjectId, type Resource } from '@tenure/kube';
import * as z from 'zod';
import type { Item } from '../evidence/contents';
import { deletingObjects } from '../evidence/deleting';
import { Evidence } from '../evidence/evidence';
import { Catalogue } from '../finalizers/catalogue';
import { finding, type Config } from '../manifest';
import { tenure } from './finalizer-remedy';
import { finalizersOf } from './finalizers';
import { HeldObjects } from './held-objects';

const TEMPORAL_FINALIZER = 'deletion.finalizers.temporal.io';

async function stuckFinding(held: HeldObjects, item: Item): Promise<Finding> {
  const { metadata } = item.object;
  const causes = await held.causesOf(item);
  return finding('DeletionStuck', refTo(item.type, metadata), {
    message: `It has been deleting since ${metadata.deletionTimestamp ?? ''}.`,
    remedy: causes[0]?.remedy ?? `Nothing holds it any more. Wait for it: ${tenure('explain', item, '--wait')}`,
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

async function findStuck(
  evidence: Evidence,
  config: Config,
  most = Infinity,
): Promise<Required<Pick<Verdict, 'findings' | 'unchecked'>>> {
  const { context } = evidence;
  const { items, unchecked } = await deletingObjects(evidence, context.survey?.namespace);
  const since = ({ object }: Item): number => Date.parse(object.metadata.deletionTimestamp ?? '');
  const stuck = items
    .filter((item) => context.now() - since(item) >= config.stuckAfter && !isReportedElsewhere(context, item))
    .sort((a, b) => since(a) - since(b));
  const held = new HeldObjects(evidence, new Catalogue(config.finalizers));
  const findings = withoutRepeats(await Promise.all(stuck.slice(0, most).map((item) => stuckFinding(held, item))));
  const over = {
    what: 'some objects that will not delete',
    why: `the service reports the oldest ${most}; tenure doctor shows all`,
  };
  return {
    findings,
    // A service's rights to list are optional, so what it may not list is no fault.
    unchecked: context.survey
      ? uniqueBy([...unchecked, ...evidence.unchecked], ({ what }) => what)
      : stuck.length > most
        ? [over]
        : [],
  };
}

/** Whatever has been deleting for `stuckAfter`, in a live namespace or at cluster scope. */
export const stuckObjects =
  (config: Config): Check =>
  (context) =>
    findStuck(new Evidence(context), config);

/** What holds one object, however recently it was deleted. One that is live or gone has no finding. */
export const stuckObject =
  (config: Config, type: Resource, id: ObjectId): Check =>
  async (context) => {
    const evidence = new Evidence(context);
    const object = known(await evidence.get(type, id));
    if (!object?.metadata.deletionTimestamp) return {};
    const held = new HeldObjects(evidence, new Catalogue(config.finalizers));
    return { findings: [await stuckFinding(held, { type, object })], unchecked: evidence.unchecked };
  };

/** The scan is of the whole cluster, so its findings are stored with the one namespace that always exists. */
const KEY = 'default';
const SCAN_MS = { least: 5000, most: 5 * 60_000 };
/** All of them are stored in one message. */
const MOST_STORED = 50;

/** Looks for stuck objects of every kind that the service may list. No event tells of them, so it does so on a timer. */
@Injectable()
export class StuckObjects implements Reconciler {
  readonly name = 'stuck-objects';
  readonly kind = Namespaces;
  readonly triggers = [];
  /** When this replica last scanned. Its start counts as a scan, so that a restart costs the API server no lists. */
  private scannedAt = performance.now();

  constructor(@Inject(CONFIG) private readonly config: Config) {}

  isHealthy({ name }: Identity): boolean {
    return name !== KEY;
  }

  async inspect({ name }: ObjectId, context: Context): Promise<Verdict> {
    if (name !== KEY || context.survey) return {};
    const intervalMs = Math.min(Math.max(2.5 * this.config.stuckAfter, SCAN_MS.least), SCAN_MS.most);
    const leftMs = this.scannedAt + intervalMs - performance.now();
    // A verdict without findings would close those that are open, so with any open it scans at once.
    if (leftMs > 0 && !context.recall(z.object({ open: z.literal(true) }))) return { requeueAfterMs: leftMs };
    const verdict = await findStuck(new Evidence(context, intervalMs / 2), this.config, MOST_STORED);
    this.scannedAt = performance.now();
    return { ...verdict, memory: verdict.findings.length > 0 ? { open: true } : undefined, requeueAfterMs: intervalMs };
  }
}

import { classify, isBug, TenureError } from '@tenure/errors';
import { describeRef, type ControllerState } from '@tenure/findings';
import { groupOf, keyOf, qualifiedPlural } from '@tenure/kube';
import { someOf } from '@tenure/text';
import type { Item } from '../read/item';
import type { Evidence } from '../read/evidence';
import type { CatalogueEntry } from '../catalogue/schema';
import { lastServedAt, statusWrittenAt } from '../catalogue/managers';
import { judgeAbsence, leaseHeldOutside, namespacesToSearch } from './absence';
import { candidatesOf, type Candidate } from './candidates';
import { Clues } from './clues';
import type { SearchFacts, Query, Workload } from './facts';
import { identityOf, mayWrite, reachesOf } from './grants';
import { gatherFacts, readLeases, readRelease } from './gather';
import { cluesOn, marksOn } from './object-clues';
import { isAccountBound } from './read-grants';
import { readIdleWorkloads, readOtherPods } from './workloads';

const MOST_RELEASES = 10;

export interface FoundController {
  state: ControllerState;
  workload?: Workload;
  /** Every workload that may be it, or a part of it, such as a shard or a standby. `workload` is one of them. */
  candidates?: Workload[];
  /** For one that is Unknown, a running workload that could be it. */
  suspect?: Workload;
  /** For one that is Unknown: nothing shows it running. No workload could be it, and no Lease or user points to it. */
  isUnseen?: boolean | undefined;
  /** The state and its evidence, in whole sentences. */
  evidence: string;
  /** For one that is Gone, a time by which it had ended, if a Lease tells one. */
  endedBy?: number;
}

const unknown = (why: string, suspect?: Workload): FoundController => ({
  state: 'Unknown',
  ...(suspect?.state === 'Running' && { suspect }),
  evidence: `The state of the controller is unknown: ${why}.`,
});

/** The `default` account may not be what a workload logs in with, unless a role of that account names the kind. */
const mayHaveOtherCredential = ({ grants }: SearchFacts, workload: Workload): boolean =>
  workload.account === 'default' && reachesOf(grants, workload).length === 0;

/** RBAC is not the only authorizer, so the API server is asked before a right is called missing. */
async function isForbidden(evidence: Evidence, facts: SearchFacts, workload: Workload): Promise<boolean> {
  if (mayWrite(facts.grants, workload)) return false;
  // A workload whose `default` account nobody has bound has its credential from somewhere else, if it has one.
  if (mayHaveOtherCredential(facts, workload) && !(await isAccountBound(evidence, workload))) return false;
  const { context, maxAgeMs } = evidence;
  const { type, namespace } = facts;
  const right = { group: groupOf(type.apiVersion), resource: type.plural, namespace };
  const identity = identityOf(workload);
  const review = () =>
    Promise.all(['update', 'patch'].map((verb) => context.api.accessReview({ ...right, verb }, identity)));
  const reviews = await context.lists
    .once(`review ${identity.user} ${JSON.stringify(right)}`, maxAgeMs, review)
    .catch((error: unknown) => {
      const { errorClass, reason } = classify(error);
      throw new TenureError(
        errorClass,
        reason,
        `the rights of ${describeRef(workload)} could not be reviewed (${reason})`,
      );
    });
  return reviews.every(({ allowed }) => !allowed);
}

async function judge(
  evidence: Evidence,
  facts: SearchFacts,
  { workload, why, firm }: Candidate,
): Promise<FoundController> {
  const { namespace, account } = workload;
  if (workload.state === 'Idle')
    return unknown(`it may be ${describeRef(workload)}, which has no Pod just now but can start one`);
  const forbidden = workload.state !== 'ScaledToZero' && (await isForbidden(evidence, facts, workload));
  if (forbidden && !firm) return unknown(`${describeRef(workload)} fits by name, but has no rights on the kind`);
  if (forbidden && mayHaveOtherCredential(facts, workload))
    return unknown(
      `${describeRef(workload)} has no rights on the kind through ServiceAccount ${namespace}/default, but may have another credential`,
    );
  const state = forbidden ? 'Forbidden' : workload.state;
  const words = {
    Running: 'is running',
    NotReady: 'has no ready Pod',
    ScaledToZero: 'is scaled to zero',
    Forbidden: `cannot remove the finalizer: ServiceAccount ${namespace}/${account} may neither update nor patch ${qualifiedPlural(facts.type)}`,
  };
  return {
    state,
    workload,
    evidence: `The controller, ${describeRef(workload)}, ${words[state]}. It was identified because ${why}.`,
  };
}

/** Managed clusters hide the control plane's workloads, so only its Lease can tell. */
async function controlPlane(evidence: Evidence, name: string): Promise<FoundController> {
  const leases = await readLeases(evidence, 'kube-system');
  const lease = leases.find((each) => each.name === 'kube-controller-manager');
  if (lease && !lease.lapsed)
    return { state: 'Running', evidence: `The controller is ${name}, and the control plane is running.` };
  return unknown(
    `it is ${name}, and Lease kube-system/kube-controller-manager ${lease ? 'has lapsed' : 'is not there'}`,
  );
}

/** Adds the last facts that can prevent Gone, which only a search with no other candidate needs. */
async function searchIdle(evidence: Evidence, facts: SearchFacts, clues: Clues): Promise<Candidate[]> {
  const { definition, workloads, type } = facts;
  if (definition?.release && clues.namesController(definition.release))
    facts.definition = { ...definition, release: await readRelease(evidence, definition.release) };
  const { release } = facts;
  // Each preview has a release of its own, and each takes two lists.
  if (
    release &&
    (clues.namesItsRelease(release) || (await evidence.isAmongFirst(MOST_RELEASES, 'releases', keyOf(release))))
  )
    facts.release = await readRelease(evidence, release);
  const { idle, unsearched } = await readIdleWorkloads(evidence, type, namespacesToSearch(facts, clues));
  facts.workloads = [...workloads, ...idle.map(({ workload }) => workload)];
  facts.unsearched = unsearched;
  const runnable = idle.filter(({ startsPods }) => startsPods).map(({ workload }) => workload);
  return candidatesOf({ ...facts, workloads: runnable }, clues);
}

async function search(evidence: Evidence, query: Query): Promise<FoundController> {
  if (query.entry?.controller.runs === 'control-plane') return controlPlane(evidence, query.entry.controller.name);
  const facts = await gatherFacts(evidence, query);
  const clues = new Clues(facts);
  let candidates = candidatesOf(facts, clues);
  if (candidates.length === 0) {
    // Pods are by far the longest list, so they are read only when no other workload will do.
    const pods = await readOtherPods(evidence, facts.workloads);
    facts.workloads = facts.workloads.concat(pods);
    candidates = candidatesOf({ ...facts, workloads: pods }, clues);
  }
  if (candidates.length === 0) candidates = await searchIdle(evidence, facts, clues);
  return {
    ...(await judgeAll(evidence, facts, clues, candidates)),
    candidates: candidates.map(({ workload }) => workload),
  };
}

async function judgeAll(
  evidence: Evidence,
  facts: SearchFacts,
  clues: Clues,
  candidates: Candidate[],
): Promise<FoundController> {
  const [first, ...others] = await Promise.all(candidates.map((each) => judge(evidence, facts, each)));
  if (!first) {
    const { words, suspect, isUnseen, ...absence } = judgeAbsence(facts, clues);
    return absence.state === 'Gone'
      ? { ...absence, evidence: `The controller is gone: ${words}.` }
      : { ...unknown(words, suspect), isUnseen };
  }
  if (others.some(({ state }) => state !== first.state))
    return unknown(
      `it could be ${someOf(
        candidates.map(({ workload }) => describeRef(workload)),
        4,
      )}, and their states differ`,
      [first, ...others].find(({ state }) => state === 'Running')?.workload,
    );
  const lease = first.workload && first.state !== 'Running' && leaseHeldOutside(facts, clues, []);
  return lease && lease.holder !== '' && clues.isItsLease(lease)
    ? unknown(`the controller's workload is not running, but something else renews Lease ${keyOf(lease)}`)
    : first;
}

/** Finds the controller that removes a finalizer, and its state. A read that fails gives Unknown, and is never thrown. */
export async function findController(
  evidence: Evidence,
  { type, object }: Item,
  finalizer: string,
  entry: CatalogueEntry | undefined,
): Promise<FoundController> {
  const { apiVersion, kind, plural, namespaced } = type;
  const query: Query = {
    type: { apiVersion, kind, plural, namespaced },
    namespace: object.metadata.namespace,
    finalizer,
    entry,
    ...cluesOn(type, object, finalizer, entry),
    ...(await marksOn(evidence, { type, object })),
    wroteAt: statusWrittenAt(object),
  };
  return controllerOf(evidence, query, lastServedAt(object, finalizer));
}

/** The same, for an object that may have gone. `servedAt` is when a controller last wrote to it. */
export async function controllerOf(evidence: Evidence, query: Query, servedAt: number): Promise<FoundController> {
  const oneFor = query.entry?.controller.oneFor;
  if (oneFor && !query.variety)
    return unknown(`which workload is the controller depends on ${oneFor}, which is not set or was not read`);
  // A search that has only just ended may rest on older lists, so only callers who accept that age share it.
  const key = `controller ${evidence.maxAgeMs} ${JSON.stringify({ ...query, entry: undefined })}`;
  const { endedBy, ...found } = await evidence.context.lists.once(key, evidence.maxAgeMs, () =>
    search(evidence, query).catch((thrown: unknown) => {
      const error = classify(thrown);
      if (isBug(error)) throw error;
      return unknown(error.message);
    }),
  );
  return endedBy !== undefined && servedAt > endedBy
    ? unknown(
        'its Lease has lapsed, but something has added the finalizer or written the status since, so it may run outside the cluster',
      )
    : found;
}

// Decides between Gone and Unknown when no workload is taken for the controller. People force a finalizer on Gone, so it
// needs a trace of where the controller ran, and no sign that it runs anywhere else.
import { describeRef } from '@tenure/findings';
import { keyOf, qualifiedPlural } from '@tenure/kube';
import { holds, isInReach, wordsOf, type Clues } from './clues';
import type { SearchFacts, Grant, Lease, Workload } from './facts';
import { isGrantedTo, mayWrite, reachesOf } from './grants';

interface Trace {
  namespace: string;
  /** A clause that says what shows that the controller ran there, and has ended. */
  words: string;
  /** A time at which it was still running, and after which it ended. */
  lastSeenAt?: number;
}

/** The name of a Deployment's or StatefulSet's Pod, as a Lease's holder has it. */
const POD_NAME = /-([a-z0-9]{5}|\d)(_|$)/;
/** A controller may write for this long after it last renewed its Lease. */
const LAST_WRITE_MS = 15_000;
const CONTROLLER_NAME = /operator|controller|manager|provider/;

/** The grants that a controller of this finalizer could be using. A wildcard could be anyone's. */
const namedGrants = ({ grants }: SearchFacts, clues: Clues): Grant[] =>
  grants.filter(
    ({ reach, subject }) =>
      (reach === 'status' || reach === 'write') && (clues.ownsKind || clues.resemble(subject.name, subject.namespace)),
  );

const isAccount = ({ subject }: Grant): boolean => subject.kind === 'ServiceAccount';

function leaseTraces(facts: SearchFacts, clues: Clues): Trace[] {
  const accounts = namedGrants(facts, clues).filter(isAccount);
  const besideAccount = ({ namespace, name, holder }: Lease): boolean =>
    accounts.some(
      ({ subject }) =>
        subject.namespace === namespace && (holder.startsWith(subject.name) || clues.resemble(name, holder)),
    );
  return facts.leases
    .filter((lease) => lease.lapsed && POD_NAME.test(lease.holder) && (clues.isItsLease(lease) || besideAccount(lease)))
    .filter((lease) => !facts.workloads.some((workload) => holds(workload, lease)))
    .map((lease) => ({
      namespace: lease.namespace,
      words: `Lease ${keyOf(lease)} has lapsed, and the Pod that held it is gone`,
      lastSeenAt: lease.renewedAt,
    }));
}

function bindingTraces(facts: SearchFacts, clues: Clues): Trace[] {
  // Where each variety has a controller of its own, a binding may have been that of any of them.
  if (facts.entry?.controller.oneFor && !clues.ownsKind) return [];
  return namedGrants(facts, clues)
    .filter((grant) => isAccount(grant) && !facts.accounts.has(keyOf(grant.subject)))
    .filter(({ reach, clusterWide, subject }) => (reach === 'status' && clusterWide) || clues.resemble(subject.name))
    .map(({ subject }) => ({
      namespace: subject.namespace ?? '',
      words: `a binding still gives ${qualifiedPlural(facts.type)} to ServiceAccount ${keyOf(subject)}, which is gone`,
    }));
}

function releaseTraces({ definition, entry }: SearchFacts, { ownsKind }: Clues): Trace[] {
  const release = definition?.release;
  // The marks stay when a cloud takes over the controller.
  if (entry?.controller.runs === 'anywhere') return [];
  // A chart of CRDs alone says nothing of where the controller is.
  if (!release || !ownsKind || /crd/.test(release.name) || release.mayBeInstalled) return [];
  const { tool, name, namespace } = release;
  return [
    { namespace, words: `the CRD came with ${tool} ${name} in namespace ${namespace}, which has no such workload` },
  ];
}

/** A project's usual namespace may never have existed here, so it counts only with a sign of removal. */
function catalogueTraces(
  { entry, namespace, namespaces, definition, manager }: SearchFacts,
  { ownsKind }: Clues,
): Trace[] {
  if (!entry || entry.controller.runs === 'anywhere') return [];
  const { runs, name, namespaces: usual, workloads } = entry.controller;
  // A controller that is run from its source, outside the cluster, has a field manager such as `main`.
  const wasInstalled = wordsOf(manager).some((word) => wordsOf(...workloads).includes(word));
  return (runs === 'beside' ? [namespace ?? ''] : usual).flatMap((home) => {
    if (namespaces.get(home) === 'terminating')
      return { namespace: home, words: `${name} runs in namespace ${home}, which is being deleted, and went with it` };
    if (!definition?.deleting || !ownsKind || !wasInstalled || namespaces.has(home)) return [];
    return { namespace: home, words: `${name} runs in namespace ${home}, which is gone, and the CRD is being deleted` };
  });
}

/** A Lease that is still renewed, by something that is none of the workloads. */
export function leaseHeldOutside(facts: SearchFacts, clues: Clues, homes: string[]): Lease | undefined {
  const { leases, workloads, entry, namespace } = facts;
  const inHome = (lease: Lease): boolean => homes.includes(lease.namespace) && lease.namespace !== 'kube-system';
  return leases
    .filter((lease) => !lease.lapsed && (entry?.controller.runs !== 'beside' || lease.namespace === namespace))
    .filter((lease) => clues.isItsLease(lease) || clues.resemble(lease.name) || inHome(lease))
    .find((lease) => !workloads.some((workload) => holds(workload, lease)));
}

function otherCandidate(facts: SearchFacts, clues: Clues, homes: string[]): Workload | undefined {
  const { workloads, grants, leases } = facts;
  const named = namedGrants(facts, clues);
  return workloads.find((workload) => {
    const { name, account } = workload;
    if (!isInReach(facts, workload)) return false;
    if (clues.mayRunItsImage(workload) && mayWrite(grants, workload)) return true;
    if (named.some((grant) => isGrantedTo(grant, workload)) || clues.addedFinalizer(workload)) return true;
    const mayBeIts = (lease: Lease): boolean =>
      clues.isItsLease(lease) || (clues.resemble(lease.name) && mayWrite(grants, workload));
    if (leases.some((lease) => holds(workload, lease) && mayBeIts(lease))) return true;
    const near = homes.includes(workload.namespace) && workload.namespace !== 'kube-system';
    const formerName = named.some(
      ({ subject }) => subject.name !== 'default' && [name, account].includes(subject.name),
    );
    const fits = near || formerName || clues.resemble(name, account);
    return fits && (reachesOf(grants, workload).length > 0 || CONTROLLER_NAME.test(name));
  });
}

/**
 * A controller that usually runs beside its objects may serve them from elsewhere, through a RoleBinding that went with
 * their namespace. A label of the object then names it, as `strimzi.io/cluster` does.
 */
function servingFromElsewhere({ entry, workloads, labelValues = [] }: SearchFacts): Workload | undefined {
  const patterns = entry?.controller.workloads ?? [];
  const isNamed = ({ name }: Workload): boolean =>
    patterns.some(
      (pattern) =>
        pattern.replace(/^\*/, '') === name || labelValues.some((value) => pattern.replace('*', value) === name),
    );
  return entry?.controller.runs === 'beside' ? workloads.find(isNamed) : undefined;
}

/** The first reason to think that the controller may still be running. */
function doubt(facts: SearchFacts, clues: Clues, traces: Trace[]): string | undefined {
  const { accounts, entry, namespace, wroteAt } = facts;
  const beside = entry?.controller.runs === 'beside';
  const named = namedGrants(facts, clues).filter(({ subject }) => !beside || subject.namespace === namespace);
  const homes = [...traces, ...named.map(({ subject }) => subject)].flatMap((each) => each.namespace ?? []);

  const lease = leaseHeldOutside(facts, clues, homes);
  if (lease) return `Lease ${keyOf(lease)} was renewed lately, so it may run outside the cluster`;
  const other = otherCandidate(facts, clues, homes) ?? servingFromElsewhere(facts);
  if (other) return `${describeRef(other)} could be it`;
  const person = named.find((grant) => !isAccount(grant));
  if (person)
    return `${person.subject.kind} ${person.subject.name} has rights on the kind, so it may run outside the cluster`;
  const ended = traces.filter(({ lastSeenAt }) => lastSeenAt !== undefined);
  const usable = named.find(
    ({ subject }) => accounts.has(keyOf(subject)) && !ended.some((trace) => trace.namespace === subject.namespace),
  );
  if (usable)
    return `ServiceAccount ${keyOf(usable.subject)} has rights on the kind and no workload, so it was removed or runs outside the cluster`;
  if (wroteAt && !beside && !ended.some(({ lastSeenAt = 0 }) => lastSeenAt + LAST_WRITE_MS >= Date.parse(wroteAt)))
    return 'something wrote the status after the deletion began, and nothing shows that it has ended since';
  return undefined;
}

interface Absence {
  state: 'Gone' | 'Unknown';
  words: string;
  /** A time by which it had ended, if a Lease tells one. */
  endedBy?: number;
}

export function judgeAbsence(facts: SearchFacts, clues: Clues): Absence {
  const traces = [leaseTraces, bindingTraces, releaseTraces, catalogueTraces].flatMap((find) => find(facts, clues));
  const [trace] = traces;
  const reason = doubt(facts, clues, traces);
  if (trace && !reason) {
    const ends = traces.flatMap(({ lastSeenAt }) => (lastSeenAt === undefined ? [] : lastSeenAt + LAST_WRITE_MS));
    const words = `${trace.words}. Nothing else that was found could be it`;
    return { state: 'Gone', words, ...(ends.length > 0 && { endedBy: Math.max(...ends) }) };
  }
  const nothing = 'nothing shows where it ran, so it may be hosted or run outside the cluster';
  return {
    state: 'Unknown',
    words: `RBAC, workloads, Leases and the CRD lead to no workload that is surely it, and ${reason ?? nothing}`,
  };
}

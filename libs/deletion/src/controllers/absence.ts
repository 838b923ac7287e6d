// Decides between Gone and Unknown when no workload is taken for the controller. People force a finalizer on Gone, so it
// needs a trace of where the controller ran, and no sign that it runs anywhere else.
import { describeRef } from '@tenure/findings';
import { keyOf } from '@tenure/kube';
import { CONTROLLER_NAME, holds, isGeneric, isInReach, type Clues } from './clues';
import type { SearchFacts, Grant, Lease, Workload } from './facts';
import { isAccount, isGrantedTo, mayWrite, namedGrants, reachesOf } from './grants';
import { tracesOf, type Trace } from './traces';

/** A controller may write for this long after it last renewed its Lease. */
const LAST_WRITE_MS = 15_000;

/** A Lease that is still renewed, by something that is none of the workloads. */
export function leaseHeldOutside(facts: SearchFacts, clues: Clues, homes: string[]): Lease | undefined {
  const { leases, workloads, entry, namespace } = facts;
  const inHome = (lease: Lease): boolean => homes.includes(lease.namespace) && lease.namespace !== 'kube-system';
  return leases
    .filter((lease) => !lease.lapsed && (entry?.controller.runs !== 'beside' || lease.namespace === namespace))
    .filter((lease) => clues.isItsLease(lease) || clues.resemble(lease.name, lease.holder) || inHome(lease))
    .find((lease) => !workloads.some((workload) => holds(workload, lease)));
}

function otherCandidate(facts: SearchFacts, clues: Clues, homes: string[]): Workload | undefined {
  const { workloads, grants, leases } = facts;
  const named = namedGrants(facts, clues);
  return workloads.find((workload) => {
    const { name, account } = workload;
    if (!isInReach(facts, workload)) return false;
    // The RoleBinding of a controller that watches one namespace from another goes when that namespace is deleted.
    const mayServe = mayWrite(grants, workload) || workload.watches?.includes(facts.namespace ?? '');
    if (mayServe && clues.mayRunItsImage(workload)) return true;
    if (!clues.ownsKind && clues.servesItsDomain(workload)) return true;
    if (named.some((grant) => isGrantedTo(grant, workload)) || clues.addedFinalizer(workload)) return true;
    const mayBeIts = (lease: Lease): boolean =>
      clues.isItsLease(lease) ||
      (clues.resemble(lease.name) && mayWrite(grants, workload)) ||
      (!lease.lapsed && clues.hasOnlyItsWords(name));
    if (leases.some((lease) => holds(workload, lease) && mayBeIts(lease))) return true;
    const hasRights = reachesOf(grants, workload).length > 0;
    if (!hasRights && !CONTROLLER_NAME.test(name)) return false;
    const near = homes.includes(workload.namespace) && workload.namespace !== 'kube-system';
    // Every scaffolded operator has a name such as `controller-manager`, so one with a role only for other kinds is not it.
    const isNamesake = (former: string): boolean =>
      [name, account].includes(former) && (hasRights || !isGeneric(former) || !clues.servesOnlyOthers(workload));
    const formerName = named.some(({ subject }) => subject.name !== 'default' && isNamesake(subject.name));
    return near || formerName || clues.resemble(name, account);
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

const accountsThatMayWrite = ({ grants, accounts }: SearchFacts): Grant[] =>
  grants.filter((grant) => isAccount(grant) && grant.reach !== 'read' && accounts.has(keyOf(grant.subject)));

/**
 * The namespaces in which to search every custom kind for an idle workload. That takes many lists, so the search goes
 * beyond the accounts whose role names the kind only if a trace could lead to Gone.
 */
export function namespacesToSearch(facts: SearchFacts, clues: Clues): string[] {
  const [named, traces] = [namedGrants(facts, clues), tracesOf(facts, clues)];
  // Kubernetes' own controllers have wide rights and no workload.
  const isUnused = (grant: Grant): boolean =>
    grant.subject.namespace !== 'kube-system' && !facts.workloads.some((workload) => isGrantedTo(grant, workload));
  const accounts = accountsThatMayWrite(facts).filter(
    (grant) => named.includes(grant) || (traces.length > 0 && (isUnused(grant) || clues.resemble(grant.subject.name))),
  );
  const namespaces = [...accounts.map(({ subject }) => subject), ...traces].flatMap(({ namespace }) => namespace ?? []);
  return [...new Set(namespaces)].filter((name) => facts.namespaces.has(name));
}

/**
 * The grants that the controller could be using from outside the cluster. A wildcard role, such as `cluster-admin`,
 * counts only for a subject that is named like the project. A controller that runs beside its objects has its
 * ServiceAccount there.
 */
function grantsItMayUse(facts: SearchFacts, clues: Clues): Grant[] {
  const { entry, grants, namespace, workloads } = facts;
  const isNamedLikeIt = (subject: Grant['subject']): boolean =>
    clues.resembleProject(subject.name) ||
    clues.namesController(subject) ||
    (clues.resemble(subject.name) && CONTROLLER_NAME.test(subject.name));
  const isItsWildcard = (grant: Grant): boolean =>
    grant.reach === 'broad' &&
    isNamedLikeIt(grant.subject) &&
    !workloads.some((workload) => isGrantedTo(grant, workload));
  return [...namedGrants(facts, clues), ...grants.filter(isItsWildcard)].filter(
    (grant) => entry?.controller.runs !== 'beside' || !isAccount(grant) || grant.subject.namespace === namespace,
  );
}

interface Leads {
  traces: Trace[];
  named: Grant[];
  /** The namespaces in which the controller may have run. */
  homes: string[];
  /** A workload that could be the controller. */
  other: Workload | undefined;
}

function leadsIn(facts: SearchFacts, clues: Clues): Leads {
  const [traces, named] = [tracesOf(facts, clues), grantsItMayUse(facts, clues)];
  const homes = [...traces, ...named.map(({ subject }) => subject)].flatMap((each) => each.namespace ?? []);
  return { traces, named, homes, other: otherCandidate(facts, clues, homes) ?? servingFromElsewhere(facts) };
}

/** A kind's own operator may use a finalizer that tells nothing of it, such as that of the framework it is built on. */
function kindsOwnController({ definition, entry, grants, workloads }: SearchFacts): Workload | undefined {
  const onStatus =
    definition && !entry?.controller.workloads.length ? grants.filter(({ reach }) => reach === 'status') : [];
  return onStatus.length > 0
    ? workloads.find((workload) => onStatus.some((grant) => isGrantedTo(grant, workload)))
    : undefined;
}

/** The first reason to think that the controller may still be running. */
function doubt(facts: SearchFacts, clues: Clues, { traces, named, homes, other }: Leads): string | undefined {
  const { accounts, entry, wroteAt } = facts;
  const beside = entry?.controller.runs === 'beside';
  const lease = leaseHeldOutside(facts, clues, homes);
  if (lease?.holder === '')
    return `Lease ${keyOf(lease)} was released only a moment ago, so the controller may be restarting`;
  if (lease) return `Lease ${keyOf(lease)} was renewed recently, so the controller may run outside the cluster`;
  if (other) return `${describeRef(other)} could be the controller`;
  const person = named.find((grant) => !isAccount(grant));
  if (person)
    return `${person.subject.kind} ${person.subject.name} has rights on this kind, so the controller may run outside the cluster`;
  const ended = traces.filter(({ lastSeenAt }) => lastSeenAt !== undefined);
  const hasEnded = ({ subject }: Grant): boolean =>
    ended.some(
      (trace) =>
        trace.namespace === subject.namespace && (clues.namesController(subject) || trace.workload === subject.name),
    );
  const usable = named.find((grant) => accounts.has(keyOf(grant.subject)) && !hasEnded(grant));
  if (usable)
    return `ServiceAccount ${keyOf(usable.subject)} has rights on this kind, but no workload uses it. The controller was removed, or runs outside the cluster`;
  const unseen = accountsThatMayWrite(facts).find(({ subject }) => facts.unsearched?.includes(subject.namespace ?? ''));
  if (unseen)
    return `ServiceAccount ${keyOf(unseen.subject)} may write objects of this kind, and some kinds of workload could not be listed in its namespace`;
  if (wroteAt && !beside && !ended.some(({ lastSeenAt = 0 }) => lastSeenAt + LAST_WRITE_MS >= Date.parse(wroteAt)))
    return 'something wrote the status after the deletion began, and nothing shows that the writer has stopped since';
  return undefined;
}

interface Absence {
  state: 'Gone' | 'Unknown';
  words: string;
  /** A time by which it had ended, if a Lease tells one. */
  endedBy?: number;
  suspect?: Workload | undefined;
  isUnseen?: boolean;
}

export function judgeAbsence(facts: SearchFacts, clues: Clues): Absence {
  const leads = leadsIn(facts, clues);
  const { traces } = leads;
  const [trace] = traces;
  const reason = doubt(facts, clues, leads);
  if (trace && !reason) {
    const ends = traces.flatMap(({ lastSeenAt }) => (lastSeenAt === undefined ? [] : lastSeenAt + LAST_WRITE_MS));
    const words = `${trace.words}. No other workload could be the controller`;
    return { state: 'Gone', words, ...(ends.length > 0 && { endedBy: Math.max(...ends) }) };
  }
  const { release } = facts;
  const uninstalled =
    release?.mayBeInstalled === false && facts.namespaces.get(release.namespace) !== 'terminating'
      ? `. The object came with Helm release ${keyOf(release)}, which is no longer installed, and the controller may have gone with that`
      : '';
  const suspect = leads.other ?? kindsOwnController(facts);
  const why = reason ?? (suspect && `${describeRef(suspect)}, which runs this kind, could be the controller`);
  const words = why
    ? `no workload was found that is certainly this finalizer's controller, and ${why}`
    : 'no trace of it was found. It may run outside the cluster';
  const isUnseen =
    !suspect && !facts.wroteAt && leads.named.every(isAccount) && !leaseHeldOutside(facts, clues, leads.homes);
  return { state: 'Unknown', words: words + uninstalled, suspect, isUnseen };
}

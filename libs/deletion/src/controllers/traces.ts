// What shows that a controller ran in this cluster, and has ended. A trace must be of the controller itself: a pipeline, a
// preview and a sister controller also leave bindings, Leases and marks behind.
import { keyOf, qualifiedPlural } from '@tenure/kube';
import { holds, wordsOf, type Clues } from './clues';
import type { Lease, SearchFacts } from './facts';
import { isAccount, namedGrants } from './grants';

export interface Trace {
  namespace: string;
  /** A clause that says what shows that the controller ran there, and has ended. */
  words: string;
  /** A time at which it was still running, and after which it ended. */
  lastSeenAt?: number;
  /** The name of its workload, if a Lease tells it. */
  workload?: string | undefined;
}

/** Kubernetes generates the end of a Pod's name from these characters. A holder may add any suffix to that name. */
const GENERATED_POD = /^(.+?)-[bcdfghjklmnpqrstvwxz24-9]{5,15}([_-]|$)/;
const STATEFUL_POD = /^([^_]+)-\d+(_|$)/;

/** The workload whose Pod last held a Lease. A laptop's name can also end in a number, so that form must fit the clues. */
function workloadIn({ holder }: Lease, clues: Clues): string | undefined {
  const stateful = STATEFUL_POD.exec(holder)?.[1];
  return GENERATED_POD.exec(holder.split('_')[0] ?? '')?.[1] ?? (clues.resemble(stateful) ? stateful : undefined);
}

/** The ServiceAccounts, existing or not, that have a role which names the kind, and are named as its controller. */
const ownAccounts = (facts: SearchFacts, clues: Clues) =>
  namedGrants(facts, clues)
    .filter(isAccount)
    .map(({ subject }) => subject)
    .filter((subject) => clues.namesController(subject));

function leaseTraces(facts: SearchFacts, clues: Clues): Trace[] {
  const isCatalogued = (facts.entry?.controller.leases.length ?? 0) > 0;
  const homes = ownAccounts(facts, clues).map(({ namespace }) => namespace);
  const isOwn = (lease: Lease, workload: string | undefined): boolean => {
    const { namespace, name } = lease;
    if (clues.isItsLease(lease) && (isCatalogued || clues.hasOnlyItsWords(workload ?? namespace))) return true;
    if (workload !== undefined) return clues.namesController({ name: workload, namespace });
    return homes.includes(namespace) && clues.resemble(name);
  };
  return facts.leases
    .filter((lease) => lease.lapsed && !facts.workloads.some((workload) => holds(workload, lease)))
    .flatMap((lease) => {
      const [workload, wasReleased] = [workloadIn(lease, clues), lease.holder === ''];
      if ((workload === undefined && !wasReleased) || !isOwn(lease, workload)) return [];
      const ending = wasReleased
        ? 'was released, and nothing has taken it since'
        : 'has lapsed, and the Pod that held it is gone';
      return {
        namespace: lease.namespace,
        words: `Lease ${keyOf(lease)} ${ending}`,
        lastSeenAt: lease.renewedAt,
        workload,
      };
    });
}

const bindingTraces = (facts: SearchFacts, clues: Clues): Trace[] =>
  ownAccounts(facts, clues)
    .filter((account) => !facts.accounts.has(keyOf(account)))
    .map((account) => ({
      namespace: account.namespace ?? '',
      words: `its ServiceAccount ${keyOf(account)} no longer exists, though a binding still gives that account rights on ${qualifiedPlural(facts.type)}`,
    }));

function releaseTraces({ definition, namespaces }: SearchFacts, clues: Clues): Trace[] {
  if (!definition?.release || !clues.ownsKind) return [];
  const { tool, name, namespace, mayBeInstalled } = definition.release;
  // OLM also marks a CRD that a package only requires, and a chart may hold nothing but CRDs.
  const isOwn = tool === 'OLM package' ? clues.hasOnlyItsWords(name) : clues.namesController({ name, namespace });
  // Helm can keep its records in a database, so it takes more than their absence to show that a release was removed.
  const wasRemoved = tool === 'OLM package' || definition.deleting || namespaces.get(namespace) !== 'live';
  if (!isOwn || !wasRemoved || mayBeInstalled) return [];
  return [
    { namespace, words: `the CRD came with ${tool} ${name} in namespace ${namespace}, which has no such workload` },
  ];
}

/** `helm uninstall` deletes a chart's controller and its objects together, and leaves those that have a finalizer. */
function ownReleaseTraces({ release, namespaces }: SearchFacts, clues: Clues): Trace[] {
  if (release?.mayBeInstalled !== false || !clues.namesItsRelease(release)) return [];
  const { namespace } = release;
  const words = `the object came with Helm release ${keyOf(release)}, which is named like its controller and is no longer installed`;
  return release.deleting || namespaces.get(namespace) !== 'live' ? [{ namespace, words }] : [];
}

/** A project's usual namespace may never have existed here, so it counts only with a sign of removal. */
function catalogueTraces(
  { entry, namespace, namespaces, definition, manager }: SearchFacts,
  { ownsKind }: Clues,
): Trace[] {
  if (!entry) return [];
  const { runs, name, namespaces: usual, workloads } = entry.controller;
  // A controller that is run from its source, outside the cluster, has a field manager such as `main`.
  const wasInstalled = wordsOf(manager).some((word) => wordsOf(...workloads).includes(word));
  return (runs === 'beside' ? [namespace ?? ''] : usual).flatMap((home) => {
    if (namespaces.get(home) === 'terminating')
      return {
        namespace: home,
        words: `${name} runs in namespace ${home}, which is being deleted, so its Pods were deleted too`,
      };
    if (!definition?.deleting || !ownsKind || !wasInstalled || namespaces.has(home)) return [];
    return { namespace: home, words: `${name} runs in namespace ${home}, which is gone, and the CRD is being deleted` };
  });
}

export function tracesOf(facts: SearchFacts, clues: Clues): Trace[] {
  // Every trace stays when a cloud takes a controller over. Only a Lease has a date, which a later write can refute.
  const finders =
    facts.entry?.controller.runs === 'anywhere'
      ? [leaseTraces]
      : [leaseTraces, bindingTraces, releaseTraces, ownReleaseTraces, catalogueTraces];
  return finders.flatMap((find) => find(facts, clues));
}

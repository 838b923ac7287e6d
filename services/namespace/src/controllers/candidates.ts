import { qualifiedPlural } from '@tenure/kube';
import { matchesGlob } from '@tenure/text';
import { holds, wordsOf, type Clues } from './clues';
import type { Facts, Workload } from './facts';
import { isGrantedTo, mayWrite, reachesOf } from './grants';

export interface Candidate {
  workload: Workload;
  /** Continues "Deployment X is taken for its controller, because …". */
  why: string;
  /** Whether the sign is firm enough to say that this workload lacks a right, and not that it is another controller. */
  firm: boolean;
}

/** Those that pass the test, or all if none does. */
function preferring<T>(all: T[], test: (each: T) => boolean): T[] {
  const passed = all.filter(test);
  return passed.length > 0 ? passed : all;
}

function catalogued({ entry, workloads, grants, namespace, variety }: Facts): Candidate[] {
  if (!entry) return [];
  const { workloads: patterns, labels, runs, oneFor, name } = entry.controller;
  const matching = workloads.filter(
    (each) =>
      (runs !== 'beside' || each.namespace === namespace) &&
      (patterns.some((pattern) => matchesGlob(pattern, each.name)) ||
        Object.entries(each.labels).some((label) => labels.includes(label.join('=')))),
  );
  const wanted = new Set(wordsOf(variety));
  const overlap = ({ name }: Workload): number => wordsOf(name).filter((word) => wanted.has(word)).length;
  const best = Math.max(1, ...matching.map(overlap));
  const ofVariety = oneFor ? matching.filter((each) => overlap(each) === best) : matching;
  const nearest = preferring(ofVariety, (each) => each.namespace === namespace);
  return preferring(nearest, (each) => mayWrite(grants, each)).map((workload) => ({
    workload,
    why: `it has the name or label of ${name}`,
    firm: !oneFor,
  }));
}

/** A sign other than a role with rights on the kind's status. */
function lesserSign(facts: Facts, clues: Clues, workload: Workload): string | undefined {
  const { grants, leases, definition, type } = facts;
  const { name, namespace, account, labels } = workload;
  const reaches = reachesOf(grants, workload);
  const plural = qualifiedPlural(type);
  const lease = leases.find((each) => holds(workload, each) && clues.isItsLease(each));
  const release = clues.ownsKind ? definition?.release : undefined;
  if (clues.addedFinalizer(workload)) return 'it has the name of the field manager that added the finalizer';
  if (lease) return `it holds Lease ${lease.namespace}/${lease.name}`;
  if (reaches.includes('write') && (clues.ownsKind || clues.resemble(name, account)))
    return `a role of its ServiceAccount names ${plural}, and may write them`;
  if (reaches.includes('read') && clues.ownsKind && clues.resemble(name, account))
    return `a role of its ServiceAccount names ${plural}, and its name fits`;
  if (reaches.includes('broad') && clues.resembleProject(name))
    return `its ServiceAccount may write ${plural}, and its name fits`;
  if (release?.namespace === namespace && labels['app.kubernetes.io/instance'] === release.name)
    return `it is of ${release.tool} ${release.name}, as the CRD is`;
  return undefined;
}

/**
 * The workloads that may be the finalizer's controller, by the strongest sign that any has. If the catalogue knows the
 * workload's name, no other will do: a project's API server or dashboard often has the same rights.
 */
export function candidatesOf(facts: Facts, clues: Clues): Candidate[] {
  const { entry, workloads, grants, type } = facts;
  if (entry && entry.controller.workloads.length + entry.controller.labels.length > 0) return catalogued(facts);
  const narrowed = (all: Candidate[]): Candidate[] => preferring(all, ({ workload }) => clues.addedFinalizer(workload));

  const onStatus = grants.filter(
    ({ reach, subject }) => reach === 'status' && (clues.ownsKind || clues.resemble(subject.name, subject.namespace)),
  );
  if (onStatus.length > 0) {
    const why = `a role of its ServiceAccount names ${qualifiedPlural(type)}, and may write them and their status`;
    const holders = workloads.filter((workload) => onStatus.some((grant) => isGrantedTo(grant, workload)));
    return narrowed(holders.map((workload) => ({ workload, why, firm: true })));
  }
  return narrowed(
    workloads.flatMap((workload) => {
      const why = lesserSign(facts, clues, workload);
      return why ? { workload, why, firm: true } : [];
    }),
  );
}

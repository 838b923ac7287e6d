import { keyOf, qualifiedPlural } from '@tenure/kube';
import { matchesGlob } from '@tenure/text';
import { isDeployer } from '../catalogue/managers';
import { allWordsOf, areAkin, CONTROLLER_NAME, holds, isDistinctive, isGeneric, isInReach, type Clues } from './clues';
import type { SearchFacts, Workload } from './facts';
import { isGrantedTo, mayWrite, reachesOf } from './grants';

export interface Candidate {
  workload: Workload;
  /** Continues "Deployment X is taken for its controller, because …". */
  why: string;
  /** Whether the sign is firm enough to say that this workload lacks a right, and not that it is another controller. */
  firm: boolean;
}

const HASH = /^[0-9a-f]{5,}$/;

/** Those that pass the test, or all if none does. */
function preferring<T>(all: T[], test: (each: T) => boolean): T[] {
  const passed = all.filter(test);
  return passed.length > 0 ? passed : all;
}

/**
 * The workloads of one variety, such as `s3.aws.example.com`. A name must have the variety's first word, or no word of
 * its own, because the controller of a sister variety shares all the other words.
 */
function ofVariety(workloads: Workload[], variety: string | undefined, patterns: string[]): Workload[] {
  const [first] = allWordsOf(variety);
  const usual = allWordsOf(...patterns);
  // The first word counts even if it is a common one, as in `kubernetes.crossplane.io`.
  const telling = (text: string | undefined): string[] =>
    allWordsOf(text).filter((word) => isDistinctive(word) || (word === first && !usual.includes(word)));
  const wanted = telling(variety);
  const overlap = ({ name }: Workload): number => {
    const words = telling(name).filter((word) => !usual.includes(word) && !HASH.test(word));
    const shared = words.filter((word) => wanted.some((each) => areAkin(word, each)));
    return shared.length === words.length || shared.some((word) => areAkin(word, wanted[0] ?? '')) ? shared.length : 0;
  };
  const best = Math.max(1, ...workloads.map(overlap));
  return workloads.filter((each) => overlap(each) === best);
}

function catalogued(facts: SearchFacts, clues: Clues): Candidate[] {
  const { entry, workloads, grants, leases, namespace, variety } = facts;
  if (!entry) return [];
  const { workloads: patterns, labels, oneFor, name } = entry.controller;
  const inReach = workloads.filter((each) => isInReach(facts, each));
  const matching = inReach.filter(
    (each) =>
      patterns.some((pattern) => matchesGlob(pattern, each.name)) ||
      Object.entries(each.labels).some((label) => labels.includes(label.join('='))),
  );
  const named = oneFor ? ofVariety(matching, variety, patterns) : matching;
  const nearest = preferring(named, (each) => each.namespace === namespace);
  if (nearest.length > 0)
    return preferring(nearest, (each) => mayWrite(grants, each)).map((workload) => ({
      workload,
      why: `it has the name or label of ${name}`,
      firm: !oneFor,
    }));
  // A workload that has been given another name still takes the same Lease.
  return leases
    .filter((lease) => !lease.lapsed && clues.isItsLease(lease))
    .flatMap((lease) =>
      inReach
        .filter((workload) => holds(workload, lease) && mayWrite(grants, workload))
        .map((workload) => ({ workload, why: `it holds Lease ${keyOf(lease)}`, firm: true })),
    );
}

/** A sign other than a role with rights on the kind's status. */
function lesserSign(facts: SearchFacts, clues: Clues, workload: Workload): string | undefined {
  const { grants, leases, definition, type } = facts;
  const { name, namespace, account, labels } = workload;
  const reaches = reachesOf(grants, workload);
  const lease = leases.find((each) => holds(workload, each) && clues.isItsLease(each));
  const release = clues.ownsKind ? definition?.release : undefined;
  if (clues.addedFinalizer(workload)) return 'it has the name of the field manager that added the finalizer';
  if (lease) return `it holds Lease ${lease.namespace}/${lease.name}`;
  if (reaches.includes('write') && (clues.ownsKind || clues.resemble(name, account)))
    return `a role lets its ServiceAccount write ${qualifiedPlural(type)}`;
  if (reaches.includes('read') && clues.ownsKind && clues.resemble(name, account))
    return `a role of its ServiceAccount names ${qualifiedPlural(type)}, and its name fits`;
  if (reaches.includes('broad') && clues.resembleProject(name))
    return `its ServiceAccount may write ${qualifiedPlural(type)}, and its name fits`;
  if (release?.namespace === namespace && labels['app.kubernetes.io/instance'] === release.name)
    return `it belongs to ${release.tool} ${release.name}, as the CRD does`;
  return undefined;
}

/**
 * A sign that needs no CRD, as for a finalizer on a ConfigMap. Many workloads have rights on such a kind, so something
 * must tie this one to the finalizer. Its role may have lost the right to write.
 */
function signWithoutDefinition(facts: SearchFacts, clues: Clues, workload: Workload): string | undefined {
  const { grants, leases, release, managedBy, type } = facts;
  const { name, namespace, labels } = workload;
  const reaches = reachesOf(grants, workload);
  const saysController = CONTROLLER_NAME.test(name);
  if (reaches.length === 0 && !saysController) return undefined;
  const ownName = isGeneric(name) ? namespace : name;
  // With no right on the kind at all, only a name that could be no other workload's will do.
  if (reaches.length === 0) {
    const isItself = !clues.ownsKind && clues.servesItsDomain(workload) && clues.endsInItsWords(ownName);
    return isItself ? "it is named like the finalizer, and runs the kinds of the finalizer's domain" : undefined;
  }
  const role = `a role of its ServiceAccount covers ${qualifiedPlural(type)}`;
  const isNamed = managedBy !== undefined && !isGeneric(managedBy) && `-${name}`.endsWith(`-${managedBy}`);
  if (isNamed && !isDeployer(managedBy) && clues.resemble(managedBy))
    return `the object's label app.kubernetes.io/managed-by names it, and ${role}`;
  const isOfRelease = release?.namespace === namespace && labels['app.kubernetes.io/instance'] === release.name;
  if (isOfRelease && clues.namesItsRelease(release) && (saysController || mayWrite(grants, workload)))
    return `it belongs to Helm release ${release.name}, as the object does, and ${role}`;
  if (clues.ownsKind) return undefined;
  // A sister project shares the domain, and reads the same kinds. It must not be told that it lacks a right.
  const isNamedLikeIt = clues.endsInItsWords(ownName);
  if (!isNamedLikeIt && !mayWrite(grants, workload)) return undefined;
  const lease = leases.find((each) => holds(workload, each) && clues.isInItsDomain(each));
  if (lease) return `it holds Lease ${keyOf(lease)}, and ${role}`;
  if (clues.servesItsDomain(workload)) return `it runs the kinds of the finalizer's domain, and ${role}`;
  const fits = saysController ? isNamedLikeIt || clues.mayRunItsImage(workload) : clues.hasOnlyItsWords(name);
  return fits ? `its name or image fits the finalizer, and ${role}` : undefined;
}

/**
 * The workloads that may be the finalizer's controller, by the strongest sign that any has. If the catalogue knows the
 * workload's name, rights alone will not do: a project's API server or dashboard often has the same rights.
 */
export function candidatesOf(facts: SearchFacts, clues: Clues): Candidate[] {
  const { entry, grants, type } = facts;
  if (entry && entry.controller.workloads.length + entry.controller.labels.length > 0) return catalogued(facts, clues);
  const by = (sign: (workload: Workload) => string | false | undefined): Candidate[] => {
    const all = facts.workloads.flatMap((workload) => {
      const why = sign(workload);
      return why && (clues.addedFinalizer(workload) || !clues.isAnotherProjects(workload))
        ? { workload, why, firm: true }
        : [];
    });
    return preferring(all, ({ workload }) => clues.addedFinalizer(workload));
  };

  const onStatus = grants.filter(
    ({ reach, subject }) => reach === 'status' && (clues.ownsKind || clues.resemble(subject.name, subject.namespace)),
  );
  if (onStatus.length > 0) {
    const why = `a role lets its ServiceAccount write ${qualifiedPlural(type)} and their status`;
    return by((workload) => onStatus.some((grant) => isGrantedTo(grant, workload)) && why);
  }
  const lesser = by((workload) => lesserSign(facts, clues, workload));
  if (lesser.length > 0) return lesser;
  const others = by((workload) => signWithoutDefinition(facts, clues, workload));
  return preferring(others, ({ workload }) => mayWrite(grants, workload));
}

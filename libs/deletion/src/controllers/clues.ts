import { groupOf, keyOf } from '@tenure/kube';
import { matchesGlob } from '@tenure/text';
import { LRUCache } from 'lru-cache';
import { isDeployer } from '../catalogue/managers';
import type { SearchFacts, Lease, Release, Workload } from './facts';

/** Words that are in too many names to tell anything, in the singular. */
const COMMON = new Set(
  (
    'ai api app application cleanup client cloud cluster co com controller core create csi default delete deletion dev ' +
    'edit election finalize finalizer http internal io k8 kubernete leader local lock main manager net operator org ' +
    'patch protection resource server service sh side sig system test'
  ).split(' '),
);

/** A workload with one of these words in its name may be a controller. */
export const CONTROLLER_NAME = /operator|controller|manager|provider/;

/** Words that the name of any controller, or of its ServiceAccount or namespace, may have. In the singular. */
const FILLERS = new Set('account controller k8 kubernete manager operator sa service serviceaccount system'.split(' '));

/** Every search splits the name of every workload. */
const split = new LRUCache<string, string[]>({
  max: 20_000,
  memoMethod: (text) => (text.toLowerCase().match(/[a-z0-9]+/g) ?? []).map((word) => word.replace(/(?<=..)s$/, '')),
});

/** Every word of the texts, in the singular. */
export const allWordsOf = (...texts: (string | undefined)[]): string[] =>
  texts.flatMap((text = '') => split.memo(text));

/** Whether a name, such as `controller-manager`, is one that any scaffolded operator may have. */
export const isGeneric = (name: string): boolean => allWordsOf(name).every((word) => FILLERS.has(word));

/** The part of a finalizer that says whose it is: `acme.io` in `acme.io/cleanup`, and in `finalizer.acme.io`. */
export const domainOf = (finalizer: string): string =>
  (finalizer.split('/')[0] ?? '').replace(/^([^.]*finalizers?[^.]*\.)(?=.+\.)/, '');

/** Whether one is the other, or lies under it. A domain that many projects share has nothing under it. */
export function isInDomain(name: string, domain: string): boolean {
  const [short, long] = name.length < domain.length ? [name, domain] : [domain, name];
  const isShared = !short.includes('.') || /^(x-k8s|k8s|kubernetes|github)\.(io|com)$/.test(short);
  return !isShared && (short === long || long.endsWith(`.${short}`));
}

export const isDistinctive = (word: string): boolean =>
  word.length > 1 && !COMMON.has(word) && !/^v?\d+((alpha|beta)\d+)?$/.test(word);

/** The words that can tell one project from another. */
export const wordsOf = (...texts: (string | undefined)[]): string[] => allWordsOf(...texts).filter(isDistinctive);

/** Whether one word is the other, or begins or ends it, as `ray` ends `kuberay`. */
export function areAkin(one: string, other: string): boolean {
  const [short, long] = one.length < other.length ? [one, other] : [other, one];
  return short === long || (short.length > 2 && (long.startsWith(short) || long.endsWith(short)));
}

/** Whether a workload could serve the held object. One that runs beside its objects must be there, or watch there. */
export const isInReach = ({ entry, namespace = '' }: SearchFacts, workload: Workload): boolean =>
  entry?.controller.runs !== 'beside' || [workload.namespace, ...(workload.watches ?? [])].includes(namespace);

const sharesWith =
  (clues: string[]) =>
  (...names: (string | undefined)[]): boolean =>
    wordsOf(...names).some((word) => clues.includes(word));

/**
 * A Lease's holder begins with the name of its Pod, which begins with that of the workload, cut short if it is long.
 * Several workloads may have one generic name, so such a workload holds only a Lease in its own namespace.
 */
export function holds({ name, namespace }: Workload, lease: Lease): boolean {
  if (!lease.holder.startsWith(name.slice(0, 45))) return false;
  const isNamed = name.length > 45 || /^([-_]|$)/.test(lease.holder.slice(name.length));
  return isNamed && (lease.namespace === namespace || !isGeneric(name));
}

/** What names can tell of a finalizer's controller. A name alone never identifies one. */
export class Clues {
  /** Whether the finalizer is that of the kind's own operator, and not one that a third party put on the kind. */
  readonly ownsKind: boolean;
  /** Whether a name shares a word with the finalizer, its field manager or, if it owns the kind, the kind and its group. */
  readonly resemble: (...names: (string | undefined)[]) => boolean;
  /** The same, but the kind's own name does not count, since many projects have a Database or a User. */
  readonly resembleProject: (...names: (string | undefined)[]) => boolean;
  private readonly manager: string | undefined;
  private readonly words: string[];

  constructor(private readonly facts: SearchFacts) {
    const { type, finalizer, manager, definition, entry, variety } = facts;
    const group = groupOf(type.apiVersion);
    this.manager = manager && !isDeployer(manager) && wordsOf(manager).length > 0 ? manager : undefined;
    const kind = wordsOf(type.kind, type.plural);
    this.ownsKind =
      definition !== undefined && (!finalizer.includes('.') || sharesWith([...kind, ...wordsOf(group)])(finalizer));
    const project = [
      ...wordsOf(finalizer).filter((word) => !kind.includes(word)),
      ...wordsOf(this.manager, variety, this.ownsKind ? group : '', ...(entry?.controller.workloads ?? [])),
    ];
    this.resembleProject = sharesWith(project);
    this.words = [...project, ...(this.ownsKind ? kind : [])];
    this.resemble = sharesWith(this.words);
  }

  /** Whether the name has a word of this project or kind, and no word that points at anything else. */
  hasOnlyItsWords(name: string): boolean {
    const { type, finalizer, entry } = this.facts;
    const known = allWordsOf(finalizer, type.apiVersion, type.kind, ...(entry?.controller.workloads ?? []));
    const isClue = (word: string): boolean => this.words.some((clue) => areAkin(word, clue));
    const words = allWordsOf(name).filter((word) => !FILLERS.has(word));
    return words.some(isClue) && words.every((word) => isClue(word) || known.includes(word));
  }

  /** The same, but other words may come first, as the name of a Helm release does. */
  endsInItsWords(name: string): boolean {
    const words = name.split('-');
    const first = words.findIndex((word) => this.resemble(word));
    return first >= 0 && this.hasOnlyItsWords(words.slice(first).join('-'));
  }

  /**
   * Whether a ServiceAccount, workload or release is named as the controller itself would be: `widget-operator`, or
   * `controller-manager` in `widget-system`. Whoever only uses the kind has a name such as `widget-deployer`.
   */
  namesController({ name, namespace = '' }: { name: string; namespace?: string | undefined }): boolean {
    const words = allWordsOf(name);
    const saysController =
      words.some((word) => word === 'operator' || word === 'controller') ||
      (this.facts.entry?.controller.workloads ?? []).some((pattern) => matchesGlob(pattern, name));
    return saysController && this.hasOnlyItsWords(isGeneric(name) ? namespace : name);
  }

  /** A workload can be given any name, but it keeps its image. This is too loose to identify a controller. */
  mayRunItsImage({ images = [] }: Workload): boolean {
    return wordsOf(...images).some((word) => this.words.some((clue) => areAkin(word, clue)));
  }

  /** Whether it is named after another API group, and nothing ties it to this one. A scheduler writes others' kinds. */
  isAnotherProjects(workload: Workload): boolean {
    const { name, account } = workload;
    if (wordsOf(name, account).some((word) => this.words.some((clue) => areAkin(word, clue)))) return false;
    return !this.mayRunItsImage(workload) && sharesWith(wordsOf(...(this.facts.groups ?? [])))(name);
  }

  /** The operators' API groups whose status a workload may write. */
  private groupsServedBy({ namespace, account }: Workload): string[] {
    return this.facts.served?.get(keyOf({ namespace, name: account })) ?? [];
  }

  /** Whether it is the controller of some kind in the finalizer's domain. */
  servesItsDomain(workload: Workload): boolean {
    return this.groupsServedBy(workload).some((group) => isInDomain(group, domainOf(this.facts.finalizer)));
  }

  /** Whether its role shows it to be the controller of other API groups, and not of this one. */
  servesOnlyOthers(workload: Workload): boolean {
    const [groups, own] = [this.groupsServedBy(workload), groupOf(this.facts.type.apiVersion)];
    return groups.length > 0 && !groups.includes(own) && (this.ownsKind || !this.servesItsDomain(workload));
  }

  /** Whether a Lease is named in the finalizer's domain. That ties a controller to a kind that it does not own. */
  isInItsDomain({ name }: Lease): boolean {
    const domain = domainOf(this.facts.finalizer);
    return name.length >= domain.length && isInDomain(name, domain);
  }

  /** Whether a Helm release, or its chart, is named as the controller's would be. */
  namesItsRelease({ name, namespace, chart }: Release): boolean {
    return [name, chart ?? name].some((each) => this.namesController({ name: each, namespace }));
  }

  /** Helm puts the release's name in front of a workload's. */
  addedFinalizer({ name }: Workload): boolean {
    return this.manager !== undefined && `-${name}`.endsWith(`-${this.manager}`);
  }

  /** Whether a Lease is that of this controller, by the catalogue or by a name in the domain of the kind's group. */
  isItsLease({ name, holder }: Lease): boolean {
    const { entry, type } = this.facts;
    const named = entry?.controller.leases ?? [];
    if (named.length > 0) return named.some((pattern) => matchesGlob(pattern, name));
    const group = groupOf(type.apiVersion);
    if (!this.ownsKind) return false;
    const domain = group.split('.').slice(-2).join('.');
    return `.${name}`.endsWith(`.${group}`) || (name.endsWith(`.${domain}`) && this.resemble(holder.split('_')[0]));
  }
}

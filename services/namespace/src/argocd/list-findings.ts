import { MOST_NAMED, optedIn, ownerWarning, removal, type Impact } from '@tenure/deletion';
import { ClusterSecrets, MANAGED_BY_LABEL, PRUNE_ANNOTATION, type ClusterSecret } from '@tenure/events';
import { detail, fact, next, refTo, type Finding, type Unchecked } from '@tenure/findings';
import { isNamespaceName, keyOf } from '@tenure/kube';
import { sentences, someOf } from '@tenure/text';
import { finding } from '../manifest';
import { listedNames, type ListFacts } from './list-edit';
import { hasSuspensions, suspendedFinding } from './suspended-finding';

/** Argo CD's client refuses to put these into a URL, whatever its rights are. */
const NO_PATH_SEGMENT = /[/%]|^\.\.?$/;

const TROUBLES = {
  missing: {
    reason: 'ManagedNamespaceMissing',
    what: 'that do not exist',
    state: 'lists a missing namespace',
    mend: 'Create the namespaces again, with any RoleBinding that Argo CD had there.',
    still: 'delete',
    prune: ['missing', 'terminating', 'inaccessible'],
  },
  terminating: {
    reason: 'ManagedNamespaceTerminating',
    what: 'that are Terminating',
    state: 'lists a Terminating namespace',
    mend: 'Once the namespaces have gone, create them again.',
    still: 'jsonpath={.status.phase}=Terminating',
    prune: ['terminating', 'inaccessible'],
  },
  forbidden: {
    reason: 'ManagedNamespaceForbidden',
    what: 'to which Argo CD has no access',
    state: 'lists a forbidden namespace',
    mend: 'Give Argo CD the same RoleBinding there that it has in the other namespaces.',
    still: undefined,
    prune: ['inaccessible'],
  },
} as const;

export type Trouble = keyof typeof TROUBLES;

/** Whether any entry of the list is one that Argo CD cannot use. */
export const isTroubled = ({ secret, healthByName }: ListFacts): boolean =>
  secret.namespaces.some((name) => !isNamespaceName(name) || (healthByName.get(name)?.state ?? '') in TROUBLES);

/** `values` are those of the annotation that cover the trouble. The first is the one to recommend. */
function optInHint(secret: ClusterSecret, values: readonly [string, ...string[]]): string | false {
  if (values.includes(secret.prune ?? '')) return false;
  const mistyped = secret.prune !== undefined && !optedIn(secret);
  return sentences(
    mistyped &&
      `${PRUNE_ANNOTATION} is ${JSON.stringify(secret.prune)}, which is neither missing nor inaccessible nor terminating.`,
    `Tenure would repair this list if the Secret were annotated ${PRUNE_ANNOTATION}=${values[0]}.`,
  );
}

export function troubleFinding(
  { secret, healthByName, impact, local, failing = [] }: ListFacts,
  trouble: Trouble,
): Finding | undefined {
  const names = listedNames(secret).filter((name) => healthByName.get(name)?.state === trouble);
  if (names.length === 0) return undefined;
  const { reason, what, state, mend, still, prune } = TROUBLES[trouble];
  const kept = names.filter((name) => healthByName.get(name)?.operatorManaged);
  const isFailing = trouble === 'terminating' && failing.length > 0;
  // Cluster-wide rights and a refusal contradict each other, so one review is out of date. The refusal is believed.
  const expected = trouble === 'forbidden' && impact?.severity === 'info' ? 'warning' : impact?.severity;
  const consequence = isFailing
    ? `Argo CD is already failing because of that, as the conditions of Application ${someOf(failing)} show. Until the list is fixed, nothing deploys to this cluster, and none of its Applications finishes deleting.`
    : impact?.consequence;
  const hint = optInHint(secret, prune);
  return finding(reason, refTo(ClusterSecrets, secret), {
    namespaces: names,
    severity: isFailing ? 'error' : expected,
    title: `Argo CD's Secret ${keyOf(secret)} lists namespaces ${what}`,
    state,
    evidence: [
      fact('names', `The Secret lists namespaces ${what}: ${someOf(names, MOST_NAMED)}.`),
      trouble === 'terminating' && detail('why', "A namespace's deletion removes Argo CD's RoleBindings in it."),
      consequence && fact('effect', consequence),
      ownerWarning(secret),
      kept.length > 0 &&
        fact(
          'limit',
          `Tenure never removes ${someOf(kept)} from the list: argocd-operator puts back any namespace that is labelled ${MANAGED_BY_LABEL}.`,
        ),
    ],
    steps: [
      hint && next.repairs(hint),
      // The reader's kubectl reaches the Secret's cluster, so it cannot check the namespaces of another.
      ...removal(secret, names, mend, local ? still : undefined),
    ],
  });
}

export function invalidFinding(secret: ClusterSecret, impact?: Impact): Finding | undefined {
  const entries = [...new Set(secret.namespaces.filter((entry) => !isNamespaceName(entry)))];
  if (entries.length === 0) return undefined;
  return finding('ManagedNamespaceInvalid', refTo(ClusterSecrets, secret), {
    severity: impact?.severity && !entries.some((entry) => NO_PATH_SEGMENT.test(entry)) ? 'warning' : undefined,
    title: `Argo CD's Secret ${keyOf(secret)} lists entries that are not namespace names`,
    evidence: [
      fact('entries', `These are not namespace names: ${someOf(entries.map((entry) => JSON.stringify(entry)))}.`),
      fact(
        'why',
        'Argo CD splits the list on commas alone, and takes no patterns. Tenure leaves such entries in place.',
      ),
      ownerWarning(secret),
    ],
    steps: removal(secret, entries, 'Correct the entries.'),
  });
}

export function listFindings(facts: ListFacts): Finding[] {
  return [
    ...(Object.keys(TROUBLES) as Trouble[]).map((trouble) => troubleFinding(facts, trouble)),
    invalidFinding(facts.secret, facts.impact),
    hasSuspensions(facts) ? suspendedFinding(facts) : undefined,
  ].filter((each) => each !== undefined);
}

export const notChecked = (secret: ClusterSecret, what: string, why: string): Unchecked => ({
  what: `${what} of Argo CD cluster Secret ${keyOf(secret)}`,
  why,
});

/**
 * What could not be checked. Names with the same cause share an entry, and so do all causes after the first hundred.
 */
export function uncheckedParts({ secret, healthByName, impact }: ListFacts): Unchecked[] {
  const namesByCause = new Map<string, string[]>();
  for (const [name, { checkError, unreviewed }] of healthByName) {
    const cause = checkError?.message ?? unreviewed;
    if (cause === undefined) continue;
    const why = namesByCause.has(cause) || namesByCause.size < MOST_NAMED ? cause : 'other causes, too many to list';
    namesByCause.set(why, [...(namesByCause.get(why) ?? []), name]);
  }
  return [
    ...[...namesByCause].map(([why, names]) => notChecked(secret, `namespaces ${someOf(names)}`, why)),
    ...(impact?.unknown ?? []).map((why) => notChecked(secret, 'whether a sync fails on the list', why)),
  ];
}

import { annotationRemoval, MOST_NAMED, optedIn, ownerWarning } from '@tenure/deletion';
import {
  ClusterSecrets,
  FORGOTTEN_ANNOTATION,
  OLDER_ANNOTATION,
  PRUNE_ANNOTATION,
  SUSPENDED_ANNOTATION,
} from '@tenure/events';
import { fact, next, refTo, type Finding } from '@tenure/findings';
import { keyOf } from '@tenure/kube';
import { someOf } from '@tenure/text';
import { finding } from '../manifest';
import { suspendedNames, type ListFacts } from './list-edit';

/** The names that Tenure took out of the list and will not put back, the latest first. */
function lostNames({ secret, suspensions: { forgotten, expired, current } }: ListFacts): string[] {
  const present = new Set([...secret.namespaces, ...current.map(({ name }) => name)]);
  return [...new Set([...forgotten.names, ...expired])].filter((name) => !present.has(name)).reverse();
}

/** Whether the list differs from its owner's because of Tenure, or Tenure's record of that is damaged. */
export function hasSuspensions(facts: ListFacts): boolean {
  const { damaged, forgotten } = facts.suspensions;
  const count = suspendedNames(facts).length + lostNames(facts).length + forgotten.more + damaged.length;
  return count > 0 || forgotten.unreadable;
}

export function suspendedFinding(facts: ListFacts): Finding {
  const { secret, suspensions } = facts;
  const { full, more, unreadable } = suspensions.forgotten;
  const [names, lost] = [suspendedNames(facts), lostNames(facts)];
  const anyLost = lost.length + more > 0;
  const unnamed = Math.max(0, lost.length - MOST_NAMED) + more;
  const named = [lost.slice(0, MOST_NAMED).join(', '), unnamed > 0 && `${unnamed} more that the audit log names`];
  const forgotten = { [FORGOTTEN_ANNOTATION]: secret.forgotten };
  const records = { [SUSPENDED_ANNOTATION]: secret.suspended, [OLDER_ANNOTATION]: secret.suspendedOlder, ...forgotten };
  const keys = Object.entries(records).flatMap(([key, text]) => (text === undefined ? [] : key));
  return finding('ManagedNamespaceSuspended', refTo(ClusterSecrets, secret), {
    severity: full && anyLost ? 'warning' : undefined,
    namespaces: [...names, ...lost],
    title: anyLost
      ? `Tenure will not restore some namespaces that it removed from Argo CD's Secret ${keyOf(secret)}`
      : `Tenure has a record of namespaces that it removed from Argo CD's Secret ${keyOf(secret)}`,
    // The names that will not be restored come first, because a long message is cut short.
    evidence: [
      anyLost &&
        fact(
          'forgotten',
          `Tenure will not restore these namespaces, because ${full ? 'its record was full, or ' : ''}7 days have passed: ${named.filter(Boolean).join(', and ')}.`,
        ),
      suspensions.damaged.length > 0 &&
        fact('record', `Some of the record in ${keys.join(', ')} is not as Tenure wrote it, and is ignored.`),
      unreadable &&
        fact('record', 'Tenure has written over a part of its record that it could not read. The audit log quotes it.'),
      names.length > 0 &&
        fact('suspended', `Tenure removed these namespaces from the Secret's list: ${someOf(names, MOST_NAMED)}.`),
      ownerWarning(secret),
    ],
    steps: [
      (anyLost || unreadable) &&
        next.repairs('If Argo CD should manage a namespace that Tenure will not restore, add it back to the list.'),
      names.length > 0 &&
        next.repairs(
          optedIn(secret)
            ? 'No action is needed: Tenure adds each namespace back if it exists again within 7 days, and Argo CD has access to it.'
            : `No namespace is restored while the Secret lacks the annotation ${PRUNE_ANNOTATION}. Add the annotation to have them restored.`,
        ),
      names.length > 0 &&
        secret.forgotten !== undefined &&
        next.leaves('Dismiss only the names that Tenure will not restore.', annotationRemoval(secret, forgotten)),
      next.leaves(
        'Clear the record. Tenure will then restore none of those namespaces.',
        annotationRemoval(secret, records),
      ),
    ],
  });
}

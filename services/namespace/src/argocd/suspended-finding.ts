import { annotationRemoval, MOST_NAMED, optedIn, ownerWarning } from '@tenure/deletion';
import {
  ClusterSecrets,
  FORGOTTEN_ANNOTATION,
  OLDER_ANNOTATION,
  PRUNE_ANNOTATION,
  SUSPENDED_ANNOTATION,
} from '@tenure/events';
import { refTo, type Finding } from '@tenure/findings';
import { sentences, someOf } from '@tenure/text';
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
  const present = Object.entries(records).flatMap(([key, text]) => (text === undefined ? [] : key));
  return finding('ManagedNamespaceSuspended', refTo(ClusterSecrets, secret), {
    severity: full && anyLost ? 'warning' : undefined,
    namespaces: [...names, ...lost],
    // The names that will not be restored come first, because a long message is cut short.
    message:
      sentences(
        anyLost &&
          `Tenure will not restore these names that it took out, because ${full ? 'its record was full, or ' : ''}7 days have passed: ${named.filter(Boolean).join(', and ')}.`,
        suspensions.damaged.length > 0 &&
          `Some of the record in ${present.join(', ')} is not as Tenure wrote it, and is ignored.`,
        unreadable && 'Tenure has written over a part of its record that it could not read. The audit log quotes it.',
        names.length > 0 && `Tenure took these namespaces out of its list: ${someOf(names, MOST_NAMED)}.`,
      ) || `${SUSPENDED_ANNOTATION} holds names that are no longer suspended.`,
    remedy: sentences(
      ownerWarning(secret),
      (anyLost || unreadable) && 'List again any forgotten namespace that Argo CD should manage.',
      names.length > 0 &&
        (optedIn(secret)
          ? 'Each suspended one is restored if it is back within 7 days and Argo CD has access to it.'
          : `None is restored, since the Secret is not opted in by ${PRUNE_ANNOTATION}.`),
      names.length > 0 &&
        secret.forgotten !== undefined &&
        `To dismiss only what is forgotten: ${annotationRemoval(secret, forgotten)}.`,
      `To forget them: ${annotationRemoval(secret, records)}`,
    ),
  });
}

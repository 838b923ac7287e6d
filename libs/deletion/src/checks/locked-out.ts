import { Namespaces } from '@tenure/events';
import { detail, fact, next, refTo, type Finding } from '@tenure/findings';
import { command, quote } from '@tenure/text';
import { readConditions } from '../causes/conditions';
import type { RawNamespace } from '../read/contents';
import { finding } from '../settings';

const LONGEST_CONDITION = 1000;

/**
 * For a Terminating namespace of which its owner can see only the Namespace itself. Before `stuckAfter` it is only
 * `info`, since nothing shows that it will not finish.
 */
export function lockedOutFinding(live: RawNamespace, isOverdue: boolean): Finding {
  const { name, deletionTimestamp, finalizers = [] } = live.metadata;
  const conditions = live.status?.conditions ?? [];
  const holding = conditions.filter(({ status, message }) => status === 'True' && message);
  const { remaining, finalizers: held, undiscovered, failures } = readConditions(conditions);
  const mayBeInGrace =
    [...remaining.keys()].join() === 'pods' && held.size + undiscovered.length + failures.length === 0;
  const own = [...finalizers, ...(live.spec?.finalizers ?? []).filter((each) => each !== 'kubernetes')];
  return finding('NamespaceStuck', refTo(Namespaces, live.metadata), {
    severity: !isOverdue ? 'info' : mayBeInGrace ? 'warning' : undefined,
    title: `Namespace ${name} ${isOverdue && !mayBeInGrace ? 'will not finish deleting' : 'is still Terminating'}`,
    state: 'Terminating',
    began: deletionTimestamp,
    evidence: [
      detail('since', `The namespace has been Terminating since ${deletionTimestamp}.`),
      ...holding.map(({ type, message }) =>
        fact('why', `Condition ${type} says: ${quote(message, LONGEST_CONDITION).replace(/\.$/, '')}.`),
      ),
      own.length > 0 && fact('finalizer', `The namespace itself has finalizer ${own.join(', ')}.`),
      holding.length + own.length === 0 &&
        fact('why', "The namespace's conditions name nothing that holds it. They can be a minute old."),
      fact(
        'rights',
        'You may no longer read the namespace or what is in it, because a deletion removes its RoleBindings. So only an administrator can see which objects hold it, and why.',
      ),
    ],
    steps: [next.reads('Ask a cluster administrator to run this.', command('tenure', 'explain', name))],
  });
}

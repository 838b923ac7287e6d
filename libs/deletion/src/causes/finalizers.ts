import { Namespaces } from '@tenure/events';
import { fact, finalizerSource, kubectl, next, refTo, uniqueBy, type Cause } from '@tenure/findings';
import { qualifiedPlural, type KubeObject } from '@tenure/kube';
import { command, someOf } from '@tenure/text';
import type { Contents } from '../read/contents';
import { finalizersOf, type Item } from '../read/item';
import type { Catalogue } from '../catalogue/catalogue';
import { costOf, mayDestroy } from '../catalogue/cost';
import { cause } from './cause';
import type { ConditionReport } from './conditions';

/**
 * A finalizer in `spec.finalizers` can be removed only by the call that forces a namespace, so no command is offered.
 */
export function specFinalizerCause({ metadata }: KubeObject, finalizer: string): Cause {
  return cause('FinalizerPending', refTo(Namespaces, metadata), {
    source: finalizerSource(finalizer),
    title: `Namespace ${metadata.name} waits for finalizer ${finalizer} in its spec`,
    state: `held by ${finalizer}`,
    evidence: [
      fact('why', 'The finalizer is in spec.finalizers, which no condition shows. Tenure never edits that list.'),
    ],
    steps: [
      next.reads("See the namespace's finalizers.", kubectl('get', Namespaces, metadata, '-o', 'yaml')),
      next.repairs('Find the controller that added that finalizer, and get it to finish its clean-up.'),
    ],
    controller: { state: 'Unknown' },
  });
}

/** For objects that could not be listed, the conditions give kinds, finalizers and counts, but no names. */
export function unseenFinalizerCauses(
  name: string,
  reported: ConditionReport,
  { read, kinds }: Contents,
  seen: Item[],
  catalogue: Catalogue,
): Cause[] {
  const unread = [...reported.remaining.keys()].filter((plural) => !read.has(plural));
  if (unread.length === 0) return [];
  return [...reported.finalizers].flatMap(([finalizer, count]) => {
    const unseen = count - seen.filter((item) => finalizersOf(item).includes(finalizer)).length;
    if (unseen <= 0) return [];
    // One finalizer can mean another thing on each kind, and the conditions do not say which kind has it.
    const costs = kinds.flatMap((type) => {
      const entry = unread.includes(qualifiedPlural(type)) && catalogue.entryFor(type, finalizer);
      return entry ? { plural: qualifiedPlural(type), cost: costOf(entry, {}), destroys: mayDestroy(entry, {}) } : [];
    });
    const distinct = uniqueBy(costs, ({ cost }) => cost).sort((a, b) => Number(b.destroys) - Number(a.destroys));
    return cause('FinalizerPending', refTo(Namespaces, { name }), {
      source: finalizerSource(finalizer),
      title: `Finalizer ${finalizer} holds objects in namespace ${name} that could not be listed`,
      state: `held by ${finalizer}`,
      evidence: [
        fact(
          'why',
          `The namespace's conditions say that finalizer ${finalizer} holds ${unseen === 1 ? 'an object' : `${unseen} objects`} among its ${someOf(unread)}.`,
        ),
        ...distinct.map(({ plural, cost }) => fact('forcing', distinct.length > 1 ? `For ${plural}: ${cost}` : cost)),
      ],
      steps: [next.reads('Find those objects.', command('kubectl', 'get', unread.join(','), '-n', name))],
      controller: { state: 'Unknown' },
    });
  });
}

import { Namespaces } from '@tenure/events';
import { finalizerSource, kubectl, refTo, type Cause } from '@tenure/findings';
import { qualifiedPlural, type KubeObject } from '@tenure/kube';
import { command, someOf } from '@tenure/text';
import type { Contents, Item } from '../evidence/contents';
import type { Evidence } from '../evidence/evidence';
import { deadWebhooks } from './admission';
import { cause, sentences, type Explained } from './cause';
import type { ConditionReport } from './conditions';
import { CLAIM_PROTECTION, consequenceOf, managerOf } from './known-finalizers';
import type { Labels } from './webhooks';

export const finalizersOf = ({ object }: Item): string[] => [...new Set(object.metadata.finalizers)];

/**
 * `tenure release` is offered only if there is no sign that it would refuse, or that a webhook would reject its write.
 */
function finalizerRemedy({ type, object: { metadata } }: Item, finalizer: string, [deadWebhook]: Explained[]): string {
  if (deadWebhook) return `Nothing can remove the finalizer while that webhook is out. ${deadWebhook.remedy}`;
  if (finalizer === CLAIM_PROTECTION)
    return `Leave it: kube-controller-manager removes it once no Pod uses the claim. See which do: ${kubectl('describe', type, metadata)}`;
  const { name, namespace } = metadata;
  const within = namespace === undefined ? [] : ['-n', namespace];
  const release = command('tenure', 'release', `${qualifiedPlural(type)}/${name}`, ...within, '--finalizer', finalizer);
  return `Get the finalizer's controller to finish. Only if that is gone for good: ${release}`;
}

export async function finalizerCause(
  evidence: Evidence,
  item: Item,
  finalizer: string,
  labels: Labels,
): Promise<Explained> {
  const { type, object } = item;
  const manager = managerOf(object, finalizer);
  const causes = await deadWebhooks(evidence, 'UPDATE', [item], labels);
  return cause('FinalizerPending', refTo(type, object.metadata), {
    source: finalizerSource(finalizer),
    message: sentences(
      `It waits for finalizer ${finalizer}${manager ? `, which field manager "${manager}" added` : ''}.`,
      consequenceOf(finalizer),
    ),
    remedy: finalizerRemedy(item, finalizer, causes),
    ...(causes.length > 0 && { causes }),
  });
}

/**
 * A finalizer in `spec.finalizers` can be removed only by the call that forces a namespace, so no command is offered.
 */
export function specFinalizerCause({ metadata }: KubeObject, finalizer: string): Cause {
  return cause('FinalizerPending', refTo(Namespaces, metadata), {
    source: finalizerSource(finalizer),
    message: `It waits for finalizer ${finalizer} in its own spec.finalizers, which no condition shows.`,
    remedy: `Get the finalizer's controller to finish. Tenure never edits spec.finalizers. See them: ${kubectl('get', Namespaces, metadata, '-o', 'yaml')}`,
  });
}

/** For objects that could not be listed, the conditions give kinds, finalizers and counts, but no names. */
export function unseenFinalizerCauses(
  name: string,
  reported: ConditionReport,
  { read }: Contents,
  seen: Item[],
): Cause[] {
  const unread = [...reported.remaining.keys()].filter((plural) => !read.has(plural));
  if (unread.length === 0) return [];
  return [...reported.finalizers].flatMap(([finalizer, count]) => {
    const unseen = count - seen.filter((item) => finalizersOf(item).includes(finalizer)).length;
    if (unseen <= 0) return [];
    return cause('FinalizerPending', refTo(Namespaces, { name }), {
      source: finalizerSource(finalizer),
      message: sentences(
        `Its conditions say that finalizer ${finalizer} holds ${unseen === 1 ? 'an object' : `${unseen} objects`} among its ${someOf(unread)}, which were not listed.`,
        consequenceOf(finalizer),
      ),
      remedy: `Find them: ${command('kubectl', 'get', unread.join(','), '-n', name)}`,
    });
  });
}

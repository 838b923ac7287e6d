import { describeItem, isInUse, parseFailure, type Forecast, type Item, type RawNamespace } from '@tenure/deletion';
import { classify, messageOf } from '@tenure/errors';
import { groupOf } from '@tenure/kube';
import type { Connection } from '../connect';
import { Deleter } from './deleter';
import { Stop } from './outcome';

/** Capsule keeps an owner from deleting what it has put into a namespace, but lets the namespace's deletion take that. */
function isCapsules(error: unknown): boolean {
  const failure = parseFailure(messageOf(classify(error).cause));
  return failure.type === 'refusal' && /\.(projectcapsule\.dev|capsule\.clastix\.io)$/.test(failure.webhook);
}

/**
 * Tries, as a server-side dry run, the deletion of the namespace, of each step, and of every other object in it that a
 * webhook or policy watches. Only the API server can say whether those allow it. Throws the first refusal.
 */
export async function tryDeletions(
  { client, api }: Connection,
  namespace: RawNamespace,
  forecast: Forecast,
  keepNamespace = false,
): Promise<void> {
  const trial = new Deleter(client, namespace, true);
  const review = async (item: Item): Promise<void> => {
    const {
      type,
      object: { metadata },
    } = item;
    const right = { verb: 'delete', group: groupOf(type.apiVersion), resource: type.plural };
    const { allowed } = await api.accessReview({ ...right, namespace: metadata.namespace, name: metadata.name });
    if (!allowed) throw new Stop('Refused', `You may not delete ${describeItem(item)}.`);
  };
  const tryOther = (item: Item): Promise<void> =>
    trial.deleteObject({ item, action: 'delete' }).catch((error: unknown) => {
      // The namespace controller deletes these with its own rights, and an object may have been replaced meanwhile.
      if (!classify(error).is('Forbidden', 'Conflict') && !isCapsules(error)) throw error;
    });
  const steps = forecast.steps.filter(({ optional, action }) => !optional && action !== 'await');
  await Promise.all([
    keepNamespace ? undefined : trial.deleteNamespace(),
    ...steps.map((step) => (isInUse(step.item) ? review(step.item) : trial.deleteObject(step))),
    ...forecast.admitted.map(tryOther),
  ]);
}

// Notices that a running controller has moved on to another name for its finalizer, and may no longer know the old one.
import { groupOf, qualifiedPlural, type KubeObject } from '@tenure/kube';
import { isDeployer, managerOf } from '../catalogue/managers';
import { allWordsOf, domainOf, wordsOf } from '../controllers/clues';
import { itemsOf } from '../read/contents';
import type { Evidence } from '../read/evidence';
import { finalizersOf, isDeleting, type Item } from '../read/item';

export interface Successor {
  finalizer: string;
  /** A newer object that has that finalizer in place of the old one. Not set if an error shows the new name. */
  on?: Item;
}

const createdAt = ({ object }: Item): string => object.metadata.creationTimestamp;

/**
 * Whether two finalizers name the same job of the same project. Many operators have several finalizers, such as
 * `delete-pvc` and `delete-backup`, and an object has only those that it needs.
 */
function isSameJob({ type }: Item, [old, recent]: [string, string], managers: (string | undefined)[]): boolean {
  const general = allWordsOf(
    type.kind,
    type.plural,
    groupOf(type.apiVersion),
    'finalizer finalize cleanup delete deletion',
  );
  const jobOf = (finalizer: string): string => {
    const company = allWordsOf(...domainOf(finalizer).split('.').slice(-2));
    const words = allWordsOf(finalizer).filter((word) => !general.includes(word) && !company.includes(word));
    return [...new Set(words)].sort().join(' ');
  };
  const [one, other] = managers;
  const isSameProject =
    wordsOf(old).some((word) => wordsOf(recent).includes(word)) || (one === other && wordsOf(one).length > 0);
  return isSameProject && jobOf(old) === jobOf(recent);
}

function isAddedByController(object: KubeObject, finalizer: string): boolean {
  const manager = managerOf(object, finalizer);
  return manager !== undefined && !isDeployer(manager);
}

/** Decides from the objects of one kind. No object with the old finalizer may be newer than the one with its successor. */
export function successorAmong(peers: Item[], finalizer: string): Successor | undefined {
  const [newest] = peers
    .filter((each) => finalizersOf(each).includes(finalizer))
    .sort((a, b) => createdAt(b).localeCompare(createdAt(a)));
  if (!newest) return undefined;
  const isSuccessor = (on: Item, other: string): boolean =>
    isAddedByController(on.object, other) &&
    isSameJob(on, [finalizer, other], [managerOf(newest.object, finalizer), managerOf(on.object, other)]);
  for (const on of peers) {
    if (isDeleting(on) || createdAt(on) < createdAt(newest) || finalizersOf(on).includes(finalizer)) continue;
    const other = finalizersOf(on).find((each) => isSuccessor(on, each));
    if (other) return { finalizer: other, on };
  }
  return undefined;
}

/** The API server refuses a controller that tries to add its new finalizer to an object which is being deleted. */
export function successorIn(errors: string[], finalizer: string): Successor | undefined {
  const added = errors.flatMap((each) => /found new finalizers \[\]string\{\\*"([\w./-]+)/.exec(each)?.[1] ?? []);
  const other = added.find((each) => each !== finalizer);
  return other ? { finalizer: other } : undefined;
}

/** Looks across the cluster, or else beside the object. */
export async function successorOf(evidence: Evidence, item: Item, finalizer: string): Promise<Successor | undefined> {
  const decide = (namespace: string | undefined) =>
    evidence.context.lists.once(
      `successor ${qualifiedPlural(item.type)} ${finalizer} ${namespace ?? ''}`,
      0,
      async () => {
        const peers = await itemsOf(evidence, item.type, namespace);
        return peers && { successor: successorAmong(peers, finalizer) };
      },
    );
  const { successor } = (await decide(undefined)) ?? (await decide(item.object.metadata.namespace)) ?? {};
  // While the object still has the new finalizer too, the controller has not finished with it.
  return successor && !finalizersOf(item).includes(successor.finalizer) ? successor : undefined;
}

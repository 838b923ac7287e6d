import { groupOf, qualifiedPlural } from '@tenure/kube';
import type { Item } from '../read/item';
import { managerOf } from '../catalogue/managers';

const WORKLOADS = ['deployments.apps', 'statefulsets.apps', 'daemonsets.apps', 'pods'];

/** Words that are in too many names to tell anything. */
const COMMON = new Set(
  (
    'api app apps cleanup client com controller create delete deletion dev edit finalizer finalizers helm http k8s ' +
    'kubectl kubernetes main manager net operator org patch protection resources server service side apply system'
  ).split(' '),
);

const wordsOf = (text: string): string[] =>
  text
    .toLowerCase()
    .split(/[^a-z0-9]+/)
    .filter((word) => word.length > 2 && !COMMON.has(word));

/**
 * Nothing in the API says which controller removes a finalizer, or where it runs. This guesses: a workload of the same
 * namespace whose name shares a word with the finalizer's domain, its field manager, or the object's API group.
 */
export function controllerInside(items: Item[]): (item: Item, finalizer: string) => Item | undefined {
  const workloads = WORKLOADS.flatMap((plural) =>
    items.filter(
      ({ type, object }) =>
        qualifiedPlural(type) === plural && !object.metadata.ownerReferences?.some(({ kind }) => kind === 'ReplicaSet'),
    ),
  ).map((workload) => ({ workload, words: wordsOf(workload.object.metadata.name) }));
  return ({ type, object }, finalizer) => {
    const [domain = ''] = finalizer.split('/');
    const clues = new Set(wordsOf(`${domain} ${managerOf(object, finalizer) ?? ''} ${groupOf(type.apiVersion)}`));
    return workloads.find(({ workload, words }) => workload.object !== object && words.some((word) => clues.has(word)))
      ?.workload;
  };
}

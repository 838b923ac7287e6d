import type { KubeObject, Resource } from '@tenure/kube';
import { textsAt } from '../catalogue/fields';
import { managerOf } from '../catalogue/managers';
import type { CatalogueEntry } from '../catalogue/schema';
import type { Query } from './facts';

/** What a held object says of its controller. */
export function cluesOn(
  { apiVersion }: Resource,
  object: KubeObject,
  finalizer: string,
  entry: CatalogueEntry | undefined,
): Pick<Query, 'manager' | 'variety' | 'labelValues'> {
  const oneFor = entry?.controller.oneFor;
  return {
    manager: managerOf(object, finalizer),
    variety: oneFor && textsAt({ ...object, apiVersion }, oneFor)[0],
    labelValues: entry?.controller.runs === 'beside' ? Object.values(object.metadata.labels ?? {}) : undefined,
  };
}

import type { KubeObject } from '@tenure/kube';
import { meets } from './fields';
import type { CatalogueEntry } from './schema';

/** What a normal deletion of this whole object does, if the catalogue knows. */
export const deletingCase = (
  entry: CatalogueEntry | undefined,
  object: KubeObject,
): CatalogueEntry['deleting'][number] | undefined => entry?.deleting.find(({ when }) => meets(object, when));

/** Whether the catalogue says that the finalizer guards data, or something outside the cluster. */
export const isKnownToGuard = ({ forcing }: CatalogueEntry): boolean =>
  forcing.leaves === 'data' || forcing.leaves === 'external';

/** The same, but a finalizer of which nothing is known may guard anything. */
export const mayGuard = (entry: CatalogueEntry | undefined): boolean =>
  !entry || entry.forcing.leaves === 'unknown' || isKnownToGuard(entry);

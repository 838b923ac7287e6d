import { qualifiedPlural, type Resource, type Served } from '@tenure/kube';
import type { Catalogue } from './catalogue';
import type { Effect } from './cost';
import type { CatalogueEntry } from './schema';

/** The `finalizer` service asks a Temporal server itself what is left there. Secrets are never read for the ledger. */
const NOT_FOLLOWED = ['temporalnamespaces.temporal.io', 'temporalschedules.temporal.io', 'secrets'];

/** Whether this effect of forcing leaves data, or something outside the cluster, behind. */
export const isLeak = ({ leaves, destroys, alsoLeaves }: Pick<Effect, 'leaves' | 'destroys' | 'alsoLeaves'>): boolean =>
  (leaves === 'data' || leaves === 'external') && (!destroys || alsoLeaves);

/** Whether some object leaks if it loses this finalizer. A finalizer whose clean-up never deletes anything cannot leak. */
export const mayLeak = ({ forcing, deleting }: CatalogueEntry): boolean =>
  [forcing, ...forcing.cases].some(isLeak) &&
  (deleting.length === 0 || deleting.some(({ outcome }) => outcome === 'destroys'));

/** Whether the watcher follows the objects of this kind for the ledger. */
export const isFollowed = (catalogue: Catalogue, type: Resource & Pick<Served, 'categories'>): boolean =>
  !NOT_FOLLOWED.includes(qualifiedPlural(type)) && catalogue.entriesOn(type).some(mayLeak);

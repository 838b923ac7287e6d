import { describeRef } from '@tenure/findings';
import type { KubeObject } from '@tenure/kube';
import { cut, withoutLogin } from '@tenure/text';
import { meets, textsAt } from './fields';
import { listedAt } from './named-objects';
import type { CatalogueEntry } from './schema';

const LONGEST_NAME = 300;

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

/** The things that these fields of a whole object name, such as `bucket uploads`. */
export function namesAt(identity: CatalogueEntry['forcing']['identity'], object: KubeObject): string[] {
  const names = identity.flatMap(({ noun, field }) => [
    ...textsAt(object, field).map((name) => `${noun} ${withoutLogin(name)}`),
    ...listedAt(object, field).map(describeRef),
  ]);
  return [...new Set(names)].map((name) => cut(name, 0, LONGEST_NAME));
}

/** Whether a name from `namesAt` is neither redacted nor cut short. A cut may drop half of a character too. */
export const isWholeName = (name: string): boolean => name.length < LONGEST_NAME - 1 && !name.includes('REDACTED');

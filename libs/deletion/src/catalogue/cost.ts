import { describeRef } from '@tenure/findings';
import type { KubeObject } from '@tenure/kube';
import { someOf, withoutLogin } from '@tenure/text';
import type { CatalogueEntry } from './schema';
import { textsAt } from './fields';
import { listedAt } from './named-objects';

const LONGEST_NAME = 300;

export const UNKNOWN_COST =
  'Removing it by hand skips its clean-up: whatever its controller made for this object, in the cluster or outside it, may be left behind.';

/** The very things that forcing would leave or put at risk, such as `bucket uploads`. `object` must be whole. */
export function leftBehind(entry: CatalogueEntry | undefined, object: KubeObject): string[] {
  const names = (entry?.forcing.identity ?? []).flatMap(({ noun, field }) => [
    ...textsAt(object, field).map((name) => `${noun} ${withoutLogin(name)}`),
    ...listedAt(object, field).map(describeRef),
  ]);
  return [...new Set(names)].map((name) => name.slice(0, LONGEST_NAME));
}

/** What removing a catalogued finalizer by hand does, as a sentence. Given the whole object, it names what is left. */
export function costOf(entry: CatalogueEntry | undefined, object?: KubeObject): string | undefined {
  const names = object ? someOf(leftBehind(entry, object)) : '';
  if (entry && entry.forcing.effect === undefined) return UNKNOWN_COST;
  return entry && `Removing it by hand ${entry.forcing.effect ?? ''}${names && `: ${names}`}.`;
}

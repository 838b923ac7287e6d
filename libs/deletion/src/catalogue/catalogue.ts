import { qualifiedPlural, type Resource, type Served } from '@tenure/kube';
import { matchesGlob } from '@tenure/text';
import { LRUCache } from 'lru-cache';
import { catalogueEntry, type CatalogueEntry } from './schema';
import { shipped } from './entries';

export const CLAIM_PROTECTION = 'kubernetes.io/pvc-protection';
export const VOLUME_PROTECTION = 'kubernetes.io/pv-protection';

type Type = Pick<Resource, 'apiVersion' | 'plural'>;

const covers = (patterns: string[], text: string): boolean => patterns.some((pattern) => matchesGlob(pattern, text));

const firstFor = (entries: CatalogueEntry[], plural: string, finalizer: string): CatalogueEntry[] =>
  entries.filter(({ finalizers, resources }) => covers(finalizers, finalizer) && covers(resources, plural)).slice(0, 1);

const usualOn = (entries: CatalogueEntry[], names: string[]): CatalogueEntry[] =>
  entries.filter(({ resources, foundOn = resources.filter((each) => each !== '*') }) =>
    names.some((name) => covers(foundOn, name)),
  );

let parsed: CatalogueEntry[] | undefined;
/** Thousands of objects may share a finalizer, and each search matches hundreds of patterns. */
const answers = new LRUCache<string, CatalogueEntry[]>({ max: 5000 });

function searchShipped(key: string, search: (entries: CatalogueEntry[]) => CatalogueEntry[]): CatalogueEntry[] {
  const answer = answers.get(key) ?? search((parsed ??= shipped.map((entry) => catalogueEntry.parse(entry))));
  answers.set(key, answer);
  return answer;
}

/** What is known of finalizers. The first entry that matches counts, and those of the configuration come first. */
export class Catalogue {
  constructor(private readonly configured: CatalogueEntry[] = []) {}

  entryFor(type: Type, finalizer: string): CatalogueEntry | undefined {
    const plural = qualifiedPlural(type);
    const search = (entries: CatalogueEntry[]): CatalogueEntry[] => firstFor(entries, plural, finalizer);
    return search(this.configured)[0] ?? searchShipped(`finalizer ${plural} ${finalizer}`, search)[0];
  }

  /** The entries whose finalizer is usually found on this kind. */
  entriesOn(type: Type & Pick<Served, 'categories'>): CatalogueEntry[] {
    const names = [qualifiedPlural(type), ...(type.categories ?? []).map((each) => `category:${each}`)];
    const search = (entries: CatalogueEntry[]): CatalogueEntry[] => usualOn(entries, names);
    return [...search(this.configured), ...searchShipped(`kind ${names.join(' ')}`, search)];
  }

  /** Whether the control plane removes this finalizer. Deleting a namespace cannot stop the control plane. */
  isBuiltIn(type: Type, finalizer: string): boolean {
    // Every volume has one of these, and a cluster with no other finalizer need not load the catalogue.
    if (this.configured.length === 0 && [CLAIM_PROTECTION, VOLUME_PROTECTION].includes(finalizer)) return true;
    return this.entryFor(type, finalizer)?.controller.runs === 'control-plane';
  }
}

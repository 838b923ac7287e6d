import { qualifiedPlural, type Resource, type Served } from '@tenure/kube';
import { matchesGlob } from '@tenure/text';
import { LRUCache } from 'lru-cache';
import { catalogueEntry, type CatalogueEntry } from './schema';
import { shipped } from './entries';

export const CLAIM_PROTECTION = 'kubernetes.io/pvc-protection';
export const VOLUME_PROTECTION = 'kubernetes.io/pv-protection';

type Type = Pick<Resource, 'apiVersion' | 'plural'>;

const covers = (patterns: string[], text: string): boolean => patterns.some((pattern) => matchesGlob(pattern, text));

/** What is known of finalizers. The first entry that matches counts, and those of the configuration come first. */
export class Catalogue {
  private parsed: CatalogueEntry[] | undefined;
  /** Thousands of objects may share a finalizer, and each search matches over a hundred patterns. */
  private readonly found = new LRUCache<string, { entry: CatalogueEntry | undefined }>({ max: 1000 });

  constructor(private readonly configured: CatalogueEntry[] = []) {}

  private get entries(): CatalogueEntry[] {
    return (this.parsed ??= [...this.configured, ...shipped.map((entry) => catalogueEntry.parse(entry))]);
  }

  entryFor(type: Type, finalizer: string): CatalogueEntry | undefined {
    const plural = qualifiedPlural(type);
    const key = `${plural} ${finalizer}`;
    const answer = this.found.get(key) ?? {
      entry: this.entries.find(
        ({ finalizers, resources }) => covers(finalizers, finalizer) && covers(resources, plural),
      ),
    };
    this.found.set(key, answer);
    return answer.entry;
  }

  /** The entries whose finalizer is usually found on this kind. */
  entriesOn(type: Type & Pick<Served, 'categories'>): CatalogueEntry[] {
    const names = [qualifiedPlural(type), ...(type.categories ?? []).map((each) => `category:${each}`)];
    return this.entries.filter(({ resources, foundOn = resources.filter((each) => each !== '*') }) =>
      names.some((name) => covers(foundOn, name)),
    );
  }

  /** Whether the control plane removes this finalizer. Deleting a namespace cannot stop the control plane. */
  isBuiltIn(type: Type, finalizer: string): boolean {
    return this.entryFor(type, finalizer)?.controller.runs === 'control-plane';
  }
}

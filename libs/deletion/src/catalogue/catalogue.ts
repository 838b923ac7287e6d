import { qualifiedPlural, type Resource } from '@tenure/kube';
import { matchesGlob } from '@tenure/text';
import { catalogueEntry, type CatalogueEntry } from './schema';
import { shipped } from './entries';

export const CLAIM_PROTECTION = 'kubernetes.io/pvc-protection';
export const VOLUME_PROTECTION = 'kubernetes.io/pv-protection';

/** What is known of finalizers. The first entry that matches counts, and those of the configuration come first. */
export class Catalogue {
  private entries: CatalogueEntry[] | undefined;

  constructor(private readonly configured: CatalogueEntry[] = []) {}

  entryFor(type: Pick<Resource, 'apiVersion' | 'plural'>, finalizer: string): CatalogueEntry | undefined {
    this.entries ??= [...this.configured, ...shipped.map((entry) => catalogueEntry.parse(entry))];
    const plural = qualifiedPlural(type);
    return this.entries.find(
      ({ finalizers, resources }) =>
        finalizers.some((pattern) => matchesGlob(pattern, finalizer)) &&
        resources.some((pattern) => matchesGlob(pattern, plural)),
    );
  }

  /** Whether the control plane removes this finalizer. Deleting a namespace cannot stop the control plane. */
  isBuiltIn(type: Pick<Resource, 'apiVersion' | 'plural'>, finalizer: string): boolean {
    return this.entryFor(type, finalizer)?.controller.runs === 'control-plane';
  }
}

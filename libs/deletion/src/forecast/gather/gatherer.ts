import { unlisted } from '@tenure/controller';
import type { TenureError } from '@tenure/errors';
import { eventFor, type Identity, type Kind } from '@tenure/events';
import type { Unchecked } from '@tenure/findings';
import {
  preferredResources,
  qualifiedPlural,
  type KubeObject,
  type ListOptions,
  type Resource,
  type Served,
} from '@tenure/kube';
import type { Catalogue } from '../../catalogue/catalogue';
import type { Evidence } from '../../read/evidence';
import { listEveryKind } from '../../read/every-kind';
import { finalizersOf, type Item } from '../../read/item';
import type { BlindSpot, Hold } from '../facts';

/** Makes the reads for one namespace's forecast, and records each one that fails with what is then at stake. */
export class Gatherer {
  readonly unchecked: Unchecked[] = [];
  readonly blindSpots = new Set<BlindSpot>();
  readonly failures: TenureError[] = [];

  constructor(
    readonly evidence: Evidence,
    readonly catalogue: Catalogue,
    /** The namespace's name. */
    readonly name: string,
  ) {}

  holdsOn(item: Item): Hold[] {
    return finalizersOf(item)
      .filter((finalizer) => !this.catalogue.isBuiltIn(item.type, finalizer))
      .map((finalizer) => ({ item, finalizer, entry: this.catalogue.entryFor(item.type, finalizer) }));
  }

  failed(entry: Unchecked, error: TenureError | undefined, spot: BlindSpot | undefined): void {
    this.unchecked.push(entry);
    if (spot) this.blindSpots.add(spot);
    if (error?.errorClass === 'Transient') this.failures.push(error);
  }

  async served(): Promise<Served[]> {
    return preferredResources(await this.evidence.discovery());
  }

  /** What `pick` keeps of a list. Forecasts of other namespaces share the answer, so `pick` must not depend on this one. */
  async collect<T>(
    purpose: string,
    type: Resource,
    options: ListOptions,
    pick: (object: KubeObject) => T[],
    spot: BlindSpot | undefined,
  ): Promise<T[]> {
    const listed = await this.evidence.collect(purpose, type, options, pick);
    if ('objects' in listed) return listed.objects;
    if (!listed.error.is('KindMissing'))
      this.failed(unlisted(type, options.namespace, listed.error), listed.error, spot);
    return [];
  }

  /** Lists a cluster-scoped kind into the survey's cache, where the causes read it too. */
  async cached<T extends Identity>(kind: Kind<T>, spot?: BlindSpot): Promise<T[]> {
    const error = await this.evidence.context.load(kind);
    if (error) this.failed(unlisted(kind, undefined, error), error, spot);
    return this.evidence.context.list(kind);
  }

  /** A kind's projections. A namespaced kind is listed afresh, because `watch.namespaces` may narrow the cache. */
  async projected<T extends Identity>(kind: Kind<T>, spot: BlindSpot | undefined, namespace?: string): Promise<T[]> {
    if (!kind.namespaced) return this.cached(kind, spot);
    const { custom, labelSelector, pageSize } = kind;
    if (custom && !(await this.served()).some((each) => qualifiedPlural(each) === qualifiedPlural(kind))) return [];
    const project = (raw: KubeObject) => [eventFor(kind, raw)];
    const events = await this.collect('projected', kind, { namespace, labelSelector, pageSize }, project, spot);
    return events.flatMap((event) => {
      if (event.type === 'malformed')
        this.failed({ what: `${kind.kind} ${event.key}`, why: event.why }, undefined, spot);
      return event.type === 'updated' ? [event.object] : [];
    });
  }

  /** The metadata of the objects that carry these labels, in the whole cluster. `complete` is false if a list failed. */
  async labelled(
    labelSelector: string,
    spot: BlindSpot | undefined,
    wanted: (type: Served) => boolean = () => true,
  ): Promise<{ items: Item[]; complete: boolean }> {
    const options = { labelSelector, metadataOnly: true };
    const { items, failures } = await listEveryKind(this.evidence, wanted, (type) =>
      this.evidence.collect('labelled', type, options, (object) => [object]),
    );
    for (const { error } of failures) {
      const why = `not every kind can be listed across the cluster (${error.reason})`;
      this.failed({ what: `the objects that are labelled ${labelSelector}`, why }, error, spot);
    }
    return { items, complete: failures.length === 0 };
  }
}

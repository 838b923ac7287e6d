import { Definitions, Namespaces, type Kind } from '@tenure/events';
import { qualifiedPlural, type KubeReader, type Sink } from '@tenure/kube';
import type { WatchedKind } from '@tenure/manifest';
import { Precondition, type PreconditionCheck } from './precondition';
import { kindServed, namespaceExists, namespaceReadable } from './precondition-checks';
import type { RulesReviews } from './rules-reviews';

export interface PreconditionsOptions {
  api: KubeReader;
  reviews: RulesReviews;
  plan: WatchedKind[];
  relistMs: number;
  signal: AbortSignal;
  /** Whether this kind is being watched, so that its events will arrive. */
  isWatched: (eventKind: Kind) => boolean;
}

interface Entry {
  precondition: Precondition;
  /** With `name`, the CRD or the Namespace whose events can change the precondition. */
  eventKind: Kind;
  name: string;
  /** While it is unmet, the precondition relies on such an event instead of polling. */
  waitsForEvent: boolean;
}

/** The preconditions that the scopes share. Each is checked again at an event about its CRD or Namespace. */
export class Preconditions {
  private readonly entries = new Map<string, Entry>();

  constructor(private readonly parts: PreconditionsOptions) {}

  /**
   * The preconditions of one scope. That of the namespace comes first, so that it is reported even while the kind is
   * not installed.
   */
  before({ kind, optional }: WatchedKind, namespace: string | undefined): Precondition[] {
    const served = kind.custom ? [this.served(kind)] : [];
    return namespace === undefined ? served : [optional ? this.exists(namespace) : this.readable(namespace), ...served];
  }

  run(): Promise<void>[] {
    return [...this.entries.values()].map(({ precondition }) => precondition.run());
  }

  /** Checks again the unmet preconditions that wait for an event of this kind, because one may have been missed. */
  recheckWaiting(kind: Kind, names?: Set<string>): void {
    for (const { precondition, eventKind, name, waitsForEvent } of this.entries.values()) {
      if (eventKind === kind && waitsForEvent && precondition.unavailability && (names?.has(name) ?? true))
        precondition.invalidate();
    }
  }

  /** Wraps a sink, so that its CRDs and Namespaces also reach the preconditions. */
  listeningTo(kind: Kind, sink: Sink): Sink {
    if (kind !== Definitions && kind !== Namespaces) return sink;
    return {
      page: (objects) => {
        this.recheckWaiting(kind, new Set(objects.map(({ metadata }) => metadata.name)));
        return sink.page(objects);
      },
      listed: () => sink.listed(),
      changed: (event) => {
        for (const { precondition, eventKind, name } of this.entries.values())
          if (eventKind === kind && name === event.object.metadata.name) precondition.invalidate();
        return sink.changed(event);
      },
    };
  }

  private served(kind: Kind): Precondition {
    const { api, isWatched, relistMs } = this.parts;
    return this.shared(
      Definitions,
      qualifiedPlural(kind),
      true,
      kindServed(api, kind, () => isWatched(Definitions), relistMs),
    );
  }

  private exists(namespace: string): Precondition {
    const { api, isWatched, relistMs } = this.parts;
    return this.shared(
      Namespaces,
      namespace,
      true,
      namespaceExists(api, namespace, () => isWatched(Namespaces), relistMs),
    );
  }

  private readable(namespace: string): Precondition {
    const { api, reviews, plan } = this.parts;
    // The right to a kind that is watched across the cluster says nothing of any one namespace.
    const kinds = plan.filter((each) => !each.optional && each.namespaces.includes(namespace)).map(({ kind }) => kind);
    return this.shared(Namespaces, namespace, false, namespaceReadable(api, reviews, namespace, kinds));
  }

  private shared(eventKind: Kind, name: string, waitsForEvent: boolean, condition: PreconditionCheck): Precondition {
    const key = JSON.stringify([eventKind.token, name, waitsForEvent]);
    const entry = this.entries.get(key) ?? {
      precondition: new Precondition(condition, this.parts.signal),
      eventKind,
      name,
      waitsForEvent,
    };
    this.entries.set(key, entry);
    return entry.precondition;
  }
}

import { Definitions, Namespaces, type Kind } from '@tenure/events';
import { qualifiedPlural, type KubeReader, type Sink } from '@tenure/kube';
import type { WatchedKind } from '@tenure/manifest';
import { Precondition, type PreconditionCheck } from './precondition';
import { kindServed, namespaceExists, namespaceReadable } from './precondition-checks';

export interface PreconditionsOptions {
  api: KubeReader;
  plan: WatchedKind[];
  relistMs: number;
  signal: AbortSignal;
  /** Whether events of this kind can be counted on. */
  isWatched: (cue: Kind) => boolean;
}

interface Entry {
  precondition: Precondition;
  /** The CRD or the Namespace whose events concern the precondition. */
  cue: Kind;
  name: string;
  /** While shut it waits for such an event, and does not retry by itself. */
  waitsForEvent: boolean;
}

/** The preconditions that the scopes share. Events about CRDs and Namespaces open and shut them without polling. */
export class Preconditions {
  private readonly entries = new Map<string, Entry>();

  constructor(private readonly parts: PreconditionsOptions) {}

  /** A bad namespace comes first, so that it is reported even while the kind is not installed. */
  before({ kind, optional }: WatchedKind, namespace: string | undefined): Precondition[] {
    const served = kind.custom ? [this.served(kind)] : [];
    return namespace === undefined ? served : [optional ? this.exists(namespace) : this.readable(namespace), ...served];
  }

  run(): Promise<void>[] {
    return [...this.entries.values()].map(({ precondition }) => precondition.run());
  }

  /** Events of this kind may have been missed, so the preconditions that are waiting for one look again. */
  distrust(kind: Kind, names?: Set<string>): void {
    for (const { precondition, cue, name, waitsForEvent } of this.entries.values()) {
      if (cue === kind && waitsForEvent && precondition.unavailability && (names?.has(name) ?? true))
        precondition.poke();
    }
  }

  listeningTo(kind: Kind, sink: Sink): Sink {
    if (kind !== Definitions && kind !== Namespaces) return sink;
    return {
      page: (objects) => {
        this.distrust(kind, new Set(objects.map(({ metadata }) => metadata.name)));
        return sink.page(objects);
      },
      listed: () => sink.listed(),
      changed: (event) => {
        for (const { precondition, cue, name } of this.entries.values())
          if (cue === kind && name === event.object.metadata.name) precondition.poke();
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
    const { api, plan } = this.parts;
    // The right to a kind that is watched across the cluster says nothing of any one namespace.
    const kinds = plan.filter((each) => !each.optional && each.namespaces.includes(namespace)).map(({ kind }) => kind);
    return this.shared(Namespaces, namespace, false, namespaceReadable(api, namespace, kinds));
  }

  private shared(cue: Kind, name: string, waitsForEvent: boolean, rules: PreconditionCheck): Precondition {
    const key = JSON.stringify([cue.token, name, waitsForEvent]);
    const entry = this.entries.get(key) ?? {
      precondition: new Precondition(rules, this.parts.signal),
      cue,
      name,
      waitsForEvent,
    };
    this.entries.set(key, entry);
    return entry.precondition;
  }
}

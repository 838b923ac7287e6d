import { resource, type KubeClient, type KubeObject } from '@tenure/kube';

export const CONFIG_MAPS = resource('v1', 'ConfigMap', 'configmaps', 'namespaced');
export const LEDGER_LABEL = 'tenure.dev/ledger';

export type ConfigMap = KubeObject & { data?: Record<string, string> };

/** Where an installation keeps its ledger: its own namespace, and its `bus.prefix`. */
export interface LedgerPlace {
  namespace: string;
  prefix: string;
}

/** Values that are spread over a fixed number of ConfigMaps, because one holds only 1 MiB. RBAC lists their names. */
export class Shards {
  readonly names: string[];
  readonly labelSelector: string;
  private readonly label: string;

  constructor(
    readonly place: LedgerPlace,
    part: 'ledger' | 'followed',
    count: number,
  ) {
    this.names = Array.from({ length: count }, (_, index) => `${place.prefix}-${part}-${index}`);
    this.label = part;
    this.labelSelector = `${LEDGER_LABEL}=${part}`;
  }

  /** `id` is in hexadecimal. */
  nameFor(id: string): string {
    return this.names[parseInt(id.slice(0, 2), 16) % this.names.length] ?? '';
  }

  /**
   * Sets these keys, and removes those that are null. Other keys stay. `exists` is false if the ConfigMap must be made
   * first. With `resourceVersion`, the write is a Conflict if the ConfigMap has changed since.
   */
  async write(
    client: KubeClient,
    name: string,
    data: Record<string, string | null>,
    options: { exists: boolean; resourceVersion?: string | undefined; signal?: AbortSignal | undefined },
  ): Promise<ConfigMap> {
    const { exists, resourceVersion, signal } = options;
    const id = { name, namespace: this.place.namespace };
    if (!exists) {
      // RBAC can limit a create to certain names only if it is an apply.
      const metadata = { ...id, labels: { [LEDGER_LABEL]: this.label } };
      await client.apply(CONFIG_MAPS, id, { apiVersion: 'v1', kind: 'ConfigMap', metadata }, { signal });
    }
    return client.patch<ConfigMap>(CONFIG_MAPS, id, { metadata: { resourceVersion }, data }, { signal });
  }
}

export const ledgerShards = (place: LedgerPlace): Shards => new Shards(place, 'ledger', 4);
export const followedShards = (place: LedgerPlace): Shards => new Shards(place, 'followed', 16);

export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

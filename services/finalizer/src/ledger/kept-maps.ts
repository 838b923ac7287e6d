import { backoffMs, pause } from '@tenure/async';
import { classify, isBug, type TenureError } from '@tenure/errors';
import { KubeReader, listAndWatch, OptionalRights, type KubeClient, type KubeObject } from '@tenure/kube';
import { CONFIG_MAPS, LEDGER_LABEL, ledgerShards, type ConfigMap, type LedgerPlace, type Shards } from '@tenure/ledger';

const RETRY_MS = 15_000;

/** The ledger's ConfigMaps, mirrored in memory. An installation may lack the rights to them, and must still run. */
export class KeptMaps {
  /** Why the ConfigMaps cannot be read, or why the last write to one failed. */
  readonly problems = new Map<string, TenureError>();
  /** `undefined` until they have been listed, and whenever they cannot be. */
  private maps: Map<string, ConfigMap> | undefined;
  private readonly retryAt = new Map<string, number>();
  private readonly rights = new OptionalRights(RETRY_MS);

  constructor(
    private readonly client: KubeClient,
    readonly place: LedgerPlace,
    private readonly signal: AbortSignal,
    private readonly onChange: () => void,
  ) {}

  get isListed(): boolean {
    return this.maps !== undefined;
  }

  get(name: string): ConfigMap | undefined {
    return this.maps?.get(name);
  }

  async watch(relistMs: number): Promise<void> {
    const { signal } = this;
    for (let failures = 0; !signal.aborted;) {
      try {
        await this.requireRights();
        await this.listAndWatch(relistMs);
        failures = 0;
      } catch (thrown) {
        const error = classify(thrown);
        if (isBug(error)) throw error;
        // A short outage of the API server is not worth a report.
        if (++failures > 5 || error.errorClass === 'Denied') this.note('list', error);
        this.maps = undefined;
        await pause(error.errorClass === 'Denied' ? RETRY_MS : backoffMs(failures, error, { maxMs: 5000 }), signal);
      }
    }
  }

  /**
   * Resolves to false if the write failed, which `problems` then explains unless it was a conflict. With `guarded`, the
   * write fails if the ConfigMap has changed since it was read.
   */
  async write(shards: Shards, name: string, data: Record<string, string | null>, guarded: boolean): Promise<boolean> {
    if (Object.keys(data).length === 0) {
      // An earlier write may have failed only in its reply, or another replica may have made it since.
      this.note(name, undefined);
      return true;
    }
    if (!this.maps || performance.now() < (this.retryAt.get(name) ?? 0)) return false;
    const map = this.get(name);
    const resourceVersion = guarded ? map?.metadata.resourceVersion : undefined;
    try {
      this.keep(await shards.write(this.client, name, data, { exists: !!map, resourceVersion, signal: this.signal }));
      this.note(name, undefined);
      return true;
    } catch (thrown) {
      const error = classify(thrown);
      if (isBug(error)) throw error;
      if (error.errorClass === 'Conflict' || error.is('Cancelled')) return false;
      this.retryAt.set(name, performance.now() + (error.errorClass === 'Transient' ? 2000 : RETRY_MS));
      this.note(name, error);
      return false;
    }
  }

  /** Asking first lets a trial say at its start that it will keep nothing, and causes no 403. */
  private async requireRights(): Promise<void> {
    const api = new KubeReader(this.client, this.signal);
    const { namespace } = this.place;
    await this.rights.require(api, 'list', CONFIG_MAPS, { namespace });
    await this.rights.require(api, 'patch', CONFIG_MAPS, { namespace, name: ledgerShards(this.place).names[0] });
  }

  private listAndWatch(relistMs: number): Promise<void> {
    const listed: KubeObject[] = [];
    const options = { namespace: this.place.namespace, labelSelector: LEDGER_LABEL, relistMs, signal: this.signal };
    return listAndWatch(this.client, CONFIG_MAPS, options, {
      page: (objects) => void listed.push(...objects),
      listed: () => {
        this.maps = new Map();
        for (const map of listed.splice(0)) this.keep(map);
        this.note('list', undefined);
        this.onChange();
      },
      changed: ({ type, object }) => {
        if (type === 'DELETED') this.maps?.delete(object.metadata.name);
        else this.keep(object);
        this.onChange();
      },
    });
  }

  /** The watch may deliver a version that is older than the reply to this replica's own write. */
  private keep({ metadata, data }: ConfigMap): void {
    const held = this.get(metadata.name)?.metadata.resourceVersion ?? 0;
    if (Number(metadata.resourceVersion) < Number(held)) return;
    this.maps?.set(metadata.name, { metadata: { ...metadata, managedFields: undefined }, data });
  }

  private note(topic: string, error: TenureError | undefined): void {
    if (error?.is('Cancelled') || this.problems.get(topic)?.message === error?.message) return;
    if (error) this.problems.set(topic, error);
    else this.problems.delete(topic);
    this.onChange();
  }
}

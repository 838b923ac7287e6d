import { Connection } from '@temporalio/client';
import { pause } from '@tenure/async';
import { resource } from '@tenure/kube';
import {
  clusterSecret,
  eventually,
  namespace,
  temporalCluster,
  temporalNamespace,
  tenant,
  TENANT_LABEL,
  tenantStatus,
  uniqueName,
  volume,
  type Applied,
} from '../../support';
import type { NodeSandbox } from './node';

const VOLUMES = resource('v1', 'PersistentVolume', 'persistentvolumes', 'cluster');
const TEMPORAL_NAMESPACES = resource('temporal.io/v1beta1', 'TemporalNamespace', 'temporalnamespaces', 'namespaced');
const TENANTS = resource('capsule.clastix.io/v1beta2', 'Tenant', 'tenants', 'cluster');

/** With these settings, Tenure repairs what `Churn` breaks without waiting for an operator or a rate limit. */
export const PROMPT = { argocd: { minEditInterval: '1s' }, tenants: { capsuleGrace: '1s' } };

const ROUND_MS = 2000;
/** Fewer than `limits.externalDeletions` allows. */
const MOST_ROUNDS = 90;

/** Causes all four incidents again and again, each time with new objects. */
export class Churn {
  /** How many times each incident has been caused. */
  rounds = 0;
  private readonly name = uniqueName('churn');
  private readonly stopping = new AbortController();
  private readonly list = clusterSecret('argocd', this.name, {
    namespaces: [this.name],
    annotations: { 'tenure.dev/prune': 'missing' },
  });
  private readonly temporal: Connection;
  private running: Promise<void>;

  constructor(private readonly sandbox: NodeSandbox) {
    this.temporal = Connection.lazy({ address: sandbox.temporal.address });
    sandbox.defer(() => this.temporal.close());
  }

  /** Runs `during` while the churn goes on, and then waits until everything is repaired. */
  async around(during: () => Promise<unknown>) {
    const [owner] = await this.sandbox.apply(tenant(this.name, { status: tenantStatus([this.name]) }));
    const cluster = temporalCluster('workflows', 'prod', { ready: false });
    await this.sandbox.apply(namespace(this.name, { tenant: owner }), cluster, this.list);
    this.running = this.run();
    await Promise.all([this.running, during().finally(() => this.stopping.abort())]);
    await eventually(async () => expect(await this.unrepaired()).toEqual([]), { timeout: 90_000, interval: 500 });
    // Nothing was repaired by taking too much away.
    expect(await this.listed()).toEqual([this.name]);
    expect(await this.volumes()).toHaveLength(this.rounds);
  }

  /** Resolves once a whole round has been caused since the call. */
  async nextRound() {
    const target = this.rounds + 2;
    await eventually(() => this.rounds >= Math.min(target, MOST_ROUNDS));
  }

  private async run() {
    const { signal } = this.stopping;
    while (!signal.aborted && this.rounds < MOST_ROUNDS) {
      await this.round(`${this.name}-${this.rounds}`);
      this.rounds++;
      await pause(ROUND_MS, signal);
    }
  }

  private async round(name: string) {
    const { sandbox } = this;
    const labels = { churn: this.name };
    await sandbox.apply(volume(name, { labels, claim: { namespace: this.name, name } }));

    const retention = { seconds: 86_400 as never };
    await this.temporal.workflowService.registerNamespace({
      namespace: name,
      workflowExecutionRetentionPeriod: retention,
    });
    await sandbox.remove((await sandbox.apply(temporalNamespace('workflows', name, { cluster: 'prod', labels })))[0]);

    const [owner] = await sandbox.apply(tenant(name, { labels }));
    const [doomed] = await sandbox.apply(namespace(name, { tenant: owner }));
    await sandbox.setStatus(owner, tenantStatus([name]));
    // This conflicts, and is repeated, if Tenure edits the list at the same moment.
    await eventually(async () => {
      const secret = await sandbox.read<Applied & { data: { namespaces: string } }>(this.list);
      const stringData = { namespaces: `${atob(secret.data.namespaces)},${name}` };
      await sandbox.patch(this.list, { metadata: { resourceVersion: secret.metadata.resourceVersion }, stringData });
    });
    await sandbox.remove(doomed);
  }

  private volumes() {
    return this.sandbox.client.list(VOLUMES, { labelSelector: `churn=${this.name}` });
  }

  private async listed() {
    return atob((await this.sandbox.read<{ data: { namespaces: string } }>(this.list)).data.namespaces).split(',');
  }

  private async unrepaired() {
    const [{ client }, ours] = [this.sandbox, { labelSelector: `churn=${this.name}` }];
    const tenants = await client.list<Applied & { status: { size: number } }>(TENANTS, ours);
    const { namespaces: onServer } = await this.temporal.workflowService.listNamespaces({ pageSize: 1000 });
    const names = (objects: { metadata: { name: string } }[]) => objects.map(({ metadata }) => metadata.name);
    const left = {
      'unlabelled volume': names(
        (await this.volumes()).filter(({ metadata }) => metadata.labels[TENANT_LABEL] !== this.name),
      ),
      'held TemporalNamespace': names(await client.list(TEMPORAL_NAMESPACES, ours)),
      'Temporal namespace': onServer
        .map(({ namespaceInfo }) => namespaceInfo.name)
        .filter((name) => new RegExp(`^${this.name}-\\d+$`).test(name)),
      'stale Tenant': names(tenants.filter(({ status }) => status.size !== 0)),
      'listed namespace': (await this.listed()).filter((name) => name !== this.name),
    };
    return Object.entries(left).flatMap(([what, each]) => each.map((name) => `${what} ${name}`));
  }
}

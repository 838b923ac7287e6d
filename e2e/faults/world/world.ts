import { randomUUID } from 'node:crypto';
import { pause } from '@tenure/async';
import { classify } from '@tenure/errors';
import * as sandbox from '@tenure/sandbox';
import { testCrds } from '../../support/crds';
import { serviceAccount } from '../../support/service-account';
import { bucketCrd } from './ledger';
import { Bus } from './bus';
import { Fleet } from './fleet';
import { History } from './history';
import { TemporalServer } from './temporal';

export const ALL_RIGHTS = [{ resources: ['*'], verbs: ['*'] }];

/** TemporalClusters that all lead to the one server. The first is never Ready, the second always, and the third flaps. */
export const CLUSTERS = ['main', 'healthy', 'flapping'];

export interface WorldOptions {
  command: string;
  layout: sandbox.ServiceName[][];
  role?: 'companion' | 'standalone';
  clusteredBus?: boolean;
  temporal?: boolean;
  controllers?: boolean;
  /** More variables for Tenure's processes. */
  env?: Record<string, string>;
}

/** The servers of one run. They end with its process. */
export class World {
  readonly history = new History();
  readonly bus = new Bus();
  readonly temporal = new TemporalServer();
  /** In every cluster Secret. */
  readonly argoToken = `planted-${randomUUID()}`;
  /** Each token that Tenure has been given for the API server, the current one last. */
  readonly tokens: string[] = [];
  /** The objects for which the stand-in of a healthy operator failed or fell behind, so that Tenure may step in. */
  readonly neglected = new Set<string>();
  cluster: sandbox.ControlPlane;
  account: Awaited<ReturnType<typeof serviceAccount>>;
  spans: sandbox.SpanReceiver;
  fleet: Fleet;

  constructor(readonly options: WorldOptions) {}

  get standalone() {
    return this.options.role === 'standalone';
  }

  /** Starts all but Tenure. */
  async start() {
    const { command, layout, role, clusteredBus = false, temporal = true, controllers } = this.options;
    const apiServerArgs = ['--storage-media-type=application/json'];
    [this.cluster, this.spans] = await Promise.all([
      sandbox.startControlPlane({ audit: true, crds: [...testCrds(), bucketCrd()], apiServerArgs, controllers }),
      sandbox.startSpanReceiver({ limit: 50_000 }),
      this.bus.start(clusteredBus),
      temporal && this.temporal.start(),
    ]);
    await this.history.follow(this.cluster.etcdUrl);
    this.account = await serviceAccount(this.cluster, ALL_RIGHTS, { name: 'tenure' });
    const tokenFile = this.giveToken(this.account.token);
    // The relist interval stays at ten minutes: a shorter one would paper over every event that was lost.
    const config = {
      bus: { replicas: this.bus.nodes.length },
      tenants: { role },
      temporal: {
        addresses: temporal
          ? Object.fromEntries(CLUSTERS.map((name) => [`temporal/${name}`, this.temporal.relayAddress]))
          : {},
      },
      argocd: { minEditInterval: '2s' },
      limits: { externalDeletions: { count: 10_000 } },
    };
    const env = { ...this.spans.env, OTEL_BSP_SCHEDULE_DELAY: '1000', NATS_TOKEN: this.bus.token, ...this.options.env };
    this.fleet = new Fleet({ command, nats: this.bus.url, config, env });
    for (const services of layout) await this.fleet.enlist(this.cluster, tokenFile, services);
    return this;
  }

  async startTenure(changes: Partial<sandbox.TenureOptions> = {}) {
    for (const member of this.fleet.members) await this.fleet.launch(member, changes);
    await this.fleet.ready();
  }

  giveToken(token: string) {
    this.tokens.push(token);
    return this.cluster.scratch.write('token', token);
  }

  /** Keeps trying while the API server is away. A conflict, or an object that has gone, gives nothing. */
  async persist<T>(call: () => Promise<T>): Promise<T | undefined> {
    for (const deadline = Date.now() + 90_000; ; await pause(200)) {
      try {
        return await call();
      } catch (error) {
        const { errorClass } = classify(error);
        if (errorClass === 'Conflict' || errorClass === 'Gone') return undefined;
        if (errorClass === 'Terminal' || Date.now() > deadline) throw error;
      }
    }
  }

  /** Gives the object as it is, also if an earlier try made it and the answer was lost. */
  async create(manifest: sandbox.Manifest) {
    const { client } = this.cluster;
    const made = await this.persist(async () =>
      client.create<sandbox.Applied>(await sandbox.resourceOf(client, manifest), manifest, {
        fieldManager: 'workload',
      }),
    );
    return made ?? this.read(manifest);
  }

  read(object: sandbox.Reference) {
    return this.persist(() => sandbox.read(this.cluster.client, object));
  }

  patch(object: sandbox.Reference, change: object, subresource?: 'status') {
    return this.persist(() => sandbox.patch(this.cluster.client, object, change, { subresource }));
  }

  /** Reads, and writes what `change` makes of that, until nobody has come between. */
  async update(object: sandbox.Reference, change: (live) => object | undefined, subresource?: 'status') {
    for (let live; (live = await this.read(object));) {
      const patch: { metadata?: object } | undefined = change(live);
      const metadata = { ...patch?.metadata, resourceVersion: live.metadata.resourceVersion };
      if (!patch || (await this.patch(object, { ...patch, metadata }, subresource))) return;
    }
  }

  remove(object: sandbox.Reference) {
    return this.persist(() => sandbox.remove(this.cluster.client, object));
  }

  /** Tenure's requests, from the API server's audit log. */
  requests() {
    return this.cluster.auditLog().filter(({ user }) => user.username === this.account.user);
  }

  /** Refused ones and Events included, but not the Lease or reviews. */
  writes() {
    return this.requests().filter(
      ({ verb, objectRef }) => !/^(get|list|watch)$/.test(verb) && !/^leases$|reviews$/.test(objectRef?.resource ?? ''),
    );
  }
}

import { randomUUID } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { jetstreamManager, type JetStreamManager, type StoredMsg } from '@nats-io/jetstream';
import { connect, type NatsConnection } from '@nats-io/transport-node';
import { freePort, LOOPBACK, startNats, type Nats } from '@tenure/sandbox';
import { eventually } from '../../support/waiting';

const FORMING_MS = 20_000;

/** One NATS server or a cluster of three, and a way into it that uses none of Tenure's code. */
export class Bus {
  readonly token = `planted-${randomUUID()}`;
  nodes: Nats[] = [];
  lastContents: string[] = [];

  get url() {
    return this.nodes.map(({ url }) => url).join();
  }

  async start(clustered: boolean) {
    const ports = clustered ? [await freePort(), await freePort(), await freePort()] : [];
    const routes = ports.map((port) => `nats://${LOOPBACK}:${port}`);
    const auth = ['--auth', this.token];
    if (!clustered) this.nodes.push(await startNats({ program: 'nats-server-2.15', args: auth }));
    for (const [index, route] of routes.entries()) {
      const cluster = [
        '--name',
        `node-${index}`,
        '--cluster_name',
        'rig',
        '--cluster',
        route,
        '--routes',
        routes.join(),
      ];
      this.nodes.push(await startNats({ program: 'nats-server-2.15', args: [...auth, ...cluster] }));
    }
    await this.answering();
  }

  /**
   * Until a stream can be made on all nodes. When nodes of NATS 2.10.27 dial each other at once, one is now and then
   * left out for good. They are then restarted, as a startup probe would.
   */
  async answering(restartsLeft = 4): Promise<unknown> {
    const probe = { name: 'probe', num_replicas: this.nodes.length };
    try {
      return await eventually(() => this.visit(({ streams }) => streams.add(probe), 500), { timeout: FORMING_MS });
    } catch (error) {
      if (restartsLeft === 0) throw error;
      for (const node of this.nodes) await node.restart();
      return this.answering(restartsLeft - 1);
    }
  }

  async visit<T>(use: (manager: JetStreamManager, connection: NatsConnection) => Promise<T>, timeout = 2000) {
    const connection = await connect({ servers: this.url.split(','), token: this.token, reconnect: false, timeout });
    try {
      return await use(await jetstreamManager(connection, { timeout, checkAPI: false }), connection);
    } finally {
      void connection.close();
    }
  }

  /** The message of each subject that matches one of the filters, which start after the stream's own subject. */
  latest(stream: 'events' | 'state' | 'audit', ...filters: string[]): Promise<StoredMsg[]> {
    return this.visit(async ({ streams }) => {
      const name = `tenure_${stream}`;
      const infos = await Promise.all(
        filters.map((filter) => streams.info(name, { subjects_filter: `tenure.${stream}.${filter}` })),
      );
      const subjects = infos.flatMap(({ state }) => Object.keys(state.subjects ?? {}));
      const messages = await Promise.all(
        subjects.map((subject) => streams.getMessage(name, { last_by_subj: subject })),
      );
      return messages.filter(Boolean);
    });
  }

  async findings(): Promise<{ reason: string; message: string; object: { name: string } }[]> {
    return (await this.latest('state', 'findings.>')).flatMap((message) => {
      try {
        return JSON.parse(message.string()).value?.findings ?? [];
      } catch {
        // A row that a fault has spoilt holds no finding.
        return [];
      }
    });
  }

  /** Keeps the last message of every subject as a JSON line, in `lastContents`. */
  async recordContents() {
    const messages = await Promise.all(
      (['events', 'state', 'audit'] as const).map((stream) => this.latest(stream, '>')),
    );
    this.lastContents = messages.flat().map((message) => {
      const headers = Object.fromEntries(message.header.keys().map((name) => [name, message.header.get(name)]));
      return JSON.stringify({ subject: message.subject, headers, body: message.string() });
    });
  }

  /**
   * The streams' bytes on disk, which also hold many messages that have since been replaced. The rest of the store is
   * left out: a NATS cluster writes the token of whoever makes a stream into its own log.
   */
  stored(): string {
    const blocks = this.nodes.flatMap(({ storeDir }) =>
      (readdirSync(storeDir, { recursive: true }) as string[])
        .filter((path) => /\/streams\/tenure_.*\.blk$/.test(path))
        .map((path) => join(storeDir, path)),
    );
    return blocks.map((path) => readFileSync(path, 'latin1')).join('\n');
  }
}

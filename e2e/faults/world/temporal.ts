import { connect, createServer, type Socket } from 'node:net';
import { Connection } from '@temporalio/client';
import { pause } from '@tenure/async';
import { listen, LOOPBACK, startTemporal, type Temporal } from '@tenure/sandbox';

const NOT_FOUND = 5;
const ALREADY_EXISTS = 6;
const REGISTERED = 1;
const RUNNING = 1;

/** Temporal's dev server. Tenure reaches it through a relay that can be slowed, and the rig directly. */
export class TemporalServer {
  server: Temporal;
  relayAddress: string;
  delayMs = 0;
  /** The ids of namespaces that the workload itself has cleaned up. */
  readonly discarded = new Set<string>();
  private connection: Connection;

  async start() {
    this.server = await startTemporal();
    const channelArgs = { 'grpc.max_reconnect_backoff_ms': 500, 'grpc.initial_reconnect_backoff_ms': 200 };
    this.connection = Connection.lazy({ address: this.server.address, interceptors: [], channelArgs });
    const relay = createServer((client) => {
      const upstream = connect(this.server.port, LOOPBACK);
      this.relay(client, upstream);
      this.relay(upstream, client);
    });
    this.relayAddress = `${LOOPBACK}:${await listen(relay)}`;
  }

  /** Makes the namespace or adopts it, as the operator does, and gives its id. */
  async register(namespace: string): Promise<string> {
    for (; ; await pause(200)) {
      const request = { namespace, workflowExecutionRetentionPeriod: { seconds: 86_400 } };
      await this.call((service) => service.registerNamespace(request), ALREADY_EXISTS);
      const info = (await this.call((service) => service.describeNamespace({ namespace }), NOT_FOUND))?.namespaceInfo;
      if (info?.state === REGISTERED) return info.id;
    }
  }

  async hasNamespace(id: string) {
    return (
      (await this.call((service) => service.describeNamespace({ id }), NOT_FOUND))?.namespaceInfo.state === REGISTERED
    );
  }

  /** One call, by name, as the operator makes it. Says whether the server answered well. */
  deleteByName(namespace: string) {
    return this.connection
      .withDeadline(Date.now() + 20_000, () => this.connection.operatorService.deleteNamespace({ namespace }))
      .then(
        () => true,
        ({ code }) => code === NOT_FOUND,
      );
  }

  async discard(namespaceId: string) {
    this.discarded.add(namespaceId);
    const send = () => this.connection.operatorService.deleteNamespace({ namespaceId });
    while (await this.hasNamespace(namespaceId))
      await this.connection.withDeadline(Date.now() + 5000, send).catch(() => pause(250));
  }

  async hasName(namespace: string) {
    return (await this.call((service) => service.describeNamespace({ namespace }), NOT_FOUND)) !== undefined;
  }

  /** Whether the server is running a deletion by this name or, with none, by id. */
  async isDeleting(name = '') {
    const execution = { workflowId: `temporal-sys-delete-namespace-workflow/${name}` };
    const describe = (service) => service.describeWorkflowExecution({ namespace: 'temporal-system', execution });
    return (await this.call(describe, NOT_FOUND))?.workflowExecutionInfo.status === RUNNING;
  }

  async createSchedule(namespace: string, scheduleId: string) {
    const startWorkflow = { workflowId: 'report', workflowType: { name: 'Report' }, taskQueue: { name: 'reports' } };
    const request = {
      namespace,
      scheduleId,
      requestId: crypto.randomUUID(),
      schedule: { spec: {}, action: { startWorkflow } },
    };
    await this.call((service) => service.createSchedule(request), ALREADY_EXISTS);
  }

  /** When the schedule was made, or nothing if there is none. Its workflow is asked, which needs no worker to answer. */
  async scheduleMadeAt(namespace: string, scheduleId: string): Promise<number | undefined> {
    const request = { namespace, execution: { workflowId: `temporal-sys-scheduler:${scheduleId}` } };
    const info = (await this.call((service) => service.describeWorkflowExecution(request), NOT_FOUND))
      ?.workflowExecutionInfo;
    return info?.status === RUNNING ? Number(info.startTime.seconds) * 1000 + info.startTime.nanos / 1e6 : undefined;
  }

  /** Keeps trying through an outage. An error with the `expected` code is an answer: nothing. */
  private async call<T>(use: (service: Connection['workflowService']) => Promise<T>, expected: number) {
    for (const deadline = Date.now() + 90_000; ; await pause(250)) {
      try {
        return await this.connection.withDeadline(Date.now() + 5000, () => use(this.connection.workflowService));
      } catch (error) {
        if (error.code === expected) return undefined;
        if (Date.now() > deadline) throw error;
      }
    }
  }

  private relay(from: Socket, to: Socket) {
    let sent: Promise<unknown> = Promise.resolve();
    const later = (send: () => void) => (sent = Promise.all([sent, this.delayMs && pause(this.delayMs)]).then(send));
    from.setNoDelay().on('data', (chunk) => later(() => to.destroyed || to.write(chunk)));
    from.on('error', () => undefined).on('close', () => later(() => to.destroy()));
  }
}

// The only file that loads Temporal's client, which is large. Import it with `import()`.
import { AsyncLocalStorage } from 'node:async_hooks';
import { subscribe } from 'node:diagnostics_channel';
import type { Socket } from 'node:net';
import { Connection, isGrpcServiceError } from '@temporalio/client';
import proto from '@temporalio/proto';
import { abortable, cancelled } from '@tenure/async';
import { TenureError } from '@tenure/errors';
import type { Telemetry } from '@tenure/telemetry';
import { describeResource, type ServerResource } from '../target';
import type { Certificate } from './certificate';
import type { Frontend } from './frontend-address';
import { obstacleOf, refusedById } from './refusals';

const DEADLINE_MS = 5000;
/** The server runs a workflow for it. */
const DELETE_NAMESPACE_DEADLINE_MS = 15_000;
const NOT_FOUND: number = 5;
const SYSTEM_NAMESPACE = 'temporal-system';
const DELETION_WORKFLOW = 'temporal-sys-delete-namespace-workflow';

// Closing a grpc-js channel leaves a socket open if it is still in its handshake, as each one to a frozen server is.
const dialling = new AsyncLocalStorage<Socket[]>();
subscribe('net.client.socket', (message) => dialling.getStore()?.push((message as { socket: Socket }).socket));

/** Only Temporal's own word counts: a proxy in front of it can answer NOT_FOUND too, but without these details. */
function saysAbsent(error: unknown): boolean {
  if (!isGrpcServiceError(error) || (error.code as number) !== NOT_FOUND) return false;
  const [status] = error.metadata.get('grpc-status-details-bin');
  return (
    Buffer.isBuffer(status) &&
    proto.google.rpc.Status.decode(status).details.some(({ type_url }) =>
      /\/temporal\.api\.errordetails\.v1\.(Namespace)?NotFoundFailure$/.test(type_url ?? ''),
    )
  );
}

/** One connection, for one piece of work. No call is repeated: the work queue does the retrying. */
export class TemporalConnection {
  private readonly connection: Connection;
  private readonly sockets: Socket[] = [];

  constructor(
    private readonly frontend: Frontend,
    certificate: Certificate | undefined,
    private readonly tracing: Telemetry['tracing'],
    private readonly signal: AbortSignal,
  ) {
    this.connection = Connection.lazy({
      address: frontend.address,
      tls: certificate && {
        serverNameOverride: frontend.tls?.serverName,
        serverRootCACertificate: certificate.ca,
        clientCertPair: { crt: certificate.cert, key: certificate.key },
      },
      interceptors: [],
      channelArgs: {
        'grpc.enable_retries': 0,
        'grpc.enable_http_proxy': 0,
        'grpc.service_config_disable_resolution': 1,
        'grpc.use_local_subchannel_pool': 1,
      },
    });
  }

  /** The id of the namespace that has this name now. Nothing if none has. */
  async namespaceId(namespace: string): Promise<string | undefined> {
    const answer = await this.call('describe', { namespace }, DEADLINE_MS, ({ workflowService }) =>
      workflowService.describeNamespace({ namespace }),
    );
    if (!answer) return undefined;
    const { id, name } = answer.namespaceInfo ?? {};
    if (!id || name !== namespace)
      throw obstacleOf(
        this.frontend,
        `describe Temporal namespace ${namespace}`,
        'the answer is about another namespace',
      );
    return id;
  }

  async has({ namespace, schedule }: ServerResource): Promise<boolean> {
    if ((await this.namespaceId(namespace)) === undefined) return false;
    if (schedule === undefined) return true;
    const answer = await this.call('describe', { namespace, schedule }, DEADLINE_MS, ({ workflowService }) =>
      workflowService.describeSchedule({ namespace, scheduleId: schedule }),
    );
    return answer !== undefined;
  }

  /** When the server began the deletion by this name that it is still running or, with no name, the one by id. */
  async deletingSince(namespace = ''): Promise<number | undefined> {
    const execution = { workflowId: `${DELETION_WORKFLOW}/${namespace}` };
    const answer = await this.call('describe', { namespace: SYSTEM_NAMESPACE }, DEADLINE_MS, ({ workflowService }) =>
      workflowService.describeWorkflowExecution({ namespace: SYSTEM_NAMESPACE, execution }),
    );
    const { startTime, closeTime } = answer?.workflowExecutionInfo ?? {};
    return startTime && !closeTime ? Number(startTime.seconds) * 1000 : undefined;
  }

  /**
   * By id if one is given, and otherwise by name. The server runs one deletion by id at a time, and answers any other
   * that comes meanwhile with the success of that one. Then this resolves to `crowded out`.
   */
  async deleteNamespace(namespace: string, namespaceId?: string): Promise<'deleted' | 'absent' | 'crowded out'> {
    const answer = await this.call('delete', { namespace }, DELETE_NAMESPACE_DEADLINE_MS, ({ operatorService }) =>
      operatorService.deleteNamespace(namespaceId === undefined ? { namespace } : { namespaceId }),
    ).catch((error: unknown) => {
      throw namespaceId === undefined ? error : refusedById(error);
    });
    if (!answer) return 'absent';
    return answer.deletedNamespace && !answer.deletedNamespace.startsWith(`${namespace}-deleted-`)
      ? 'crowded out'
      : 'deleted';
  }

  async deleteSchedule(namespace: string, schedule: string): Promise<'deleted' | 'absent'> {
    const answer = await this.call('delete', { namespace, schedule }, DEADLINE_MS, ({ workflowService }) =>
      workflowService.deleteSchedule({ namespace, scheduleId: schedule, identity: 'tenure' }),
    );
    return answer ? 'deleted' : 'absent';
  }

  async close(): Promise<void> {
    await this.connection.close();
    for (const socket of this.sockets) socket.destroy();
  }

  /** Resolves to nothing when Temporal says that the resource is not there. Closing the connection ends the call. */
  private call<T>(
    verb: 'describe' | 'delete',
    resource: ServerResource,
    deadlineMs: number,
    send: (connection: Connection) => Promise<T>,
  ): Promise<T | undefined> {
    const { connection, frontend, signal } = this;
    const attributes = {
      'rpc.system': 'grpc',
      'server.address': frontend.address,
      'temporal.cluster': frontend.cluster,
      'temporal.namespace': resource.namespace,
      'temporal.schedule': resource.schedule,
    };
    const noun = resource.schedule === undefined ? 'namespace' : 'schedule';
    return this.tracing.call(`${verb} Temporal ${noun}`, attributes, async () => {
      if (signal.aborted) throw cancelled();
      try {
        const sent = dialling.run(this.sockets, () =>
          connection.withDeadline(Date.now() + deadlineMs, () => send(connection)),
        );
        return await abortable(sent, signal);
      } catch (error) {
        if (saysAbsent(error)) return undefined;
        throw error instanceof TenureError
          ? error
          : obstacleOf(frontend, `${verb} ${describeResource(resource)}`, error);
      }
    });
  }
}

import { Client, Connection } from '@temporalio/client';
import { condition, namespace, temporalCluster, temporalNamespace, temporalSchedule } from '@tenure/sandbox';
import type { Extras, Reference, Tenure } from '@tenure/sandbox';
import { startGrpcProxy, type GrpcProxy } from './grpc-proxy';
import type { Sandbox } from './sandbox';
import { eventually, uniqueName } from './waiting';

export const FORCE = { 'temporal.io/force-delete': 'true' };
export const BLOCKED = 'tenure.dev/DeletionBlocked';
/** The dev server makes it, and every test's schedules are in it. */
export const SHARED_NAMESPACE = 'default';

/** What the operator writes once it has reached the server. */
export const PROVISIONED = { status: { conditions: [condition('Ready', true, 'Created')] } };

const orAbsent = (error: { code?: number }) => (error.code === 5 ? undefined : Promise.reject(error));

/** The `ExternalResourceLeft` records of one object. */
export const leftRecords = (tenure: Tenure, { kind, metadata: { namespace, name } }: Reference) =>
  tenure.logs().filter(({ outcome, object }) => {
    const ref = object as Record<string, string>;
    return outcome === 'left' && ref.kind === kind && ref.namespace === namespace && ref.name === name;
  });

/**
 * Plays the operator's part on the real server, for `count` sites. A site is a Kubernetes namespace whose
 * TemporalCluster `prod` is reached through a proxy of its own, so that tests can break theirs side by side.
 */
export function useTemporal(sandbox: Sandbox, count: number) {
  const free: { name: string; proxy: GrpcProxy }[] = [];
  const addresses: Record<string, string> = {};
  let connection: Connection;

  beforeAll(async () => {
    connection = Connection.lazy({ address: sandbox.temporal.address });
    sandbox.defer(() => connection.close());
    for (let index = 0; index < count; index++) {
      const [name, proxy] = [uniqueName('site'), await startGrpcProxy(sandbox.temporal.address)];
      sandbox.defer(proxy.stop);
      addresses[`${name}/prod`] = proxy.address;
      free.push({ name, proxy });
    }
  });

  const namespaceId = (name: string) =>
    connection.workflowService
      .describeNamespace({ namespace: name })
      .then(({ namespaceInfo }) => namespaceInfo?.id, orAbsent);

  const hasSchedule = (scheduleId: string) =>
    eventually(async () => ({
      answer: await connection.workflowService
        .describeSchedule({ namespace: SHARED_NAMESPACE, scheduleId })
        .catch(orAbsent),
    })).then(({ answer }) => answer !== undefined);

  async function register(name: string) {
    const retention = { seconds: 86_400 as never };
    await connection.workflowService.registerNamespace({
      namespace: name,
      workflowExecutionRetentionPeriod: retention,
    });
    return namespaceId(name);
  }

  const createSchedule = (scheduleId: string) =>
    new Client({ connection, namespace: SHARED_NAMESPACE }).schedule.create({
      scheduleId,
      spec: {},
      action: { type: 'startWorkflow', workflowType: 'Report', taskQueue: 'reports' },
    });

  const deleteAsOperator = (kind: string, name: string) =>
    kind === 'TemporalSchedule'
      ? connection.workflowService.deleteSchedule({ namespace: SHARED_NAMESPACE, scheduleId: name })
      : connection.operatorService.deleteNamespace({ namespace: name });

  /** Has the server show a running deletion by name, on a task queue that no worker serves. Returns the way to end it. */
  async function stallDeletion(name: string) {
    const { workflow } = new Client({ connection, namespace: 'temporal-system' });
    const workflowId = `temporal-sys-delete-namespace-workflow/${name}`;
    const handle = await workflow.start('Stalled', { workflowId, taskQueue: 'unserved' });
    return () => handle.terminate();
  }

  /** Its cluster is not Ready, unless `cluster` says so. With `null`, it has none. */
  async function site(cluster: (Extras & { ready?: boolean }) | null = {}) {
    const { name: home, proxy } = free.pop()!;
    const prod = temporalCluster(home, 'prod', { ready: false, ...cluster });
    await sandbox.apply(namespace(home), ...(cluster ? [prod] : []));
    const parent = temporalNamespace(home, SHARED_NAMESPACE, {
      cluster: 'prod',
      finalizers: [],
      ...PROVISIONED,
      spec: { allowDeletion: false },
    });

    /** An object of either kind, and what it stands for on the server. */
    async function stage(kind: string, { onServer = true, ...extras }: Extras & { onServer?: boolean } = {}) {
      const name = uniqueName('orders');
      const isSchedule = kind === 'TemporalSchedule';
      const manifest = isSchedule
        ? temporalSchedule(home, name, { temporalNamespace: SHARED_NAMESPACE, ...extras })
        : temporalNamespace(home, name, { cluster: 'prod', ...extras });
      if (onServer) await (isSchedule ? createSchedule(name) : register(name));
      const object = (await sandbox.apply(...(isSchedule ? [parent] : []), manifest)).at(-1)!;
      const exists = async () => (isSchedule ? hasSchedule(name) : (await namespaceId(name)) !== undefined);
      return { name, manifest, object, exists };
    }

    const deletions = () => proxy.calls.filter((method) => method.startsWith('Delete'));
    return { home, proxy, cluster: prod, parent, stage, deletions };
  }

  const conditionsOf = async (object: Reference) =>
    (await sandbox.read<{ status?: { conditions: Record<string, string>[] } }>(object))?.status?.conditions ?? [];

  return {
    config: { temporal: { addresses } },
    site,
    register,
    namespaceId,
    createSchedule,
    deleteAsOperator,
    stallDeletion,
    conditionsOf,
    gone: (object: Reference) => eventually(async () => expect(await sandbox.read(object)).toBeUndefined()),
    /** Waits for the object's condition to give this reason, and returns its message. */
    blocked: (object: Reference, reason: string) =>
      eventually(async () => {
        const ours = (await conditionsOf(object)).find(({ type }) => type === BLOCKED);
        expect(ours).toMatchObject({ status: 'True', reason });
        return ours!.message;
      }),
  };
}

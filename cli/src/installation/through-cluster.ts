import type { V1Pod, V1Secret } from '@kubernetes/client-node';
import type { BusSession } from '@tenure/bus';
import { classify, UsageError } from '@tenure/errors';
import { forwardPort, keyOf, PODS, resource, type KubeReader, type ObjectId, type Raw } from '@tenure/kube';
import { visitInstallation } from '@tenure/service';
import { command } from '@tenure/text';
import { parse } from 'yaml';
import * as z from 'zod';
import { connect, type Connection } from '../connect';
import type { InstallationOptions } from '../options';
import { findInstallation, type Installation } from './find';
import { settingsOf } from './settings';

const SECRETS = resource('v1', 'Secret', 'secrets', 'namespaced');
const NATS_PORT = 4222;
const PASS_NATS = 'pass --nats URL, or set NATS_URL';

/** A user of the bundled NATS. The chart's Role of the same name may read its password. */
const login = 'reader';

/** What the chart writes to `on-call.json`: the labels of the pods that run NATS, and the Secret of each login. */
const routeSchema = z.object({ pods: z.record(z.string(), z.string()), secrets: z.record(z.string(), z.string()) });

function routeTo({ id, files }: Installation): z.infer<typeof routeSchema> {
  const text = files['on-call.json'];
  if (text === undefined)
    throw new UsageError(`installation ${keyOf(id)} has no login for this command: upgrade its chart, or ${PASS_NATS}`);
  const { data } = routeSchema.safeParse(parse(text, { logLevel: 'silent' }));
  if (!data) throw new UsageError(`installation ${keyOf(id)} does not use the chart's own NATS: ${PASS_NATS}`);
  return data;
}

/** Tenure's container may be unready in the single pod, and that is when `status` is needed most. */
const servesNats = ({ metadata, status }: Raw<V1Pod>): boolean =>
  !metadata.deletionTimestamp &&
  (status?.containerStatuses?.some(({ name, ready }) => name === 'nats' && ready) ?? false);

async function natsPod(api: KubeReader, id: ObjectId, labels: Record<string, string>): Promise<Raw<V1Pod>> {
  const { namespace = '' } = id;
  const labelSelector = Object.entries(labels)
    .map((label) => label.join('='))
    .join();
  const pods = await api.list<Raw<V1Pod>>(PODS, { namespace, labelSelector });
  const ready = pods.find(servesNats);
  if (ready) return ready;
  const unscheduled = pods
    .flatMap(({ status }) => status?.conditions ?? [])
    .find(({ type, status }) => type === 'PodScheduled' && status === 'False');
  throw new UsageError(
    /PersistentVolumeClaim/i.test(unscheduled?.message ?? '')
      ? `NATS of installation ${keyOf(id)} waits for its volume: if the cluster has no default StorageClass, set the chart's nats.persistence.storageClassName, or nats.persistence.enabled=false`
      : `NATS of installation ${keyOf(id)} has no ready pod: see ${command('kubectl', 'get', 'pods', '-n', namespace, '-l', labelSelector)}`,
  );
}

async function visit<T>(
  { api, client }: Connection,
  options: InstallationOptions,
  read: (session: BusSession) => Promise<T>,
): Promise<T> {
  const installation = await findInstallation(api, options.installation);
  if (!installation)
    throw new UsageError(
      `found no installation of the chart at ${api.server.origin}: name it with --installation, or ${PASS_NATS}`,
    );
  const { id } = installation;
  const { pods, secrets } = routeTo(installation);
  const secret = secrets[login];
  if (secret === undefined)
    throw new UsageError(
      `installation ${keyOf(id)} has no login for this command: set the chart's onCall.${login}.passwordSecret`,
    );
  const { data } = await api.get<V1Secret>(SECRETS, { ...id, name: secret });
  const pass = Buffer.from(data?.password ?? '', 'base64').toString();
  const { metadata } = await natsPod(api, id, pods);
  const prefix = options.prefix ?? settingsOf(installation, ['bus']).bus.prefix;

  const forward = await forwardPort(client, metadata, NATS_PORT);
  const address = { label: `pod ${keyOf(metadata)}`, options: () => ({ servers: forward.address, user: login, pass }) };
  const advice =
    options.prefix === undefined
      ? `no service has connected to it yet, so see ${command('kubectl', 'get', 'pods', '-n', id.namespace ?? '')}`
      : 'check --prefix';
  let loggedIn = false as boolean;
  try {
    return await visitInstallation(address, prefix, (session) => ((loggedIn = true), read(session)), advice);
  } catch (error) {
    if (loggedIn || !classify(error).is('BusRefused')) throw forward.failure ?? error;
    throw new UsageError(
      `NATS in ${address.label} refused the login "${login}": the pod is older than that login or its password. An upgrade does not replace a NATS pod that has no volume; see "Move the history" in docs/deploy.md`,
    );
  } finally {
    forward.close();
  }
}

/** Reaches the chart's NATS by a port-forward, with a login that cannot publish events. */
export async function visitThroughCluster<T>(
  options: InstallationOptions,
  read: (session: BusSession) => Promise<T>,
): Promise<T> {
  let connection: Connection;
  try {
    connection = connect(login, options);
  } catch (error) {
    throw error instanceof UsageError ? new UsageError(`${error.message}; to use no kubeconfig, ${PASS_NATS}`) : error;
  }
  return visit(connection, options, read).catch((error: unknown) => {
    if (!classify(error).is('Forbidden')) throw error;
    throw new UsageError(
      `${classify(error).message}; ask to be added to the chart's onCall.${login}.subjects, or name another installation with --installation`,
    );
  });
}

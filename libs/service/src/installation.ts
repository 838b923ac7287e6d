import { BusSession, consumerLags, streamInfo, whyFull, type BusAddress, type ConsumerLag } from '@tenure/bus';
import { UsageError } from '@tenure/errors';
import { FindingStore, mergeReports, type Report, type Unchecked } from '@tenure/findings';
import type { Registry } from '@tenure/manifest';
import { readReplicas, type Replica } from './presence';

export interface Status extends Report {
  replicas: Replica[];
  consumers: ConsumerLag[];
}

/** Reads a running installation from its bus, and leaves nothing behind there. */
export async function visitInstallation<T>(
  address: BusAddress,
  prefix: string,
  read: (session: BusSession) => Promise<T>,
  adviceIfEmpty = 'check --nats and --prefix',
): Promise<T> {
  const session = await BusSession.open(address, prefix, 'tenure-cli');
  try {
    if (!(await streamInfo(session, 'state'))) {
      throw new UsageError(
        `NATS at ${address.label} has no Tenure installation with prefix "${prefix}": ${adviceIfEmpty}`,
      );
    }
    return await read(session);
  } finally {
    await session.close();
  }
}

export const isServed = (replicas: Replica[], name: string): boolean =>
  replicas.some(({ service, ready, role }) => service === name && ready && role !== 'standby');

export async function readStatus(session: BusSession, registry: Registry): Promise<Status> {
  const [replicas, consumers, reports] = await Promise.all([
    readReplicas(session),
    consumerLags(session),
    Promise.all(registry.services.map((service) => FindingStore.read(session, service))),
  ]);
  // Without these, an installation that has stopped would look like a cluster with nothing wrong.
  const unchecked: Unchecked[] = registry.services
    .filter((name) => !isServed(replicas, name))
    .map((name) => ({
      what: name === 'watcher' ? 'changes in the cluster' : `the rules of ${name}`,
      why: `no replica of ${name} is ${replicas.some(({ service }) => service === name) ? 'ready' : 'running'}`,
    }));
  // A replica cannot report through NATS that NATS is full, so that is checked here.
  const full = unchecked.length > 0 ? await whyFull(session) : undefined;
  if (full !== undefined) unchecked.unshift({ what: 'anything new', why: full });
  const report = mergeReports([...reports.flat(), { findings: [], unchecked }]);
  return { ...report, findings: registry.link(report.findings), replicas, consumers };
}

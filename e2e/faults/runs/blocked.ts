import { pause } from '@tenure/async';
import { namespace, TENANT_LABEL, volume, type ServiceName } from '@tenure/sandbox';
import pLimit from 'p-limit';
import { eventually } from '../../support/waiting';
import { seconds } from '../oracle/oracle';
import { labelOf } from '../world/fields';
import { STEADY_NAMESPACE, TENANTS } from '../workload/tenancy';
import { setScene } from '../workload/workload';
import type { World } from '../world/world';
import type { Run } from './run';

const BLOCKED = 5000;
const REPLICAS = 2;
const RETRY_WINDOW_MS = 20_000;

const LIMITS = {
  /** The median wait of a healthy volume, while the blocked ones are first tried and while they are tried again. */
  healthyFirstPassMs: 2000,
  healthyLaterMs: 1000,
  /** Far less than the first pass takes, so no healthy volume waited for its end. */
  healthyWorstMs: 8000,
  /** A replica tries 20 blocked keys a second, each with a read and a write. The rest is the Lease and the healthy volumes. */
  retryRequestsPerS: REPLICAS * 40 + 20,
  /** Its intent, its failure, and two findings; and again for one that two replicas tried at once. */
  linesPerObject: 5,
  retryLines: 0,
};

/** A real admission policy refuses every change to a blocked volume. */
async function block(world: World) {
  const apiVersion = 'admissionregistration.k8s.io/v1';
  const metadata = { name: 'frozen' };
  const resourceRules = [
    { apiGroups: [''], apiVersions: ['v1'], operations: ['UPDATE'], resources: ['persistentvolumes'] },
  ];
  const validations = [
    { expression: "!object.metadata.name.startsWith('blocked-')", message: 'this volume is frozen' },
  ];
  await world.create({
    apiVersion,
    kind: 'ValidatingAdmissionPolicy',
    metadata,
    spec: { matchConstraints: { resourceRules }, validations },
  });
  await world.create({
    apiVersion,
    kind: 'ValidatingAdmissionPolicyBinding',
    metadata,
    spec: { policyName: 'frozen', validationActions: ['Deny'] },
  });
  await world.create(namespace('frozen', { tenant: world.history.get('tenants', TENANTS[1]) }));
  // A volume of the same second as its namespace costs more requests.
  await pause(1000);
  const slots = pLimit(16);
  const names = Array.from({ length: BLOCKED }, (_, index) => `blocked-${index}`);
  const make = async (name: string) => {
    await world.create(volume(name, { claim: { namespace: 'frozen', name } }));
    // This run has no volume binder, which would do this.
    await world.patch(volume(name), { status: { phase: 'Available' } }, 'status');
  };
  await Promise.all(names.map((name) => slots(make, name)));
  const { client } = world.cluster;
  const path = '/api/v1/persistentvolumes/blocked-0';
  const body = { metadata: { labels: { [TENANT_LABEL]: 'any' } } };
  const call = {
    action: 'try the policy',
    method: 'PATCH',
    path,
    body,
    contentType: 'application/merge-patch+json',
    query: { dryRun: 'All' },
  } as const;
  await eventually(() =>
    client.request('patch', call).then(
      () => false,
      (error) => error.reason === 'AdmissionRefused',
    ),
  );
}

/** Makes healthy volumes one after another until `done`, and gives the time that each waited for its label, sorted. */
async function timeHealthy(world: World, prefix: string, done: () => Promise<boolean> | boolean) {
  const waits: number[] = [];
  do {
    const name = `${prefix}-${waits.length}`;
    await world.create(volume(name, { claim: { namespace: STEADY_NAMESPACE, name } }));
    const start = Date.now();
    await world.history.until(() => labelOf(world.history.get('persistentvolumes', name)));
    waits.push(Date.now() - start);
    await pause(500);
  } while (!(await done()));
  return waits.sort((a, b) => a - b);
}

export async function runBlocked(run: Run) {
  const layout = Array.from({ length: REPLICAS }, (): ServiceName[] => ['watcher', 'pv-label']);
  const { world, oracle } = await run.open({ layout, temporal: false, controllers: false });
  await setScene(world);
  await block(world);
  run.note('the blocked volumes are made');
  // No spans are exported, which would only slow the first pass.
  await world.startTenure({ env: { NATS_TOKEN: world.bus.token } });
  const start = Date.now();
  const reported = async () => {
    const { body } = await world.fleet.members[0].process.get('/metrics');
    return Number(/^tenure_findings_open\{.*reason="RepairFailed".*\} (\d+)/m.exec(body)?.[1]) === BLOCKED;
  };
  const first = await timeHealthy(world, 'early', reported);
  const firstPassS = seconds(Date.now() - start);
  run.note(`all are reported after ${firstPassS} s; healthy ones waited ${first.join(', ')} ms`);
  // The first pass keeps both cores busy, and would spoil the timing of any run beside it.
  run.started();

  // The retries begin when the first refusal is some 40 s old.
  const refusals = () => world.writes().filter(({ objectRef }) => objectRef.name?.startsWith('blocked-')).length;
  await pause(3000);
  const tried = refusals();
  await eventually(() => refusals() > tried + 100, { timeout: 90_000, interval: 2000 });
  const lines = () =>
    world.fleet.tenure.processes.flatMap(({ log }) => log.lines()).filter((line) => line.includes('blocked-')).length;
  const before = { lines: lines(), requests: world.requests().length, at: Date.now() };
  const later = await timeHealthy(world, 'late', () => Date.now() - before.at > RETRY_WINDOW_MS);
  const requests = world.requests().length - before.requests;

  const measured: typeof LIMITS = {
    healthyFirstPassMs: first[first.length >> 1],
    healthyLaterMs: later[later.length >> 1],
    healthyWorstMs: Math.max(...first, ...later),
    retryRequestsPerS: Math.round(requests / ((Date.now() - before.at) / 1000)),
    linesPerObject: Math.round((10 * before.lines) / BLOCKED) / 10,
    retryLines: lines() - before.lines,
  };
  Object.assign(oracle.figures, { firstPassS }, measured);
  for (const [figure, limit] of Object.entries(LIMITS))
    if (measured[figure] > limit) oracle.accuse('over-limit', `${figure} is ${measured[figure]}, and may be ${limit}`);
  if (!(await reported())) oracle.accuse('finding-lost', 'not every blocked volume is still reported');
  await oracle.conclude();
}

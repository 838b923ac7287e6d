import { Connection } from '@temporalio/client';
import { pause } from '@tenure/async';
import {
  eventually,
  followRemedy,
  namespace,
  temporalNamespace,
  temporalSchedule,
  uniqueName,
  useSandbox,
} from '../support';
import { FORCE, leftRecords } from '../support/temporal';
import {
  CLUSTER,
  CLUSTER_HOMES,
  createCluster,
  startTemporalOperator,
  temporalOperatorCrds,
} from './support/temporal-operator';
import { refusedRequests, startFromChart } from './support/tenure';

const [HOME, DOOMED] = CLUSTER_HOMES;
const sandbox = useSandbox({ temporal: true, crds: temporalOperatorCrds() });
let operator, cluster, tenure, server;

beforeAll(async () => {
  operator = await startTemporalOperator(sandbox);
  cluster = await createCluster(sandbox, HOME);
  await sandbox.apply(namespace('team-b'));
  server = Connection.lazy({ address: sandbox.temporal.address });
  sandbox.defer(() => server.close());
  const addresses = Object.fromEntries(CLUSTER_HOMES.map((home) => [`${home}/${CLUSTER}`, sandbox.temporal.address]));
  const config = { temporal: { addresses }, limits: { externalDeletions: { count: 1000 } } };
  tenure = await startFromChart(sandbox, { services: ['watcher', 'finalizer'], config });
}, 240_000);
beforeEach(() => cluster.setReady(true));
afterEach(() => expect(refusedRequests(sandbox)).toEqual([]));

const orAbsent = (error) => (error.code === 5 ? undefined : Promise.reject(error));
const idOf = async (name) =>
  (await server.workflowService.describeNamespace({ namespace: name }).catch(orAbsent))?.namespaceInfo.id;
const gone = (object) => eventually(async () => expect(await sandbox.read(object)).toBeUndefined());
const findingOn = ({ metadata: { namespace, name } }, reason) =>
  eventually(async () => (await tenure.findings({ namespace, name, reason }))[0] ?? false);
const cleared = ({ metadata: { namespace, name } }) =>
  eventually(async () => expect(await tenure.findings({ namespace, name })).toEqual([]));
const releases = () => sandbox.writes({ resource: /^temporal/, subresource: /^$/, code: 200 });

/** Resolves once the operator has made it on the server. */
async function provision(manifest) {
  await sandbox.apply(manifest);
  return eventually(async () => {
    const live = await sandbox.read(manifest);
    expect(live.status.conditions).toContainEqual(expect.objectContaining({ type: 'Ready', status: 'True' }));
    expect(Boolean(live.metadata.finalizers)).toBe(live.spec.allowDeletion);
    return live;
  });
}

const newNamespace = (name = uniqueName('orders'), { home = HOME, ...extras } = {}) =>
  provision(
    temporalNamespace(home, name, { cluster: { namespace: HOME, name: CLUSTER }, finalizers: undefined, ...extras }),
  );

async function isRunning(name) {
  const execution = { workflowId: `temporal-sys-delete-namespace-workflow/${name}` };
  const answer = await server.workflowService
    .describeWorkflowExecution({ namespace: 'temporal-system', execution })
    .catch(orAbsent);
  return answer?.workflowExecutionInfo.status === 1;
}

/** Deletes ten together, fifteen times. Each name of the last round is then taken by a namespace that forbids deletion. */
async function churn(around = (work) => work()) {
  const names = Array.from({ length: 10 }, () => uniqueName('churn'));
  for (let round = 0; round < 15; round++) {
    const objects = await Promise.all(names.map((name) => newNamespace(name)));
    // For a second or two the server may remember that a name was missing. The operator would then leave its data.
    for (const namespace of names)
      await eventually(() => server.workflowService.countWorkflowExecutions({ namespace }));
    await around(async () => {
      await Promise.all(objects.map((object) => sandbox.remove(object)));
      await Promise.all(objects.map(gone));
    });
    expect(await Promise.all(names.map(idOf))).toEqual(names.map(() => undefined));
    await eventually(async () => expect(await Promise.all(['', ...names].map(isRunning))).not.toContain(true), {
      timeout: 3000,
    });
  }
  await Promise.all(names.map((name) => newNamespace(name, { spec: { allowDeletion: false } })));
  const ids = await Promise.all(names.map(idOf));
  // A deletion that was left over would try again within ten seconds.
  await pause(11_000);
  expect(await Promise.all(names.map(idOf))).toEqual(ids);
  expect(ids).not.toContain(undefined);
  expect((await tenure.findings()).filter(({ object }) => names.includes(object.name))).toEqual([]);
  expect(tenure.logs().filter(({ outcome, object }) => outcome === 'left' && names.includes(object.name))).toEqual([]);
}

it('repeats none of 150 deletions on a Ready cluster', async () => {
  // The ledger's list of followed objects is in ConfigMaps, and changes with every object.
  const writes = () => sandbox.writes().filter(({ resource }) => resource !== 'configmaps');
  const before = writes().length;
  await churn();
  expect(writes().slice(before)).toEqual([]);
}, 600_000);

it('overlaps none of 150 deletions while readiness flaps', async () => {
  const before = releases().length;
  let flaps = 0;
  await churn(async (work) => {
    let done = false;
    const flapping = (async () => {
      while (!done) {
        for (const ready of [false, true]) await cluster.setReady(ready).then(() => pause((flaps++ * 137) % 500));
      }
    })();
    await work().finally(() => (done = true));
    await flapping;
  });
  const byTenure = releases().length - before;
  process.stdout.write(`Readiness changed ${flaps} times, and Tenure released ${byTenure} of 150.\n`);
  expect(byTenure).toBeGreaterThan(0);
}, 600_000);

it('finishes a namespace and a schedule that the operator leaves hanging on a cluster that is not Ready', async () => {
  const parent = await newNamespace();
  const { name } = parent.metadata;
  const manifest = temporalSchedule(HOME, 'nightly', { temporalNamespace: name, finalizers: undefined });
  // The server's cache of names lags, and the operator tries again only when the object changes.
  await eventually(() => sandbox.temporal.cli('schedule', 'list', '--namespace', name));
  const schedule = await provision(manifest);
  await cluster.setReady(false);
  await sandbox.remove(schedule);
  await gone(schedule);
  await expect(
    server.workflowService.describeSchedule({ namespace: name, scheduleId: 'nightly' }),
  ).rejects.toMatchObject({ code: 5 });
  await sandbox.remove(parent);
  await gone(parent);
  expect(await idOf(name)).toBeUndefined();
  expect(releases().map((write) => write.name)).toEqual(expect.arrayContaining(['nightly', name]));
});

it('finishes a deletion that the operator gave up on, once the frontend is back', async () => {
  const object = await newNamespace();
  await sandbox.temporal.kill();
  await sandbox.remove(object);
  await findingOn(object, 'DeletionBlocked').finally(() => sandbox.temporal.start());
  await gone(object);
  expect(await idOf(object.metadata.name)).toBeUndefined();
});

it('says what stays when the operator drops its finalizer because the cluster went first', async () => {
  const doomed = await createCluster(sandbox, DOOMED);
  const object = await newNamespace(undefined, { home: DOOMED, cluster: CLUSTER });
  const { name } = object.metadata;
  await sandbox.remove(doomed.object);
  await gone(doomed.object);
  await sandbox.remove(object);
  const left = await findingOn(object, 'ExternalResourceLeft');
  expect([left.message, sandbox.writes({ name })]).toEqual([expect.stringContaining('still has'), []]);
  await followRemedy(sandbox, 'ExternalResourceLeft', left, { only: /^temporal/, answer: name });
  await cleared(object);
}, 240_000);

it('never says that data is left which the operator destroyed in spite of force or allowDeletion', async () => {
  const forced = await Promise.all([1, 2, 3, 4].map(() => newNamespace(undefined, { annotations: FORCE })));
  const switched = await Promise.all([1, 2, 3, 4].map(() => newNamespace()));
  for (const object of forced) await sandbox.remove(object);
  for (const object of switched)
    await sandbox.patch(object, { spec: { allowDeletion: false } }).then(() => sandbox.remove(object));
  await Promise.all([...forced, ...switched].map(gone));
  // A later object has been through the wait in which Tenure lets the operator finish.
  const sentinel = await newNamespace();
  await sandbox.patch(sentinel, { metadata: { finalizers: null } }).then(() => sandbox.remove(sentinel));
  await findingOn(sentinel, 'ExternalResourceLeft');

  for (const object of [...forced, ...switched]) {
    const stays = (await idOf(object.metadata.name)) !== undefined;
    const claims = leftRecords(tenure, object).filter(({ message }) => !message.includes('was not asked'));
    expect(claims).toHaveLength(Number(stays && forced.includes(object)));
  }
});

it('warns about twins in time, and its remedy keeps the data', async () => {
  const first = await newNamespace();
  const { name } = first.metadata;
  await newNamespace(name, { home: 'team-b', spec: { allowDeletion: false } });
  const id = await idOf(name);
  await followRemedy(sandbox, 'ExternalResourceShared', await findingOn(first, 'ExternalResourceShared'));
  await cleared(first);
  await sandbox.remove(first);
  await gone(first);
  await newNamespace();
  expect(await idOf(name)).toBe(id);
});

it("reports the survivor when the operator has destroyed its twin's data, and its remedy makes the namespace again", async () => {
  const first = await newNamespace();
  const { name } = first.metadata;
  const survivor = await newNamespace(name, { home: 'team-b', spec: { allowDeletion: false } });
  await findingOn(first, 'ExternalResourceShared');
  // Tenure's release sometimes comes before the operator has looked, so Tenure is held back until the operator is done.
  const finalizer = tenure.service('finalizer');
  finalizer.freeze();
  await sandbox.remove(first);
  await gone(first).finally(() => finalizer.thaw());
  await followRemedy(sandbox, 'ExternalResourceMissing', await findingOn(survivor, 'ExternalResourceMissing'));
  await cleared(survivor);
  expect([await idOf(name), operator.running]).toEqual([expect.any(String), true]);
});

import { claim, eventually, namespace, useSandbox, volume } from './support';
import { commandsIn, followRemedy, paste } from './support/remedies';
import {
  apiService,
  causesOf,
  CLEANUP,
  conditionsSay,
  configMap,
  createNamespaces,
  deleteNamespaces,
  goesAtNextTry,
  label,
  pod,
  report,
} from './support/stuck';

// Causes that hold every namespace, so the tests run in order. Before 1.33 all kinds were deleted at once, not Pods first.
const sandbox = useSandbox({ controllerManagerArgs: ['--emulated-version=1.32'] });
const MANY = Array.from({ length: 40 }, (_, at) => `ci-${at}`);
const DEAD = apiService('metrics.example.com', { namespace: 'default', name: 'metrics' });
const DEAD_LABEL = 'ApiServiceUnavailable APIService v1.metrics.example.com';
let tenure;

async function requestsOfDoctor() {
  const before = sandbox.requests({ service: 'doctor' }).length;
  const result = await report(sandbox, ['doctor']);
  return { ...result, requests: sandbox.requests({ service: 'doctor' }).slice(before) };
}

beforeAll(async () => {
  await createNamespaces(sandbox, 'database', 'bystander', ...MANY);
  await sandbox.apply(
    volume('disk'),
    claim('database', 'data', { volume: 'disk' }),
    pod('database', 'server', { finalizers: ['example.com/drain'], claimName: 'data' }),
    configMap('database', 'settings', CLEANUP),
  );
  await deleteNamespaces(sandbox, 'database');
  tenure = await sandbox.startTenure({
    services: ['watcher', 'namespace'],
    oneProcess: true,
    config: { stuckAfter: '8s' },
  });
});

it('names the claim, its Pod and its Node when everything is deleted at once', async () => {
  await conditionsSay(sandbox, 'database', /pvc-protection/);
  await sandbox.remove(pod('database', 'server'), { gracePeriodSeconds: 0 });
  const causes = causesOf(await report(sandbox, ['doctor']), 'database');
  expect(causes.map(label)).toEqual([
    'PodNotTerminating Pod server',
    'VolumeInUse PersistentVolumeClaim data',
    'FinalizerPending ConfigMap settings',
  ]);
  expect(causes[1]).toMatchObject({ message: expect.stringContaining('server on Node lost'), causes: [causes[0]] });
});

it('reports a dead APIService before anything is stuck behind it, and as a risk to any deletion', async () => {
  await sandbox.apply(DEAD);
  await eventually(async () => expect(JSON.stringify((await sandbox.read(DEAD)).status)).toContain('ServiceNotFound'));
  const { findings, unchecked } = await eventually(async () => {
    const answer = await report(sandbox, ['doctor'], { TENURE_STUCK_AFTER: '1h' });
    return answer.unchecked.length > 0 && answer;
  });
  expect(findings.map(label)).toEqual([DEAD_LABEL]);
  expect(findings[0].message).toContain('default/metrics is gone');
  expect(unchecked.map(({ what }) => what)).toEqual(['every kind in metrics.example.com/v1']);
  expect((await report(sandbox, ['explain', 'bystander'])).findings.map(label)).toEqual([
    'DeletionRisk APIService v1.metrics.example.com',
  ]);
});

it('shows it once for all the namespaces that it holds, at the cost of one', async () => {
  const withOne = await requestsOfDoctor();
  await deleteNamespaces(sandbox, ...MANY);
  for (const name of MANY) await conditionsSay(sandbox, name, /DiscoveryFailed/);
  const withMany = await requestsOfDoctor();
  for (const name of MANY) expect(causesOf(withMany, name).map(label)).toEqual([DEAD_LABEL]);
  expect(causesOf(withMany, 'bystander')).toBeUndefined();
  expect(withMany.requests).toHaveLength(withOne.requests.length);

  const { stdout } = await sandbox.cli(['doctor'], { env: { TENURE_STUCK_AFTER: '0' } });
  expect(stdout.match(/ApiServiceUnavailable/g)).toHaveLength(1);
  expect(stdout).toMatch(/^error {2}ApiServiceUnavailable.*\n.*\n {2}holds: NamespaceStuck, 41 namespaces: ci-0, /);
});

it('shares lists between those namespaces in the service, and counts them in one series', async () => {
  await eventually(async () => expect(await tenure.findings({ reason: 'NamespaceStuck' })).toHaveLength(41));
  const lists = sandbox.requests({ service: 'namespace', verb: 'list', resource: 'configmaps' });
  expect(lists.filter((each) => each.namespace?.startsWith('ci-')).length).toBeLessThan(MANY.length / 2);
  const times = lists.filter((each) => !each.namespace).map(({ time }) => Date.parse(time));
  expect(times.length).toBeGreaterThan(0);
  for (const [at, time] of times.slice(1).entries()) expect(time - times[at]).toBeGreaterThan(1900);
  const { body } = await tenure.service('namespace').get('/metrics');
  expect(body.match(/^tenure_findings_open.*NamespaceStuck.*/gm)).toEqual([expect.stringMatching(/ 41$/)]);
});

it('never deletes the dead APIService, or forces a namespace that it holds', async () => {
  await sandbox.cli(['doctor', '--fix', '--yes'], { env: { TENURE_STUCK_AFTER: '0' } });
  expect(await tenure.findings({ reason: 'ApiServiceUnavailable' })).toHaveLength(1);
  expect(sandbox.writes({ resource: /^(?!events$|leases$|.*reviews$)/ })).toEqual([]);
});

it('blames the namespace controller when there are no conditions at all', async () => {
  await sandbox.cluster.controllerManager.freeze();
  await sandbox.apply(namespace('unseen'), configMap('unseen', 'settings', CLEANUP));
  await deleteNamespaces(sandbox, 'unseen');
  const causes = causesOf(await report(sandbox, ['doctor']), 'unseen');
  expect(causes.map(label)).toEqual(['NamespaceControllerStalled Namespace unseen']);
  await followRemedy(sandbox, 'NamespaceControllerStalled', causes[0]);
  await sandbox.cluster.controllerManager.thaw();
});

it('prints steps that free those namespaces, and none that deletes an APIService that has changed', async () => {
  const outage = ({ findings }) => findings.find(({ reason }) => reason === 'ApiServiceUnavailable');
  const [stale] = commandsIn(outage(await tenure.status()).remedy);
  await sandbox.patch(DEAD, { spec: { service: { name: 'moved' } } });
  expect(await paste(sandbox, stale)).toMatchObject({ code: 1, stderr: expect.stringContaining('Conflict') });
  await eventually(async () => expect(JSON.stringify((await sandbox.read(DEAD)).status)).toContain('moved'));

  const before = await report(sandbox, ['doctor']);
  await followRemedy(sandbox, 'ApiServiceUnavailable', outage(before));
  const inUse = causesOf(before, 'database').find(({ reason }) => reason === 'VolumeInUse');
  await followRemedy(sandbox, 'VolumeInUse', inUse);
  for (const held of [pod('database', 'server'), configMap('database', 'settings'), configMap('unseen', 'settings')])
    await sandbox.patch(held, { metadata: { finalizers: null } });
  await Promise.all(['database', 'unseen', 'ci-0'].map((name) => goesAtNextTry(sandbox, name)));
  expect(outage(await tenure.status())).toBeUndefined();
});

import { claim, eventually, namespace, tenant, tenantStatus, useSandbox, volume } from '../support';
import { commandsIn, followRemedy, paste } from '../support/remedies';
import {
  apiService,
  binding,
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
  untilGone,
} from '../support/stuck';

// These causes hold every namespace, so each test removes its own before it ends.
// Before Kubernetes 1.33 all kinds were deleted at once, and not Pods first.
const sandbox = useSandbox({ controllerManagerArgs: ['--emulated-version=1.32'] });
const MANY = Array.from({ length: 40 }, (_, at) => `ci-${at}`);
const DEAD = apiService('metrics.example.com', { namespace: 'default', name: 'metrics' });
const DEAD_LABEL = 'ApiServiceUnavailable APIService v1.metrics.example.com';

async function requestsOfDoctor() {
  const before = sandbox.requests({ service: 'doctor' }).length;
  const result = await report(sandbox, ['doctor']);
  return { ...result, requests: sandbox.requests({ service: 'doctor' }).slice(before) };
}

describe('doctor', () => {
  it.concurrent('names the claim, its Pod and its Node when everything is deleted at once', async () => {
    await createNamespaces(sandbox, 'database');
    const [, , server, settings] = await sandbox.apply(
      volume('disk'),
      claim('database', 'data', { volume: 'disk' }),
      pod('database', 'server', { finalizers: ['example.com/drain'], claimName: 'data' }),
      configMap('database', 'settings', CLEANUP),
    );
    await deleteNamespaces(sandbox, 'database');
    await conditionsSay(sandbox, 'database', /pvc-protection/);
    await sandbox.remove(pod('database', 'server'), { gracePeriodSeconds: 0 });
    const causes = causesOf(await report(sandbox, ['doctor']), 'database');
    expect(causes.map(label)).toEqual([
      'PodNotTerminating Pod server',
      'VolumeInUse PersistentVolumeClaim data',
      'FinalizerPending ConfigMap settings',
    ]);
    expect(causes[1]).toMatchObject({ message: expect.stringContaining('server on Node lost'), causes: [causes[0]] });

    await followRemedy(sandbox, 'VolumeInUse', causes[1]);
    for (const held of [server, settings]) await sandbox.patch(held, { metadata: { finalizers: null } });
    await goesAtNextTry(sandbox, 'database');
    await sandbox.remove(volume('disk'));
    await eventually(async () => !(await sandbox.read(volume('disk'))));
  });

  it.concurrent('blames the namespace controller when there are no conditions at all', async () => {
    await sandbox.cluster.controllerManager.freeze();
    try {
      await sandbox.apply(namespace('unseen'));
      await deleteNamespaces(sandbox, 'unseen');
      const causes = causesOf(await report(sandbox, ['doctor']), 'unseen');
      expect(causes.map(label)).toEqual(['NamespaceControllerStalled Namespace unseen']);
      await followRemedy(sandbox, 'NamespaceControllerStalled', causes[0]);
    } finally {
      await sandbox.cluster.controllerManager.thaw();
    }
    await untilGone(sandbox, 'unseen');
  });
});

it('fits twelve namespaces on one finalizer, and six dangling bindings, in 30 rows', async () => {
  const previews = Array.from({ length: 12 }, (_, at) => `preview-${at}`);
  const [acme] = await sandbox.apply(tenant('acme', { status: tenantStatus(previews) }));
  const held = previews.map((name) => configMap(name, 'settings', CLEANUP));
  const bindings = Array.from({ length: 6 }, (_, at) =>
    binding(`deploy-${at}`, 'view', [{ kind: 'ServiceAccount', namespace: `merged-${at}`, name: 'deployer' }]),
  );
  await sandbox.apply(...previews.map((name) => namespace(name, { tenant: acme })), ...held, ...bindings);
  await deleteNamespaces(sandbox, ...previews);
  for (const name of previews) await conditionsSay(sandbox, name, /FinalizersRemain/);

  const env = { TENURE_STUCK_AFTER: '0', COLUMNS: '80' };
  const doctor = async (...args) => (await sandbox.cli(['doctor', ...args], { env })).stdout.trimEnd().split('\n');
  const [text, table, ofAcme, json] = await Promise.all([
    doctor(),
    doctor('-o', 'table'),
    doctor('-o', 'markdown', '--tenant', 'acme'),
    report(sandbox, ['doctor', '--reason', 'DanglingReference']),
  ]);
  const rows = text.reduce((sum, line) => sum + Math.max(1, Math.ceil(line.length / 80)), 0);
  expect({ text, fits: rows <= 30 }).toEqual({ text, fits: true });
  expect(text.filter((line) => line.length > 80 && !/^ +(kubectl|tenure) /.test(line))).toEqual([]);
  expect(table).toEqual([
    expect.stringMatching(/^SEVERITY +TENANT +OBJECT +AGE +TITLE$/),
    expect.stringMatching(/^error +acme +ConfigMap preview-0\/settings \+11 +\d+[sm] /),
    expect.stringMatching(/^warning +- +ClusterRoleBinding deploy-0 \+5 /),
  ]);
  expect(ofAcme.filter((line) => line.startsWith('#'))).toEqual([
    '### 1 open finding: 1 error. The filter hides 6 findings.',
    '#### error: ConfigMap preview-0/settings will not finish deleting',
  ]);
  expect(json).toMatchObject({ cluster: expect.stringMatching(/^https:/), generatedAt: expect.stringMatching(/Z$/) });
  expect(new Set(json.findings.map(({ id }) => id)).size).toBe(6);
  expect(json.findings[0]).toMatchObject({ tenant: null, steps: [{ command: expect.stringMatching(/^kubectl /) }] });

  for (const each of bindings) await sandbox.remove(each);
  for (const each of held) await sandbox.patch(each, { metadata: { finalizers: null } });
  await Promise.all(previews.map((name) => goesAtNextTry(sandbox, name)));
  await sandbox.remove(acme);
});

it('reports a dead APIService once, however many namespaces it holds, and prints a step that frees them', async () => {
  const [tenure] = await Promise.all([
    sandbox.startTenure({ services: ['watcher', 'namespace'], oneProcess: true, config: { stuckAfter: '8s' } }),
    createNamespaces(sandbox, 'first', 'bystander', ...MANY),
  ]);

  // It is reported before anything is stuck behind it, and as a risk to any deletion.
  await sandbox.apply(DEAD);
  await eventually(async () => expect(JSON.stringify((await sandbox.read(DEAD)).status)).toContain('ServiceNotFound'));
  const { findings, unchecked } = await eventually(async () => {
    const answer = await report(sandbox, ['doctor'], { TENURE_STUCK_AFTER: '1h' });
    return answer.unchecked.length > 0 && answer;
  });
  await deleteNamespaces(sandbox, 'first');
  expect(findings.map(label)).toEqual([DEAD_LABEL]);
  expect(findings[0].message).toContain('default/metrics is gone');
  expect(unchecked.map(({ what }) => what)).toEqual(['every kind in metrics.example.com/v1']);
  expect((await report(sandbox, ['explain', 'bystander'])).findings.map(label)).toEqual([
    'DeletionRisk APIService v1.metrics.example.com',
  ]);

  // It is shown once for all the namespaces that it holds, and they cost no more requests than one does.
  await conditionsSay(sandbox, 'first', /DiscoveryFailed/);
  const withOne = await requestsOfDoctor();
  await deleteNamespaces(sandbox, ...MANY);
  for (const name of MANY) await conditionsSay(sandbox, name, /DiscoveryFailed/);
  const withMany = await requestsOfDoctor();
  for (const name of MANY) expect(causesOf(withMany, name).map(label)).toEqual([DEAD_LABEL]);
  expect(causesOf(withMany, 'bystander')).toBeUndefined();
  expect(withMany.requests).toHaveLength(withOne.requests.length);

  const { stdout } = await sandbox.cli(['doctor'], { env: { TENURE_STUCK_AFTER: '0' } });
  expect(stdout.match(/ApiServiceUnavailable/g)).toHaveLength(1);
  expect(stdout).toMatch(/^error .*ApiServiceUnavailable\n( .*\n)+ {2}holds +41 namespaces: ci-0, /m);

  // The service shares lists between those namespaces, and counts them in one series.
  await eventually(async () => expect(await tenure.findings({ reason: 'NamespaceStuck' })).toHaveLength(41));
  const lists = sandbox.requests({ service: 'namespace', verb: 'list', resource: 'configmaps' });
  expect(lists.filter((each) => each.namespace?.startsWith('ci-')).length).toBeLessThan(MANY.length / 2);
  const times = lists.filter((each) => !each.namespace).map(({ time }) => Date.parse(time));
  expect(times.length).toBeGreaterThan(0);
  // The search for stuck objects lists too, so one list may come between two of the others.
  for (const [at, time] of times.slice(2).entries()) expect(time - times[at]).toBeGreaterThan(1900);
  const { body } = await tenure.service('namespace').get('/metrics');
  expect(body.match(/^tenure_findings_open.*NamespaceStuck.*/gm)).toEqual([expect.stringMatching(/ 41$/)]);

  // Tenure never deletes the APIService, or forces a namespace that it holds.
  await sandbox.cli(['doctor', '--fix', '--yes'], { env: { TENURE_STUCK_AFTER: '0' } });
  expect(await tenure.findings({ reason: 'ApiServiceUnavailable' })).toHaveLength(1);
  expect(sandbox.writes({ resource: /^(?!events$|leases$|.*reviews$)/ })).toEqual([]);

  // The printed step fails if the APIService has another Service since, and otherwise frees the namespaces.
  const outage = ({ findings }) => findings.find(({ reason }) => reason === 'ApiServiceUnavailable');
  const [stale] = commandsIn(outage(await tenure.status()).remedy);
  await sandbox.patch(DEAD, { spec: { service: { name: 'moved' } } });
  expect(await paste(sandbox, stale)).toMatchObject({ code: 1, stderr: expect.stringMatching(/invalid|rejected/) });
  await eventually(async () => expect(JSON.stringify((await sandbox.read(DEAD)).status)).toContain('moved'));

  const fresh = outage(await report(sandbox, ['doctor']));
  await sandbox.patch(DEAD, { metadata: { annotations: { note: 'changed since' } } });
  await followRemedy(sandbox, 'ApiServiceUnavailable', fresh);
  await Promise.all(['first', 'ci-0'].map((name) => goesAtNextTry(sandbox, name)));
  expect(outage(await tenure.status())).toBeUndefined();
  await tenure.stop();
}, 180_000);

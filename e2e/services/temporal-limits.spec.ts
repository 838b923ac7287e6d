import {
  eventually,
  followRemedy,
  readRemedy,
  TEMPORAL_FINALIZER,
  temporalCluster,
  temporalNamespace,
  testCrds,
  useSandbox,
} from '../support';
import { FORCE, leftRecords, useTemporal } from '../support/temporal';

const sandbox = useSandbox({ temporal: true, controllers: false });
const temporal = useTemporal(sandbox, 21);
const { site, gone, blocked, config } = temporal;
const services = ['watcher', 'finalizer'] as const;
const together = { services, oneProcess: true };
const NAMESPACE = 'TemporalNamespace';

const removeAll = (staged) => Promise.all(staged.map(({ object }) => sandbox.remove(object)));
const strip = (staged) =>
  Promise.all(staged.map(({ object }) => sandbox.patch(object, { metadata: { finalizers: [] } })));
const several = (count, make) => Promise.all(Array.from({ length: count }, make));
const reasonsOf = async (tenure, filter) => (await tenure.findings(filter)).map(({ reason }) => reason).sort();

it('keeps to its budget of deletions across replicas and restarts, and spends none on a dead server', async () => {
  const [{ stage, home, proxy }, dead] = [await site(), await site()];
  await dead.proxy.stop();
  const stuck = await several(3, () => dead.stage(NAMESPACE, { onServer: false }));
  const staged = await several(5, (_, index) => stage(index === 0 ? 'TemporalSchedule' : NAMESPACE));
  const limited = (count) => ({ ...config, limits: { externalDeletions: { count, per: '1h' } } });
  const deleted = async () => (await Promise.all(staged.map(({ exists }) => exists()))).filter((is) => !is);
  const waiting = (tenure) => tenure.findings({ reason: 'RepairBudgetExhausted', namespace: home });

  await sandbox.withTenure({ services: [...services, 'finalizer'], config: limited(3) }, async (tenure) => {
    await removeAll(stuck);
    for (const { object } of stuck) await blocked(object, 'Unreachable');
    // Neither a deletion that is called off nor one that the server refuses takes a place.
    const [lost, refused] = [await stage(NAMESPACE), await stage(NAMESPACE)];
    proxy.intercept = async (method) => {
      if (method === 'DescribeWorkflowExecution') await strip([lost]).catch(() => undefined);
      return method === 'DeleteNamespace' ? { code: 9, message: 'protected' } : undefined;
    };
    await sandbox.remove(lost.object);
    await eventually(() => tenure.logs().some((line) => line.outcome === 'conflict' && line.object.name === lost.name));
    await sandbox.remove(refused.object);
    await blocked(refused.object, 'FailedPrecondition');
    await strip([refused]);
    proxy.intercept = undefined;

    await removeAll(staged);
    await eventually(async () => expect([(await waiting(tenure)).length, (await deleted()).length]).toEqual([2, 3]));

    const stopReplicas = () =>
      Promise.all(tenure.processes.filter((each) => each.services.includes('finalizer')).map((each) => each.stop()));
    await stopReplicas();
    await tenure.add(['finalizer']);
    const late = await stage(NAMESPACE);
    await sandbox.remove(late.object);
    await eventually(async () => expect(await waiting(tenure)).toHaveLength(3));
    expect([(await deleted()).length, await late.exists()]).toEqual([3, true]);
    // What was left behind is still reported after the restart.
    expect(await reasonsOf(tenure, { name: lost.name })).toEqual(['ExternalResourceLeft']);

    readRemedy('RepairBudgetExhausted', (await waiting(tenure))[0], /raise limits.externalDeletions.count/);
    await stopReplicas();
    await tenure.add(['finalizer'], { config: { ...limited(10), bus: { prefix: tenure.prefix } }, mode: 'observe' });
    const pending = await eventually(async () => {
      expect(await waiting(tenure)).toEqual([]);
      return (await tenure.findings({ reason: 'DeletionPending', name: late.name }))[0];
    });
    const env = { TENURE_TEMPORAL_ADDRESSES: JSON.stringify(config.temporal.addresses) };
    await followRemedy(sandbox, 'DeletionPending', pending, { env, answer: 'a' });
    await eventually(async () =>
      expect(await tenure.findings({ reason: 'DeletionPending', namespace: home })).toEqual([]),
    );
    await tenure.stop();
    await strip(stuck);
  });
});

it('is not held up by fifty deletions on a frozen cluster, leaves no socket to it, and stops promptly', async () => {
  const [frozen, stalled, healthy] = [await site(), await site(), await site()];
  frozen.proxy.frozen = true;
  // Its frontend answers, but its workers do not.
  stalled.proxy.intercept = (method) => (method === 'DeleteNamespace' ? 'hang' : undefined);
  const stuck = [
    ...(await several(50, () => frozen.stage(NAMESPACE, { onServer: false }))),
    ...(await several(16, () => stalled.stage(NAMESPACE))),
  ];
  const { object, exists } = await healthy.stage(NAMESPACE);

  await sandbox.withTenure({ services, config }, async (tenure) => {
    const startedAt = Date.now();
    await removeAll(stuck);
    await eventually(() => frozen.proxy.accepted > 0 && stalled.deletions().length > 0);
    await sandbox.remove(object);
    await gone(object);
    expect(await exists()).toBe(false);
    // With every slot waiting out its deadline in turn, each would have been tried before the healthy one.
    // A cluster has four slots, so on a busy machine each deadline that passes adds four attempts.
    const added = (deadlineMs) => 4 * Math.floor((Date.now() - startedAt) / deadlineMs);
    expect(frozen.proxy.accepted).toBeLessThan(Math.min(50, 12 + added(5000)));
    expect(stalled.deletions().length).toBeLessThan(Math.min(16, 8 + added(15_000)));

    for (const each of stuck.slice(0, 50)) await blocked(each.object, 'Timeout');
    await eventually(() => frozen.proxy.accepted > 4 && frozen.proxy.open() === 1);
    const finalizer = tenure.service('finalizer');
    expect(await finalizer.stop(5000)).toMatchObject({ code: 0 });
  });
  await strip(stuck);
});

it('says why while the real server is down, in either mode, and finishes by force or when it returns', async () => {
  const { stage, home } = await site();
  const direct = { temporal: { addresses: { [`${home}/prod`]: sandbox.temporal.address } } };
  const staged = [await stage(NAMESPACE), await stage(NAMESPACE), await stage('TemporalSchedule')];
  const [forced, ...patient] = staged;
  await sandbox.temporal.stop();
  await removeAll(staged);
  const refused = {
    message: expect.stringContaining('refuses connections'),
    remedy: expect.stringContaining('force-delete'),
  };
  const saysWhy = (tenure) =>
    eventually(async () =>
      expect(await tenure.findings({ reason: 'DeletionBlocked' })).toMatchObject([refused, refused, refused]),
    );

  await sandbox.withTenure({ ...together, config: direct, mode: 'observe' }, async (tenure) => {
    await saysWhy(tenure);
    expect(await tenure.findings({ reason: 'DeletionPending', name: forced.name })).toMatchObject([
      { changes: [{ first: `delete Temporal namespace ${forced.name} at ${sandbox.temporal.address}` }] },
    ]);
    expect(sandbox.writes({ namespace: home })).toEqual([]);
  });

  await sandbox.withTenure({ ...together, config: direct }, async (tenure) => {
    await saysWhy(tenure);
    for (const { object } of staged) await blocked(object, 'Unreachable');
    await sandbox.patch(forced.object, { metadata: { annotations: FORCE } });
    await gone(forced.object);
    await eventually(() => expect(leftRecords(tenure, forced.object)).toHaveLength(1));

    await sandbox.temporal.start();
    await eventually(
      async () =>
        expect(await tenure.findings({ namespace: home })).toMatchObject([
          { message: expect.stringContaining(`still has Temporal namespace ${forced.name}`) },
        ]),
      { timeout: 60_000 },
    );
    for (const { object } of patient) await gone(object);
    expect(await Promise.all(staged.map(({ exists }) => exists()))).toEqual([true, false, false]);
  });
});

it("quotes the real server's refusal to delete its system namespace", async () => {
  const [object] = await sandbox.apply(temporalNamespace((await site()).home, 'temporal-system', { cluster: 'prod' }));
  await sandbox.remove(object);
  await sandbox.withTenure({ ...together, config }, async () =>
    expect(await blocked(object, 'FailedPrecondition')).toContain('system namespace'),
  );
  expect(await temporal.namespaceId('temporal-system')).toBeDefined();
  await strip([{ object }]);
});

it('deletes nothing after a pause that its watch has missed, or while the pause cannot be read', async () => {
  const { stage, home, deletions } = await site();
  const own = { apiVersion: 'v1', kind: 'Namespace', metadata: { name: home } };
  const setPause = (value) => sandbox.patch(own, { metadata: { annotations: { 'tenure.dev/paused': value } } });
  const isAboutPause = ({ query }) => query.get('fieldSelector') === `metadata.name=${home}`;
  let listFault;
  const proxy = await sandbox.startProxy((request) =>
    isAboutPause(request) && !request.watch ? listFault : undefined,
  );
  const settings = { ...together, kubeconfig: proxy.kubeconfig, config: { ...config, namespace: home } };
  await sandbox.withTenure(settings, async (tenure) => {
    const outcomeOf = ({ name }, text) =>
      eventually(() => {
        const lines = tenure.logs().filter((line) => line.audit && line.object.name === name);
        return lines.find(({ outcome, message = '' }) => outcome === 'applied' || message.includes(text)) ?? false;
      });
    const [first, second] = [await stage(NAMESPACE), await stage('TemporalSchedule')];
    listFault = { status: 403, message: 'refused just now' };
    await sandbox.remove(first.object);
    expect(await outcomeOf(first, 'refused just now')).toMatchObject({ outcome: 'failed' });
    listFault = undefined;
    await gone(first.object);

    const watches = () => proxy.open().filter(isAboutPause);
    for (const watch of watches()) watch.stall();
    proxy.intercept = (request) => (isAboutPause(request) && request.watch ? 'hang' : undefined);
    await setPause('true');
    await sandbox.remove(second.object);
    expect(await outcomeOf(second, 'tenure.dev/paused=true')).toMatchObject({ outcome: 'held' });
    expect([deletions(), await second.exists()]).toEqual([['DeleteNamespace'], true]);

    proxy.intercept = undefined;
    await setPause(null);
    for (const watch of watches()) watch.reset();
    await gone(second.object);
  });
});

it('only describes in observe mode', async () => {
  const { stage, proxy, home } = await site();
  const staged = [await stage(NAMESPACE), await stage(NAMESPACE, { spec: { allowDeletion: false } })];
  await removeAll(staged);
  await sandbox.withTenure({ ...together, config, mode: 'observe' }, (tenure) =>
    eventually(async () =>
      expect(await reasonsOf(tenure, { namespace: home })).toEqual(['DeletionPending', 'FinalizerMismatch']),
    ),
  );
  expect([[...new Set(proxy.calls)], sandbox.writes({ namespace: home })]).toEqual([
    ['DescribeNamespace', 'DescribeWorkflowExecution'],
    [],
  ]);
  await strip(staged);
});

it('takes no refused read for an absence, and finds a twin in a namespace that it does not watch', async () => {
  const [{ stage, home, deletions }, unwatched] = [await site(), await site()];
  const kinds = ['temporalnamespaces', 'temporalschedules'];
  const own = [
    { resources: [...kinds, 'temporalclusters'], verbs: ['get'] },
    { resources: [...kinds, ...kinds.map((kind) => `${kind}/status`)], verbs: ['patch'] },
  ];
  const account = await sandbox.serviceAccount([
    { resources: ['namespaces', 'customresourcedefinitions'], verbs: ['get'] },
  ]);
  await account.grant(own, home);
  const [alone, shared] = [await stage(NAMESPACE), await stage(NAMESPACE)];
  const far = await stage(NAMESPACE, { spec: { clusterRef: { namespace: unwatched.home, name: 'prod' } } });
  await sandbox.apply(temporalNamespace(unwatched.home, shared.name, { cluster: { namespace: home, name: 'prod' } }));
  await removeAll([alone, shared, far]);

  await sandbox.withTenure(
    { services: ['watcher'], config: { ...config, watch: { namespaces: [home] } } },
    async (tenure) => {
      const [finalizer] = await tenure.add(['finalizer'], { kubeconfig: account.kubeconfig });
      expect(await blocked(alone.object, 'Unreadable')).toContain('cannot list temporalnamespaces');
      expect(await blocked(far.object, 'Unreadable')).toContain('cannot get temporalclusters');
      expect(deletions()).toEqual([]);

      await account.grant([
        { resources: ['namespaces', 'customresourcedefinitions'], verbs: ['get'] },
        { resources: kinds, verbs: ['list'] },
      ]);
      await finalizer.restart();
      await Promise.all([gone(alone.object), gone(shared.object)]);
      expect([await alone.exists(), await shared.exists(), await far.exists()]).toEqual([false, true, true]);
      expect((await sandbox.read(far.object)).metadata.finalizers).toEqual([TEMPORAL_FINALIZER]);
    },
  );
  await strip([far]);
});

it('gives the operator its grace on a Ready cluster, and says so in doctor', async () => {
  const { stage, home } = await site({ ready: true });
  const [{ object, exists }, live] = [await stage(NAMESPACE), await stage('TemporalSchedule')];
  await sandbox.remove(object);
  const { deletionTimestamp } = (await sandbox.read(object)).metadata;
  const env = { TENURE_TEMPORAL_ADDRESSES: JSON.stringify(config.temporal.addresses) };
  const { code, stdout } = await sandbox.cli(['explain', home, '-o', 'json'], { env });
  const findings = JSON.parse(stdout).findings.filter(({ reason }) => reason !== 'DeletionRisk');
  expect({ code, findings }).toMatchObject({
    code: 0,
    findings: [
      { reason: 'DeletionDestroysData', severity: 'info', object: { name: live.name } },
      { reason: 'DeletionPending', severity: 'info' },
    ],
  });
  await followRemedy(sandbox, 'DeletionDestroysData', findings[0]);
  expect((await sandbox.cli(['explain', home], { env })).stdout).not.toContain('DeletionDestroysData');

  const operatorGrace = Date.now() - Date.parse(deletionTimestamp) + 5000;
  await sandbox.withTenure(
    { services, config: { temporal: { ...config.temporal, operatorGrace: `${operatorGrace}ms` } } },
    () => gone(object),
  );
  const [release] = sandbox.writes({ name: object.metadata.name });
  expect(Date.parse(release.time) - Date.parse(deletionTimestamp)).toBeGreaterThan(operatorGrace);
  expect(await exists()).toBe(false);
});

describe('when a Temporal CRD is deleted', () => {
  const definitionOf = (plural) => testCrds().find(({ metadata }) => metadata.name === `${plural}.temporal.io`);
  afterEach(() => sandbox.cluster.installCrds(definitionOf('temporalclusters'), definitionOf('temporalnamespaces')));

  it('destroys none of the data of the objects that go with it, and says what is left', async () => {
    const { stage, deletions, home } = await site();
    const staged = await several(8, () => stage(NAMESPACE));
    await sandbox.withTenure({ ...together, config }, async (tenure) => {
      await sandbox.remove(definitionOf('temporalnamespaces'));
      for (const { object } of staged) await blocked(object, 'DefinitionDeleting');
      await sandbox.kubectl(['annotate', 'temporalnamespaces', '--all', '-A', 'temporal.io/force-delete=true']);
      await gone(definitionOf('temporalnamespaces'));
      const left = Array(8).fill('ExternalResourceLeft');
      await eventually(async () => expect(await reasonsOf(tenure, { namespace: home })).toEqual(left));
    });
    expect([deletions(), await Promise.all(staged.map(({ exists }) => exists()))]).toEqual([[], Array(8).fill(true)]);
  });

  it('does not take the missing CRD for a cluster that is gone', async () => {
    const { stage, home } = await site();
    const { object } = await stage(NAMESPACE);
    await sandbox.remove(definitionOf('temporalclusters'));
    await gone(definitionOf('temporalclusters'));
    await eventually(() => expect(sandbox.read(temporalCluster(home, 'prod'))).rejects.toThrow());
    await sandbox.remove(object);
    await sandbox.withTenure({ ...together, config }, async (tenure) => {
      expect(await blocked(object, 'Unreadable')).toContain('Restore the missing CRD');
      expect(leftRecords(tenure, object)).toEqual([]);
    });
    await strip([{ object }]);
  });
});

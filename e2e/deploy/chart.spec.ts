import { connect } from '@nats-io/transport-node';
import { followedShards, ledgerShards } from '@tenure/ledger';
import {
  claim,
  clusterSecret,
  eventually,
  incidentAddresses,
  namespace,
  SERVICES,
  stageIncidents,
  step,
  temporalCluster,
  temporalNamespace,
  tenant,
  TENANT_LABEL,
  tenantStatus,
  testCrds,
  useSandbox,
  volume,
  type Incident,
} from '../support';
import { effectiveRights } from '../support/effective-rights';
import { CHART, helm } from '../support/helm';
import { Kubelet, type Pod } from '../support/kubelet';

const HOME = 'tenure-system';
const OURS = /^system:serviceaccount:tenure-system:/;
const LEDGER_NAMES = [ledgerShards, followedShards].flatMap((of) => of({ namespace: HOME, prefix: 'tenure' }).names);
const onCall = {
  reader: { subjects: [{ kind: 'User', name: 'reads' }] },
  dismisser: {
    subjects: [
      { kind: 'User', name: 'dismisses' },
      { kind: 'ServiceAccount', name: 'bot' },
    ],
  },
};
const sandbox = useSandbox({
  crds: false,
  nats: false,
  temporal: true,
  apiServerArgs: ['--enable-admission-plugins=OwnerReferencesPermissionEnforcement'],
});
let kubelet: Kubelet;
let pods: Pod[] = [];
let nats: Pod;
afterAll(() => kubelet?.stop());

async function kubectl(...args: string[]) {
  const { code, stdout, stderr } = await sandbox.kubectl(args);
  expect({ code, stderr }).toMatchObject({ code: 0 });
  return stdout;
}

const helmOnCluster = (args: string[], values?: object) =>
  helm([...args, `--namespace=${HOME}`], values, { KUBECONFIG: sandbox.kubeconfig });

/** Installs or upgrades, and reads back what the API server then holds. */
async function release(values: object) {
  await Promise.all(pods.map((pod) => pod.stop()));
  const { stdout, stderr } = await helmOnCluster(['upgrade', '--install', 'tenure', CHART], { onCall, ...values });
  expect(stderr).toBe('');
  const held = await kubectl(
    'get',
    'deployments,statefulsets,services,configmaps,secrets',
    `--namespace=${HOME}`,
    '--output=json',
  );
  kubelet ??= new Kubelet([], sandbox.cluster);
  kubelet.objects = JSON.parse(held).items;
  return stdout;
}

async function startServices() {
  pods = await Promise.all(SERVICES.map((service) => kubelet.start(kubelet.find('Deployment', `tenure-${service}`))));
}

const status = async () => JSON.parse((await pods[0].exec('status', '-o', 'json')).stdout);
/** Runs `tenure` with only a kubeconfig. */
const as = (user: string, ...args: string[]) => sandbox.cli([...args, `--as=${user}`]);
const reasons = async () => (await status()).findings.map(({ reason }) => reason);

/** What each service may do in a namespace, beyond what any ServiceAccount may. */
async function rightsIn(where: string, accounts: readonly string[] = SERVICES) {
  const ask = (name: string) => effectiveRights(sandbox, { serviceAccount: name, namespace: HOME }, where);
  const anyone = await ask('default');
  const rights = accounts.map(async (service) =>
    (await ask(`tenure-${service}`)).filter((right) => !anyone.includes(right)).map((right) => `${service}: ${right}`),
  );
  return (await Promise.all(rights)).flat().sort();
}

const writesIn = async (where: string) =>
  (await rightsIn(where)).filter((right) => !/: (get|list|watch) |reviews$/.test(right));
const secretsIn = async (where: string) =>
  (await rightsIn(where)).filter((right) => / (secrets\b|\*\.\*?$)/.test(right));

/** A step that also fails if the API server has refused a request of any service. */
const stepWithNoRefusal = (name: string, action: () => Promise<void>) =>
  step(name, async () => {
    await action();
    const refused = sandbox.requests({ user: OURS, code: [401, 403] });
    expect([...new Set(refused.map(({ user, verb, uri }) => `${user} ${verb} ${uri}`))]).toEqual([]);
  });

it('takes one release from installation, through observe and enforce mode, to removal', async () => {
  await stepWithNoRefusal('installs with default values on a bare cluster, and finds nothing', async () => {
    await sandbox.apply(namespace(HOME, { labels: { 'pod-security.kubernetes.io/enforce': 'restricted' } }));
    await expect(release({})).rejects.toThrow(/no default StorageClass.*nats.persistence.enabled=false/);
    await release({ nats: { persistence: { enabled: false } } });
    expect(await release({ nats: { alwaysRestart: true } })).toMatch(/no default StorageClass.*storageClassName/);
    await helmOnCluster(['uninstall', 'tenure']);
    await sandbox.apply({
      apiVersion: 'storage.k8s.io/v1',
      kind: 'StorageClass',
      metadata: { name: 'disk', annotations: { 'storageclass.kubernetes.io/is-default-class': 'true' } },
      provisioner: 'example.com/disk',
    });
    expect(await release({})).toContain('do not exist: argocd');
    expect((await helmOnCluster(['get', 'values', 'tenure', '--all'])).stdout).not.toContain('generated');
    nats = await kubelet.start(kubelet.find('StatefulSet', 'tenure-nats'));
    await startServices();
    expect(await status()).toMatchObject({ findings: [], unchecked: [] });
    await expect(connect({ servers: await nats.address(4222) })).rejects.toThrow(/authorization/i);
    const callers = new Set(sandbox.requests({ service: true }).map(({ user }) => user));
    expect(callers).toEqual(new Set(SERVICES.map((service) => `system:serviceaccount:${HOME}:tenure-${service}`)));
  });

  await stepWithNoRefusal('has only pods that the restricted policy admits', async () => {
    const workloads = kubelet.objects.filter(({ spec }) => spec?.template);
    const made = workloads.map(({ metadata: { name }, spec }) => ({
      apiVersion: 'v1',
      kind: 'Pod',
      metadata: { name, namespace: HOME },
      spec: spec.template.spec,
    }));
    expect(await sandbox.apply(...made)).toHaveLength(6);
  });

  let incidents: Incident[];
  const config = () => ({ temporal: { addresses: incidentAddresses(sandbox.temporal) }, stuckAfter: '1s' });
  const shared = {
    silence: [{ reason: 'DeletionStuck', object: 'accepted' }],
    severities: [{ reason: 'NamespaceStuck', namespace: 'stuck', severity: 'info' }],
    finalizers: [
      {
        finalizers: ['example.com/hold'],
        controller: { name: 'the holder' },
        forcing: { leaves: 'data', effect: 'strands a tape' },
        deleting: [{ outcome: 'destroys', effect: 'erases the tape' }],
      },
    ],
  };
  const healed = async () => Promise.all(incidents.map(async (incident) => (await incident.look()).healed));

  await stepWithNoRefusal('stages the four incidents', async () => {
    await Promise.all(pods.map((pod) => pod.stop()));
    await sandbox.cluster.installCrds(...testCrds());
    // The garbage collector would take 30 s to learn of the new kinds.
    await sandbox.cluster.controllerManager.restart();
    incidents = await stageIncidents(sandbox.client, sandbox.temporal);
    const [stuck] = await sandbox.apply(
      namespace('stuck'),
      claim('stuck', 'held', { finalizers: ['example.com/hold'] }),
    );
    await sandbox.remove(stuck);
  });

  await stepWithNoRefusal('reports them in observe mode, and can change nothing', async () => {
    // NATS keeps running, so the services get in only if the upgrade kept its password.
    await release({ config: config() });
    await startServices();
    for (const incident of incidents) await incident.strike();
    const expected = [...incidents.map(({ reason }) => reason), 'NamespaceStuck'];
    await eventually(async () => expect(await reasons()).toEqual(expect.arrayContaining(expected)));
    expect(await healed()).toEqual([false, false, false, false]);
    expect(sandbox.writes().filter(({ name }) => !LEDGER_NAMES.includes(name))).toEqual([]);

    expect(await writesIn(HOME)).toEqual([
      ...['create', 'patch'].map((verb) => `finalizer: ${verb} configmaps ${LEDGER_NAMES.join(' ')}`),
      'watcher: create leases tenure-watcher',
      'watcher: patch leases tenure-watcher',
    ]);
    for (const where of ['argocd', 'workflows']) expect(await writesIn(where)).toEqual([]);
    for (const where of [HOME, 'workflows']) expect(await secretsIn(where)).toEqual([]);
  });

  await stepWithNoRefusal('grants writes to the one service that is trusted', async () => {
    const rights = { listEveryKind: true, patchApplications: true, temporalCertificates: ['workflows/prod'] };
    await release({ rights, services: { 'pv-label': { mode: 'enforce' } } });
    await eventually(async () =>
      expect(await writesIn('argocd')).toEqual(['pv-label: create events', 'pv-label: patch persistentvolumes']),
    );
    expect(await secretsIn('workflows')).toEqual([]);
  });

  await stepWithNoRefusal('heals them in enforce mode, each service with its own writes', async () => {
    await release({ mode: 'enforce', config: { ...config(), ...shared } });
    await startServices();
    await eventually(async () => expect(await healed()).toEqual([true, true, true, true]));
    await eventually(() => sandbox.writes({ resource: 'events', code: 201 }).length >= 4);
    await eventually(async () =>
      expect(JSON.stringify(await status())).toMatch(/right to list applications.argoproj.io in argocd/),
    );
    const events = SERVICES.filter((service) => service !== 'watcher').map((service) => `${service}: create events`);
    const others = [
      'finalizer: patch temporalnamespaces',
      'finalizer: patch temporalnamespaces/status',
      'finalizer: patch temporalschedules',
      'finalizer: patch temporalschedules/status',
      'pv-label: patch persistentvolumes',
      'tenant-status: patch tenants',
      'tenant-status: patch tenants/status',
    ];
    expect(await writesIn('workflows')).toEqual([...events, ...others].sort());
    expect(await writesIn('argocd')).toEqual([...events, ...others, 'namespace: patch secrets'].sort());
    expect(await secretsIn('workflows')).toEqual([]);
  });

  await stepWithNoRefusal('lets on call read and dismiss with only a kubeconfig', async () => {
    expect((await as('reads', 'status')).stderr).toContain(
      'NATS of installation tenure-system/tenure has no ready pod',
    );
    await kubelet.register(kubelet.find('StatefulSet', 'tenure-nats'));
    await sandbox.temporal.cli('operator', 'namespace', 'create', '--namespace', 'left');
    const annotations = { 'temporal.io/force-delete': 'true' };
    const [left] = await sandbox.apply(temporalNamespace('workflows', 'left', { cluster: 'prod', annotations }));
    await sandbox.remove(left);
    await eventually(async () => expect(await reasons()).toContain('ExternalResourceLeft'));

    const dismiss = ['dismiss', 'TemporalNamespace/left', '-n', 'workflows'];
    await eventually(async () => expect((await as('reads', 'leaks')).stdout).toContain('workflows'));
    const [shown, history, refused, stranger] = await Promise.all([
      as('reads', 'status', `--installation=${HOME}`),
      as('reads', 'history', '-n', 'workflows'),
      as('reads', ...dismiss),
      as('stranger', 'history'),
    ]);
    expect(shown).toMatchObject({ code: 0, stdout: expect.stringContaining('ExternalResourceLeft') });
    expect(shown.stdout).toContain(`Add --installation ${HOME} to each tenure command`);
    expect(history.stdout).toMatch(/opened +ExternalResourceLeft/);
    expect(refused).toMatchObject({ code: 2, stderr: expect.stringContaining('onCall.dismisser.subjects') });
    expect(stranger).toMatchObject({ code: 2, stderr: expect.stringContaining('onCall.reader.subjects') });
    expect(await as('dismisses', ...dismiss)).toMatchObject({ code: 0, stderr: '' });
    await eventually(async () => expect(await reasons()).not.toContain('ExternalResourceLeft'));
  });

  await step('gives on call no other Secret, and no exec', async () => {
    const rightsOf = async (user: string) =>
      (await kubectl('auth', 'can-i', '--list', `--as=${user}`, `--namespace=${HOME}`))
        .split('\n')
        .filter((line) => /^(?!self)[a-z*]/.test(line))
        .map((line) => line.replace(/ +(\[\] +)*/g, ' '))
        .sort();
    expect(await rightsOf('reads')).toEqual([
      'clusterroles.rbac.authorization.k8s.io [list]',
      ...['-ledger-0', '-ledger-1', '-ledger-2', '-ledger-3', ''].map((end) => `configmaps [tenure${end}] [get]`),
      'pods [list]',
      'pods/portforward [tenure-nats-0] [get create]',
      'secrets [tenure-reader] [get]',
    ]);
  });

  await step('says when no service has connected to NATS yet', async () => {
    const data = { ...kubelet.find('ConfigMap', 'tenure').data, 'tenure.yaml': 'bus: { prefix: unused }' };
    await sandbox.apply({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'new', namespace: HOME }, data });
    const { stderr } = await sandbox.cli(['status', `--installation=${HOME}/new`]);
    expect(stderr).toMatch(/no service has connected.*get pods -n tenure-system/);
  });

  await step('says when there are several installations, or NATS does not know the login', async () => {
    const labels = { 'app.kubernetes.io/name': 'tenure', 'app.kubernetes.io/component': 'watcher' };
    const [other] = await sandbox.apply({
      apiVersion: 'rbac.authorization.k8s.io/v1',
      kind: 'ClusterRole',
      metadata: { name: 'blue:my-tenure-watcher', labels },
    });
    const secret = kubelet.find('Secret', 'tenure-reader');
    await sandbox.patch(secret, { stringData: { password: 'newer' } });
    const [several, named] = await Promise.all([
      as('reads', 'status'),
      as('reads', 'status', `--installation=${HOME}`),
    ]);
    expect(several.stderr).toContain('--installation with one of blue/my-tenure, tenure-system/tenure');
    expect(named.stderr).toContain('NATS in pod tenure-system/tenure-nats-0 does not know the login "reader"');
    await sandbox.remove(other);
  });

  await step("applies the installation's settings in `doctor` and `explain`, and says so", async () => {
    const [accepted] = await sandbox.apply(volume('accepted', { finalizers: ['example.com/hold'] }));
    await sandbox.remove(accepted);
    // A tenant can make this, so it must not count as an installation.
    const { metadata, data } = kubelet.find('ConfigMap', 'tenure');
    await sandbox.apply({
      apiVersion: 'v1',
      kind: 'ConfigMap',
      metadata: { name: 'tenure', namespace: 'web', labels: metadata.labels },
      data,
    });
    const env = { TENURE_STUCK_AFTER: '0' };
    const [applied, plain, explained] = await Promise.all([
      sandbox.cli(['doctor', '-o', 'json'], { env }),
      sandbox.cli(['doctor', '-o', 'json', '--installation=none'], { env }),
      sandbox.cli(['explain', 'stuck'], { env: { COLUMNS: '500' } }),
    ]);
    const severities = ({ stdout }) =>
      ['stuck', 'accepted'].map(
        (name) =>
          JSON.parse(stdout).findings.find(({ object, reason }) => object.name === name && reason.endsWith('Stuck'))
            ?.severity,
      );
    expect([severities(plain), severities(applied)]).toEqual([
      ['error', 'warning'],
      ['info', undefined],
    ]);
    expect(JSON.parse(applied.stdout).settingsFrom).toEqual({
      installation: 'tenure-system/tenure',
      keys: Object.keys(shared),
    });
    expect(explained.stdout).toMatch(/Applied the settings of installation tenure-system\/tenure[^]*strands a tape/);
    await sandbox.patch(accepted, { metadata: { finalizers: null } });
  });

  await step("applies the installation's `finalizers` in `teardown` and `release`, and says so", async () => {
    const metadata = { name: 'tape', namespace: 'archive', finalizers: ['example.com/hold'] };
    await sandbox.apply(namespace('archive'), { apiVersion: 'v1', kind: 'ConfigMap', metadata });
    const [planned, previewed] = await Promise.all([
      sandbox.cli(['teardown', 'archive', '--dry-run']),
      sandbox.cli(['release', 'pvc/held', '-n', 'stuck', '--finalizer=example.com/hold', '--dry-run']),
    ]);
    const stderr = expect.stringContaining('Applied the settings of installation tenure-system/tenure');
    expect(planned).toMatchObject({ code: 0, stderr, stdout: expect.stringContaining('Erases the tape') });
    expect(previewed).toMatchObject({ code: 0, stderr, stdout: expect.stringContaining('strands a tape') });
  });

  await stepWithNoRefusal(
    'runs as one pod with the same rights in sum, can be paused, and heals them again',
    async () => {
      const inSum = async (accounts: readonly string[]) => {
        const rights = await Promise.all([HOME, 'argocd', 'workflows'].map((where) => rightsIn(where, accounts)));
        return rights.map((each) => new Set(each.map((right) => right.split(': ')[1])));
      };
      const ofSeveral = await inSum(SERVICES);
      const quick = { argocd: { minEditInterval: '1s' }, tenants: { capsuleGrace: '0s' } };
      const values = { mode: 'enforce', config: { ...config(), ...quick }, singlePod: { enabled: true } };
      expect(await release(values)).toContain('tenure status --installation tenure-system/tenure');
      await eventually(async () => expect(await inSum(['all'])).toEqual(ofSeveral));
      const [workload, ...others] = kubelet.objects.filter(({ spec }) => spec?.template);
      expect(others).toEqual([]);
      const metadata = { name: 'all', namespace: HOME };
      await sandbox.apply({ apiVersion: 'v1', kind: 'Pod', metadata, spec: workload.spec.template.spec });

      await kubectl('annotate', 'namespace', HOME, 'tenure.dev/paused=true');
      await sandbox.patch(clusterSecret('argocd', 'in-cluster'), { stringData: { namespaces: 'web,ci-50' } });
      await sandbox.temporal.cli('operator', 'namespace', 'create', '--namespace', 'orders');
      await sandbox.remove((await sandbox.apply(temporalNamespace('workflows', 'orders', { cluster: 'prod' })))[0]);
      await sandbox.setStatus(tenant('acme'), tenantStatus(['acme-shop', 'ci-51']));
      await sandbox.patch(volume('data-1'), { metadata: { labels: { [TENANT_LABEL]: null } } });
      const repairs = () =>
        sandbox
          .writes({ user: `system:serviceaccount:${HOME}:tenure-all`, verb: 'patch' })
          .filter(({ name }) => !LEDGER_NAMES.includes(name));
      pods = [await kubelet.start(workload)];
      const expected = [...incidents.map(({ reason }) => reason), 'RepairsPaused'];
      await eventually(async () => expect(await reasons()).toEqual(expect.arrayContaining(expected)));
      expect([await healed(), repairs()]).toEqual([[false, false, false, false], []]);

      await kubectl('annotate', 'namespace', HOME, 'tenure.dev/paused-');
      await eventually(async () => expect(await healed()).toEqual([true, true, true, true]));
      await eventually(() => repairs().length >= 4);
      await kubelet.register(workload);
      expect((await as('reads', 'status')).stdout).toMatch(/(1\/1[^]*){5}/);
    },
  );

  await stepWithNoRefusal('says which opt-in it lacks, and is refused nothing', async () => {
    const mTLS = { provider: 'cert-manager', frontend: { enabled: true } };
    const [, locked] = await sandbox.apply(
      temporalCluster('workflows', 'prod', { spec: { mTLS } }),
      temporalNamespace('workflows', 'locked', { cluster: 'prod' }),
    );
    await sandbox.remove(locked);
    await eventually(async () => {
      const said = JSON.stringify(await status());
      expect(said).toMatch(/right to get secrets prod-frontend-certificate/);
      expect(said).toMatch(/lacks the right to list [^"]*configmaps/);
    });
  });

  await stepWithNoRefusal(
    "runs standalone, on chosen namespaces, with every opt-in and the user's NATS over TLS",
    async () => {
      const { scratch, tls } = sandbox.cluster;
      const files = `cert_file: "${scratch.write('nats.crt', tls.cert)}", key_file: "${scratch.write('nats.key', tls.key)}"`;
      const theirs = await sandbox.startNats({ config: `tls { ${files} }\nauthorization { token: sesame }` });
      await sandbox.apply({
        apiVersion: 'v1',
        kind: 'Secret',
        metadata: { name: 'mine', namespace: HOME },
        stringData: { 'ca.crt': tls.ca, login: 'sesame' },
      });
      const resourceQuotas = { scope: 'Namespace', items: [{ hard: { pods: '3' } }] };
      await sandbox.patch(tenant('globex'), { spec: { resourceQuotas } });
      await release({
        mode: 'enforce',
        config: {
          ...config(),
          bus: { prefix: 'blue' },
          tenants: { role: 'standalone' },
          watch: { namespaces: ['workflows', 'stuck', 'deleted'] },
        },
        rights: { listEveryKind: true, patchApplications: true, temporalCertificates: ['workflows/prod'] },
        externalNats: {
          url: theirs.url.replace('nats:', 'tls:'),
          secret: 'mine',
          keys: { ca: 'ca.crt', token: 'login' },
        },
        networkPolicy: { enabled: true },
        dashboard: { enabled: true },
      });
      expect(kubelet.objects.filter(({ kind }) => kind === 'StatefulSet')).toEqual([]);
      expect((await as('reads', 'status')).stderr).toContain("does not use the chart's own NATS: pass --nats");
      await sandbox.remove((await sandbox.apply(volume('kept', { finalizers: ['example.com/disk'] })))[0]);
      await startServices();
      const quota = {
        apiVersion: 'v1',
        kind: 'ResourceQuota',
        metadata: { namespace: 'globex-db', name: 'capsule-globex-0' },
      };
      await eventually(async () => expect(await sandbox.read(quota)).toMatchObject({ spec: { hard: { pods: '3' } } }));
      await sandbox.patch(tenant('globex'), { spec: { resourceQuotas: null } });
      await eventually(async () => expect(await sandbox.read(quota)).toBeUndefined());
      await eventually(async () => {
        const { findings } = await status();
        const about = (name: string, why: string) =>
          findings.find(({ object, reason }) => object.name === name && reason === why);
        for (const name of ['deleted', 'stuck']) expect(about(name, 'WatchScopeUnavailable')).toBeDefined();
        expect(about('locked', 'DeletionBlocked').message).toMatch(/prod-frontend-certificate, is missing/);
        expect(about('stuck', 'NamespaceStuck').causes).toContainEqual(
          expect.objectContaining({ object: expect.objectContaining({ name: 'held' }) }),
        );
        expect(about('kept', 'DeletionStuck').causes[0].message).toContain('no trace of it was found');
        expect(findings.map(({ reason }) => reason)).not.toContain('ApplicationRefreshBlocked');
      });
      expect(await secretsIn('workflows')).toEqual(['finalizer: get secrets prod-frontend-certificate']);
      expect(await secretsIn('stuck')).toEqual([]);
      expect((await writesIn('web')).filter((right) => right.includes('temporal'))).toEqual([]);
    },
  );

  await step('leaves a NATS with no volume running through an upgrade, until it is told to replace it', async () => {
    async function upgrade(values: object) {
      const notes = await release({ nats: values });
      const { updateStrategy, template } = kubelet.find('StatefulSet', 'tenure-nats').spec;
      const { persistentVolumeClaim } = template.spec.volumes.find(({ name }) => name === 'data');
      return [
        updateStrategy.rollingUpdate.partition,
        persistentVolumeClaim?.claimName,
        notes.includes('Move the history'),
      ];
    }
    expect(await upgrade({ persistence: { enabled: false } })).toEqual([0, undefined, true]);
    expect(await upgrade({})).toEqual([1, undefined, true]);
    expect(await upgrade({ alwaysRestart: true })).toEqual([0, 'data-tenure-nats-0', false]);
    await expect(upgrade({ replicas: 3 })).rejects.toThrow('delete statefulset tenure-nats');
  });

  await stepWithNoRefusal('uninstalls, and leaves no right behind', async () => {
    await Promise.all(pods.map((pod) => pod.stop()));
    const roles = () =>
      kubectl(
        'get',
        'clusterroles,clusterrolebindings,roles,rolebindings',
        '-A',
        '-l',
        'app.kubernetes.io/name=tenure',
        '-o',
        'name',
      );
    expect(await roles()).not.toBe('');
    await helmOnCluster(['uninstall', 'tenure']);
    expect(await roles()).toBe('');
  });
}, 600_000);

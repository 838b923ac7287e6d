import {
  clusterSecret,
  eventually,
  freePort,
  namespace,
  temporalCluster,
  temporalNamespace,
  tenant,
  TENANT_LABEL,
  useSandbox,
  volume,
} from '../support';
import { commandsIn, followRemedy, paste } from '../support/remedies';
import {
  binding,
  causesOf,
  CLEANUP,
  conditionsSay,
  configMap,
  createNamespaces,
  deleteNamespaces,
  goesAtNextTry,
  label,
  object,
  pod,
  report,
  serviceWebhook,
  untilGone,
} from '../support/stuck';

const sandbox = useSandbox();
let addresses;

function deployment(within: string, name: string) {
  const { spec } = pod(within, name);
  const labels = { app: name };
  const rest = { spec: { selector: { matchLabels: labels }, template: { metadata: { labels }, spec } } };
  return object('apps/v1', 'Deployment', { namespace: within, name }, rest);
}

beforeAll(async () => {
  addresses = { 'platform/temporal': `127.0.0.1:${await freePort()}` };
  await createNamespaces(sandbox, 'argocd', 'platform', 'ci-42', 'ci-43', 'ci-44', 'harmless');
  await sandbox.apply(
    clusterSecret('argocd', 'local', { namespaces: ['platform', 'ci-42', 'ci-43'] }),
    temporalCluster('platform', 'temporal'),
    temporalNamespace('ci-42', 'orders', { cluster: { namespace: 'platform', name: 'temporal' } }),
    configMap('ci-43', 'settings', CLEANUP),
    configMap('ci-44', 'settings', CLEANUP),
    configMap('harmless', 'settings'),
    deployment('harmless', 'web'),
  );
  await deleteNamespaces(sandbox, 'ci-42', 'ci-43', 'ci-44');
});

const untilHeld = (name: string) => conditionsSay(sandbox, name, /SomeFinalizersRemain/);

const explain = (...args: string[]) =>
  sandbox.cli(['explain', ...args], { env: { TENURE_TEMPORAL_ADDRESSES: JSON.stringify(addresses) } });

// These tests are about webhooks on the namespace controller's own writes. They are in no `describe`, because Jest runs
// one block after another, and their waits should overlap with those of the other tests.
const WRITES = ['namespaces/status', 'namespaces/finalize'];
const within = (...values: string[]) => ({
  matchExpressions: [{ key: 'kubernetes.io/metadata.name', operator: 'In', values }],
});
const startOnWrites = (names: string[], review, rest = {}) =>
  sandbox.startWebhook({
    resources: WRITES,
    operations: ['UPDATE'],
    namespaceSelector: within(...names),
    review,
    ...rest,
  });
const stuckCauses = async (name: string) => causesOf(await report(sandbox, ['explain', name]), name);
const untilAsked = (webhook, name: string) => eventually(() => webhook.requests.some((each) => each.name === name));

it.concurrent.each([
  ['refuses', () => 'not today', /denied the request: not today/],
  ['is down', () => Promise.reject(new Error('broken')), /failed calling webhook/],
])('a webhook is named when it is called by URL and %s', async (how, fail, answer) => {
  const [first, next] = ['first', 'next'].map((each) => `${each}-${how.replace(' ', '-')}`);
  let mended = false;
  await createNamespaces(sandbox, first, next);
  const webhook = await startOnWrites([first, next], () => (mended ? undefined : fail()));
  expect(await report(sandbox, ['explain', next])).toMatchObject({
    code: 0,
    findings: [{ severity: 'info', object: { name: webhook.name } }],
  });

  await deleteNamespaces(sandbox, first);
  await untilAsked(webhook, first);
  const causes = await stuckCauses(first);
  expect(causes.map(label)).toEqual([`AdmissionBlocking ValidatingWebhookConfiguration ${webhook.name}`]);
  expect((await paste(sandbox, commandsIn(causes[0].remedy)[0])).stderr).toMatch(answer);
  expect(await report(sandbox, ['explain', next])).toMatchObject({
    code: 1,
    findings: [{ reason: 'DeletionRisk', message: expect.stringContaining(`covers namespace ${first}, stuck`) }],
  });
  expect(sandbox.writes({ service: 'explain' })).toEqual([]);

  mended = true;
  await goesAtNextTry(sandbox, first);
});

it.concurrent(
  'a webhook is named before and after the deletion when its Service is gone, and can be taken out',
  async () => {
    await createNamespaces(sandbox, 'guarded', 'unreported');
    const service = { namespace: 'default', name: 'uninstalled' };
    await sandbox.apply(
      serviceWebhook('guarded', 'UPDATE', service, WRITES),
      serviceWebhook('unreported', 'UPDATE', service, ['namespaces/status']),
    );
    expect((await report(sandbox, ['explain', 'guarded'])).findings).toMatchObject([
      {
        severity: 'warning',
        message: expect.stringMatching(/guarded\.example\.com.*would hang.*namespaces\/finalize/),
      },
    ]);
    await deleteNamespaces(sandbox, 'guarded', 'unreported');
    // A webhook on the status alone hides the conditions, and holds nothing.
    await untilGone(sandbox, 'unreported');
    await eventually(
      async () => !(await sandbox.read(object('v1', 'ServiceAccount', { namespace: 'guarded', name: 'default' }))),
    );
    const causes = await stuckCauses('guarded');
    expect(causes.map(label)).toEqual(['AdmissionBlocking ValidatingWebhookConfiguration guard-guarded']);
    await followRemedy(sandbox, 'AdmissionBlocking', causes[0]);
    await goesAtNextTry(sandbox, 'guarded');
  },
);

it.concurrent('a webhook is named when it covers only the last write', async () => {
  await createNamespaces(sandbox, 'emptied');
  const webhook = await startOnWrites(['emptied'], () => 'never', { resources: ['*/finalize'] });
  await deleteNamespaces(sandbox, 'emptied');
  await untilAsked(webhook, 'emptied');
  expect((await stuckCauses('emptied')).map(label)).toEqual([
    `AdmissionBlocking ValidatingWebhookConfiguration ${webhook.name}`,
  ]);
});

it.concurrent(
  'a webhook is not blamed straight after --fix, and is blamed by the service once the next try is overdue',
  async () => {
    await createNamespaces(sandbox, 'fixed');
    await sandbox.apply(temporalNamespace('fixed', 'orders', { cluster: 'removed' }));
    await deleteNamespaces(sandbox, 'fixed');
    await untilHeld('fixed');
    // The webhook keeps the namespace just as the repair leaves it, however slow the command is.
    const webhook = await startOnWrites(['fixed'], () => 'not yet');
    const noHeadStart = { TENURE_TEMPORAL_OPERATOR_GRACE: '0' };
    expect(await report(sandbox, ['doctor', '-n', 'fixed', '--fix', '--yes'], noHeadStart)).toMatchObject({
      code: 0,
      applied: [expect.anything()],
      findings: [
        { reason: 'NamespaceStuck', severity: 'info', message: expect.stringContaining(webhook.name), causes: [] },
      ],
    });
    const options = {
      services: ['watcher', 'namespace'],
      mode: 'observe',
      oneProcess: true,
      config: { stuckAfter: '1s' },
    };
    await sandbox.withTenure(options, (tenure) =>
      eventually(async () =>
        expect(causesOf(await tenure.status(), 'fixed').map(label)).toEqual([
          `AdmissionBlocking ValidatingWebhookConfiguration ${webhook.name}`,
          'NamespaceControllerStalled Namespace fixed',
        ]),
      ),
    );
  },
);

const webhookName = 'namespaces.validating.projectcapsule.dev';

it.concurrent(
  "Capsule's webhook is named for a namespace whose Tenant is gone, and making that again frees it",
  async () => {
    const [owner] = await sandbox.apply(tenant('left'));
    await sandbox.apply(namespace('left-web', { tenant: owner }));
    const review = async () => ((await sandbox.read(owner)) ? undefined : 'no such Tenant');
    const webhook = await startOnWrites(['left-web'], review, { webhookName });
    await sandbox.remove(owner);
    await untilAsked(webhook, 'left-web');

    // Another owner and a webhook keep this one as it is, as Capsule's refusal would.
    const { apiVersion, kind, metadata } = await sandbox.read(namespace('default'));
    const ownerReferences = [{ apiVersion, kind, name: 'default', uid: metadata.uid }];
    const guard = await startOnWrites(['left-live'], () => 'no such Tenant', { resources: ['namespaces'] });
    await sandbox.apply(namespace('left-live', { tenant: owner, ownerReferences }));
    const [risky] = await stuckCauses('left-web');
    expect(risky.remedy).toMatch(/Do not make Tenant left again.*live namespace left-live/);
    expect(risky.remedy).not.toContain('kubectl create');
    await guard.stop();
    await deleteNamespaces(sandbox, 'left-live');

    const [gone] = await stuckCauses('left-web');
    expect(gone.message).toMatch(/owned by Tenant left, which is gone.*namespaces\.validating/);
    await followRemedy(sandbox, 'AdmissionBlocking', gone);
    await goesAtNextTry(sandbox, 'left-web');
  },
);

it.concurrent(
  "Capsule's webhook is named for a namespace with the label and no owner, before deletion too",
  async () => {
    await sandbox.apply(namespace('half', { labels: { [TENANT_LABEL]: 'nobody' } }));
    const webhook = await startOnWrites(['half'], () => 'no owner', { webhookName });
    expect((await report(sandbox, ['explain', 'half'])).findings).toContainEqual(
      expect.objectContaining({
        reason: 'DeletionRisk',
        severity: 'warning',
        message: expect.stringContaining('refuses its deletion'),
      }),
    );
    await deleteNamespaces(sandbox, 'half');
    await untilAsked(webhook, 'half');
    expect(await stuckCauses('half')).toMatchObject([
      {
        object: { name: webhook.name },
        message: expect.stringContaining('labelled for Tenant nobody, but has no Tenant ownerReference'),
      },
    ]);
  },
);

it.concurrent("draws the chain from Argo CD's list down to the Temporal frontend", async () => {
  await untilHeld('ci-42');
  const { code, stdout } = await explain('ci-42');
  expect(code).toBe(1);
  expect(stdout).toMatch(
    /^error .*DeletionBlocked\n {2}Secret argocd\/local .*\n {2}└─ Namespace ci-42 .*\n {5}└─ TemporalNamespace ci-42\/orders /m,
  );
  expect(stdout).toMatch(/refus[^]*\n {2}fix /);
});

it.concurrent("joins the running services' findings in the same way for status", async () => {
  await untilHeld('ci-42');
  const config = { stuckAfter: '1s', temporal: { addresses } };
  await sandbox.withTenure({ mode: 'observe', oneProcess: true, config }, async (tenure) => {
    await eventually(async () => {
      const [{ causes }] = await tenure.findings({ reason: 'ManagedNamespaceTerminating' });
      expect(causes.find(({ object }) => object.name === 'ci-42')).toMatchObject({
        causes: [{ reason: 'FinalizerPending', causes: [{ reason: 'DeletionBlocked' }] }],
      });
    });
    const { stdout } = await sandbox.cli(['status', ...tenure.busArgs]);
    expect(stdout).toMatch(
      /DeletionBlocked\n.*Secret argocd\/local .*\n.*└─ Namespace ci-42 .*\n.*└─ TemporalNamespace ci-42\/orders +held by/,
    );
  });
});

it.concurrent('says what deleting a live namespace would hang, break or leave behind', async () => {
  await sandbox.apply(
    binding('platform-admin', 'admin', [{ kind: 'ServiceAccount', namespace: 'platform', name: 'default' }]),
    serviceWebhook('elsewhere', 'CREATE', { namespace: 'platform', name: 'hook' }),
    volume('kept', { claim: { namespace: 'platform', name: 'data' } }),
    volume('scratch', {
      claim: { namespace: 'platform', name: 'tmp' },
      spec: { persistentVolumeReclaimPolicy: 'Delete' },
    }),
    configMap('platform', 'schedule', 'backup.example.com/snapshot'),
    configMap('platform', 'guarded'),
    serviceWebhook('platform', 'DELETE', { namespace: 'default', name: 'missing' }),
  );
  const { code, findings } = await report(sandbox, ['explain', 'platform']);
  const risks = findings.filter(({ reason }) => reason === 'DeletionRisk');
  expect(code).toBe(1);
  expect(
    Object.fromEntries(risks.map(({ object, severity, message }) => [object.name, `${severity} ${message}`])),
  ).toEqual({
    'platform-admin': expect.stringMatching(/^warning.*inherits ClusterRole admin/),
    'guard-elsewhere': expect.stringMatching(/^warning.*platform\/hook/),
    'guard-platform': expect.stringMatching(/^warning.*would hang/),
    local: expect.stringMatching(/^warning Argo CD/),
    temporal: expect.stringMatching(/^warning.*ci-42\/orders/),
    schedule: expect.stringMatching(/^info.*has finalizer backup\.example\.com/),
    kept: expect.stringMatching(/^info.*stays Released/),
  });
  expect(findings.map(label)).toEqual(risks.map(label));
});

it.concurrent('warns that its suggestions need the same --context', async () => {
  await untilHeld('ci-43');
  expect((await explain('ci-43', '--context', 'sandbox')).stdout).toMatch(
    /Add --context sandbox to each command in this report\.\n$/,
  );
});

it.concurrent('passes a live namespace that nothing depends on', async () => {
  expect((await explain('harmless', '--context', 'sandbox')).stdout).toMatch(/teardown harmless --context sandbox\n$/);
  expect(await explain('harmless')).toMatchObject({ code: 0, stdout: expect.stringContaining('Found nothing') });
});

it.concurrent('says what holds a deletion when the wait runs out', async () => {
  await untilHeld('ci-43');
  const { code, stdout } = await explain('ci-43', '--wait', '--timeout', '1s');
  expect(code).toBe(1);
  expect(stdout).toMatch(/did not go within 1s[^]*ConfigMap ci-43\/settings will not finish.*FinalizerPending/);
});

it.concurrent('follows a deletion until the namespace is gone, and accepts one that has gone already', async () => {
  await untilHeld('ci-44');
  const waiting = explain('ci-44', '--wait', '--timeout', '90s');
  await eventually(() => sandbox.requests({ service: 'explain', verb: 'get', name: 'ci-44' }).length > 1);
  await sandbox.patch(configMap('ci-44', 'settings'), { metadata: { finalizers: null } });
  expect(await waiting).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^Namespace ci-44 is gone/),
    stderr: expect.stringContaining('ci-44 waits for ConfigMap ci-44/settings (FinalizerPending)'),
  });
  expect(await sandbox.read(namespace('ci-44'))).toBeUndefined();
  expect((await explain('ci-44', '--wait')).code).toBe(0);
});

it.concurrent('prints steps that clear the risks, and passes a namespace that is left with only info', async () => {
  await createNamespaces(sandbox, 'retired');
  const [list] = await sandbox.apply(
    clusterSecret('argocd', 'retiring', { namespaces: ['default', 'retired'] }),
    binding('retired-admin', 'admin', [{ kind: 'ServiceAccount', namespace: 'retired', name: 'default' }]),
    serviceWebhook('served-by-retired', 'CREATE', { namespace: 'retired', name: 'hook' }),
    volume('archive', { claim: { namespace: 'retired', name: 'data' } }),
  );
  const { findings } = await report(sandbox, ['explain', 'retired']);
  const risks = findings.filter(({ reason }) => reason === 'DeletionRisk');
  expect(risks).toHaveLength(4);
  await Promise.all(risks.map((each) => followRemedy(sandbox, 'DeletionRisk', each)));
  expect(await explain('retired')).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(
      /^Namespace retired is live. 1 open finding: 1 info\. Nothing here is a fault.*\n\ninfo .*DeletionRisk/,
    ),
  });

  await sandbox.patch(list, { stringData: { namespaces: 'default,kube-public' } });
  const [stale] = commandsIn(risks.find(({ object }) => object.name === 'retiring').remedy);
  expect(await paste(sandbox, stale)).toMatchObject({ code: 1, stderr: expect.stringContaining('rejected') });
});

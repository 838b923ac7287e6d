import { apply, eventually, namespace, tenant, TENANT_LABEL, useSandbox } from '../support';
import { commandsIn, followRemedy, paste } from '../support/remedies';
import {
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
  untilGone,
} from '../support/stuck';
import { onTerminal } from '../support/terminal';
import { CAPSULE_NAMESPACE, CAPSULE_WEBHOOKS, capsuleVersion, startCapsule, type Capsule } from './support/capsule';
import { refusedRequests, startFromChart } from './support/tenure';

const sandbox = useSandbox();
const WEBHOOK = 'namespaces.validating.projectcapsule.dev';
const BLAMED = `AdmissionBlocking ValidatingWebhookConfiguration ${CAPSULE_WEBHOOKS}`;
const [validating, mutating] = ['Validating', 'Mutating'].map((kind) =>
  object('admissionregistration.k8s.io/v1', `${kind}WebhookConfiguration`, { name: CAPSULE_WEBHOOKS }),
);
const settings = object('capsule.clastix.io/v1beta2', 'CapsuleConfiguration', { name: 'default' });
const refusesTerminating = capsuleVersion() === '0.13.9';
const labelOnly = { labels: { [TENANT_LABEL]: 'nobody' } };
let capsule: Capsule, tenure;

const explain = (name: string) => report(sandbox, ['explain', name]);
const causesNow = async (name: string) => causesOf(await explain(name), name);
const untilEmptied = (name: string) =>
  eventually(async () => !(await sandbox.read(object('v1', 'ServiceAccount', { namespace: name, name: 'default' }))));

/** Stages what a running Capsule would refuse, and keeps the garbage collector away until Capsule is back. */
async function behindCapsulesBack(stage: () => Promise<unknown>) {
  await sandbox.cluster.controllerManager.freeze();
  await capsule.child.kill();
  for (const configuration of [validating, mutating]) await sandbox.remove(configuration);
  await eventually(() => sandbox.patch(namespace('default'), {}, { dryRun: true }));
  await stage();
  await capsule.child.start();
  const half = namespace('half-live');
  await eventually(() => expect(sandbox.patch(half, {}, { dryRun: true })).rejects.toThrow(WEBHOOK));
  await sandbox.cluster.controllerManager.thaw();
}

/** Runs the three steps of an exemption, and sees Capsule's settings end as they began. */
async function exempt(cause, between: () => Promise<unknown>) {
  const conditions = async () =>
    (await sandbox.read(settings)).spec.admission.validating.webhooks.flatMap((each) => each.matchConditions ?? []);
  const before = await conditions();
  const [exemption, wait, undo] = commandsIn(cause.remedy);
  expect(await paste(sandbox, exemption)).toMatchObject({ code: 0 });
  expect(await paste(sandbox, exemption)).toMatchObject({ code: 1 });
  await between();
  for (const line of [wait, undo]) expect(await paste(sandbox, line)).toMatchObject({ code: 0 });
  expect(await conditions()).toEqual(before);
}

beforeAll(async () => {
  capsule = await startCapsule(sandbox);
  await behindCapsulesBack(async () => {
    const [owner] = await sandbox.apply(tenant('lost'));
    await sandbox.apply(
      namespace('half-live', labelOnly),
      namespace('half', labelOnly),
      namespace('half-held', { ...labelOnly, finalizers: [CLEANUP] }),
      namespace('lost-going', { tenant: owner }),
      namespace('lost-live', { tenant: owner }),
    );
    await sandbox.remove(owner);
    await deleteNamespaces(sandbox, 'half', 'half-held', 'lost-going');
  });
  tenure = await startFromChart(sandbox, {
    services: ['watcher', 'namespace'],
    config: { stuckAfter: '8s' },
  });
}, 240_000);

describe('a running Capsule', () => {
  it('holds a Terminating namespace with the label and no owner until it is exempted, before 0.13.10', async () => {
    if (!refusesTerminating) return untilGone(sandbox, 'half');
    await eventually(async () =>
      expect(causesOf(await tenure.status(), 'half')[0].message).toMatch(/no Tenant ownerReference/),
    );
    const causes = await causesNow('half');
    expect(causes.map(label)).toEqual([BLAMED]);
    await exempt(causes[0], () => goesAtNextTry(sandbox, 'half'));
    expect(refusedRequests(sandbox)).toEqual([]);
  });

  it('refuses to delete a live namespace with the label and no owner, until it is exempted', async () => {
    await expect(deleteNamespaces(sandbox, 'half-live')).rejects.toThrow(WEBHOOK);
    const risk = (await explain('half-live')).findings.find(({ reason }) => reason === 'DeletionRisk');
    expect(risk).toMatchObject({ severity: 'warning', message: expect.stringContaining('refuses its deletion') });
    await exempt(risk, () => eventually(() => deleteNamespaces(sandbox, 'half-live')));
  });

  it("refuses the release of such a namespace's own finalizer before 0.13.10, and the next step leads out", async () => {
    const release = () => sandbox.cli(['release', 'ns/half-held', '--finalizer', CLEANUP, '--yes']);
    if (refusesTerminating) {
      expect(await release()).toMatchObject({
        code: 2,
        stderr: expect.stringMatching(/: tenure explain half-held\n$/),
      });
      const [cause] = await causesNow('half-held');
      await exempt(cause, async () => {
        await eventually(async () => (await release()).code === 0);
        await goesAtNextTry(sandbox, 'half-held');
      });
    } else expect((await release()).code).toBe(0);
    await untilGone(sandbox, 'half-held');
  });

  it('is not to be given back a Tenant that a live namespace still names, before 0.13.10', async () => {
    if (!refusesTerminating) return Promise.all(['lost-going', 'lost-live'].map((name) => untilGone(sandbox, name)));
    const [cause] = await causesNow('lost-going');
    expect(cause.remedy).toMatch(/Do not make Tenant lost again.*live namespace lost-live/);
    await exempt(cause, () => goesAtNextTry(sandbox, 'lost-going'));
    expect((await sandbox.read(namespace('lost-live'))).metadata.deletionTimestamp).toBeUndefined();
    // The warning is true: the Tenant's return lets the garbage collector delete the live one.
    await sandbox.apply(tenant('lost'));
    await goesAtNextTry(sandbox, 'lost-live');
  });

  it('holds the namespaces of a released Tenant as release warns, until that is made again', async () => {
    const [owner] = await sandbox.apply(tenant('team'));
    const web = namespace('team-web', { labels: { [TENANT_LABEL]: 'team' } });
    await eventually(() => apply(sandbox.clientFor(capsule.owner), web));
    const [held] = await eventually(() => sandbox.apply(pod('team-web', 'web', { finalizers: [CLEANUP], node: '' })));
    // Capsule adds its finalizer in the reconcile after the one that lists the namespace. An annotation causes one.
    const finalizer = await eventually(
      async () => {
        await sandbox.patch(owner, { metadata: { annotations: { 'example.com/poked': String(Date.now()) } } });
        return (await sandbox.read(owner)).metadata.finalizers[0];
      },
      { interval: 1000 },
    );
    await sandbox.remove(owner);
    await conditionsSay(sandbox, 'team-web');

    // Capsule writes to a deleting Tenant's status now and then, and release then asks to be run again.
    await eventually(async () => {
      const asking = onTerminal(['release', 'tenants/team', '--finalizer', finalizer], {
        KUBECONFIG: sandbox.kubeconfig,
      });
      expect(await asking.answer('y')).toMatchObject({
        code: 0,
        output: expect.stringMatching(/still has namespaces: team-web\.[^]*\[y\/N\][^]*now gone/),
      });
    });
    await sandbox.patch(held, { metadata: { finalizers: null } });
    if (refusesTerminating) {
      const [cause] = await eventually(async () => {
        const causes = await causesNow('team-web');
        expect(causes).toMatchObject([{ message: expect.stringContaining('Tenant team, which is gone') }]);
        return causes;
      });
      await expect(sandbox.patch(web, {}, { dryRun: true })).rejects.toThrow(WEBHOOK);
      await followRemedy(sandbox, 'AdmissionBlocking', cause);
    }
    await goesAtNextTry(sandbox, 'team-web');
  });

  it('refuses to release an object that it manages, to all but the administrators that the next step shows', async () => {
    const held = configMap('default', 'managed', CLEANUP);
    await sandbox.apply(held);
    await sandbox.remove(held);
    const env = { KUBECONFIG: capsule.administrator };
    await sandbox.kubectl(['label', 'cm/managed', 'projectcapsule.dev/managed-by=controller'], { env });
    const args = ['release', 'cm/managed', '--finalizer', CLEANUP, '--yes'];
    const [next] = commandsIn((await sandbox.cli(args)).stderr.trim());
    expect((await paste(sandbox, next)).stdout).toContain('capsule-administrator');
    expect((await sandbox.cli(args, { env })).code).toBe(0);
  });
});

it('names a Capsule that is down, by URL and by Service, before and after a deletion', async () => {
  await createNamespaces(sandbox, 'plain', 'next');
  // Capsule refuses the deletion itself while it is down, so it stops within the controller's 5 s delay.
  await deleteNamespaces(sandbox, 'plain');
  await capsule.child.kill();
  await untilEmptied('plain');
  const risk = async () => (await explain('next')).findings.find(({ reason }) => reason === 'DeletionRisk');

  const byUrl = await causesNow('plain');
  expect(byUrl).toMatchObject([{ reason: 'AdmissionBlocking', message: expect.stringContaining(WEBHOOK) }]);
  expect((await paste(sandbox, commandsIn(byUrl[0].remedy)[0])).stderr).toContain(
    `failed calling webhook "${WEBHOOK}"`,
  );
  expect(await risk()).toMatchObject({
    severity: 'warning',
    message: expect.stringMatching(/may hang, because the same webhook covers .*plain/),
  });

  // The chart's default is a Service, which has no endpoint while Capsule is down.
  const service = { namespace: CAPSULE_NAMESPACE, name: 'capsule-webhook-service' };
  await sandbox.apply(object('v1', 'Service', service, { spec: { ports: [{ port: 443 }] } }));
  const { webhooks } = await sandbox.read(validating);
  await sandbox.patch(validating, { webhooks: webhooks.map((each) => ({ ...each, clientConfig: { service } })) });
  const outage = expect.stringMatching(
    /namespaces\.validating.*outage.*namespaces\/finalize.*capsule-webhook-service exists, but is down/,
  );
  const byService = await causesNow('plain');
  expect([...new Set(byService.map(label))]).toEqual([BLAMED]);
  expect(byService[0].message).toEqual(outage);
  expect(await risk()).toMatchObject({ severity: 'warning', message: outage });
  await eventually(async () => expect(causesOf(await tenure.status(), 'plain')[0].message).toEqual(outage));

  await followRemedy(sandbox, 'AdmissionBlocking', byService[0]);
  await sandbox.patch(validating, { webhooks });
  await capsule.child.start();
  await goesAtNextTry(sandbox, 'plain');
});

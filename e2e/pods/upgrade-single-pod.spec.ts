import { claim, eventually, namespace, step, tenant, TENANT_LABEL, volume } from '../support';
import { expectKept } from './support/history';
import { useNode } from './support/node';
import { CURRENT, HOME, imageOf, imagesFor, ON_CALL, Release, RELEASED } from './support/release';

const sandbox = useNode(() => imagesFor(RELEASED, CURRENT));
const release = new Release(sandbox);

const REUSE = '--reset-then-reuse-values';
const history = () => release.exec('all', 'history');
const podIds = async () => (await release.pods()).map(({ metadata }) => metadata.uid);

async function expectRepair(name: string) {
  const [data] = await sandbox.apply(volume(name, { claim: { namespace: 'shop', name } }));
  await eventually(async () => expect((await sandbox.read(data)).metadata.labels?.[TENANT_LABEL]).toBe('acme'));
}

it(
  "keeps a single pod's history through an upgrade from the last release, and moves it to a volume",
  sandbox.explained(async () => {
    const [owner] = await sandbox.apply(tenant('acme'), namespace('argocd'));
    await sandbox.apply(namespace('shop', { tenant: owner }));
    await release.deploy(RELEASED, { mode: 'enforce', singlePod: { enabled: true } });
    await expectRepair('before');
    const [before, pods] = [await history(), await podIds()];

    await step('an upgrade leaves the pod working, and says how to finish', async () => {
      for (const flag of ['--reuse-values', REUSE])
        expect(await release.deploy(CURRENT, ON_CALL, flag)).toMatch(/NOT UPGRADED[^]*Move the history/);
      await expectRepair('held');
      expect(await podIds()).toEqual(pods);
      expectKept(before, await history());
      await expect(release.onCall('status')).rejects.toThrow('Move the history');
      expect(release.refusals()).toEqual([]);
    });

    await step('an upgrade whose settings could not take effect is refused', async () => {
      const refused = (values: object, why: string) =>
        expect(release.deploy(CURRENT, values, REUSE)).rejects.toThrow(`changes ${why}, so the pod must be replaced`);
      await refused({ mode: 'observe' }, 'a mode or a setting');
      await refused({ services: { finalizer: { enabled: false } } }, 'which services run');
      await refused({ nats: { passwordSecret: 'mine' } }, 'nats.passwordSecret');
    });

    await step('whoever accepts the loss would get a new pod', async () => {
      for (const nats of [{ alwaysRestart: true }, { persistence: { enabled: false } }])
        expect(await release.deploy(CURRENT, { nats }, REUSE, '--dry-run=server')).toContain(imageOf(CURRENT));
    });

    await step("the manual's steps finish the upgrade", async () => {
      const held = await history();
      await release.moveHistory('deployment/tenure-all');
      expectKept(held, await eventually(() => release.onCall('history'), { interval: 1000 }));
      expect((await release.containers()).map(({ image }) => image)).toContain(imageOf(CURRENT));
      expect(await sandbox.read(claim(HOME, 'tenure-nats'))).toMatchObject({ status: { phase: 'Bound' } });
      await expectRepair('moved');
    });
  }),
  420_000,
);

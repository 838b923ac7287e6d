import { pause } from '@tenure/async';
import { eventually, namespace, showOnFailure, startArgoCd, useSandbox } from '../support';
import { clusterSecretsIn, findingOn } from '../support/argocd';

/** `PRUNE,IDLE[,QPS]`, such as `terminating,48`, runs the timed workload alone, with that many idle namespaces listed. */
const WORKLOAD = process.env.TENURE_TEST_ARGOCD_WORKLOAD;
const [PRUNE, IDLE, QPS] = WORKLOAD?.split(',') ?? [undefined, undefined, '500'];
const CASCADE = { metadata: { finalizers: ['resources-finalizer.argocd.argoproj.io'] } };

const sandbox = useSandbox();
const secrets = clusterSecretsIn(sandbox, 'argocd');
let argo, tenure;

beforeAll(async () => {
  argo = await startArgoCd(sandbox.cluster, { env: { ARGOCD_K8S_CLIENT_QPS: QPS } });
  sandbox.defer(() => argo.stop());
  showOnFailure(() => [argo.controller, argo.repoServer]);
  await argo.admit('shop');
  await argo.commit('first');
  // A long interval shows that `terminating` does not wait for it.
  const config = WORKLOAD ? {} : { argocd: { minEditInterval: '1h' }, stuckAfter: '8s' };
  tenure = await sandbox.startTenure({ services: ['watcher', 'namespace'], oneProcess: true, config });
}, 240_000);

const register = (prune: string, ...names: string[]) =>
  argo.register(['shop', ...names], { annotations: { 'tenure.dev/prune': prune, 'tenure.dev/edited-at': null } });
const deploy = async (name: string) => sandbox.patch((await sandbox.apply(argo.application(name, name)))[0], CASCADE);
const deployed = (name: string) => eventually(async () => expect(await argo.deployed(name)).toBeDefined());
const gone = (object) => eventually(async () => expect(await sandbox.read(object)).toBeUndefined());
const steady = WORKLOAD ? it.skip : it;

steady(
  'fails no sync and leaves no Application, when names leave the list before their namespaces empty',
  async () => {
    await argo.admit('pr-1', 'pr-2');
    const secret = await register('terminating', 'pr-1', 'pr-2');
    const apps = [await deploy('pr-1'), await deploy('pr-2')];
    await Promise.all(['pr-1', 'pr-2'].map(deployed));
    const before = argo.cacheSyncs().length;

    for (const app of apps) {
      const { name } = app.metadata;
      // Pausing the namespace controller stands for its wait of 5 s, which a loaded machine could overrun.
      sandbox.cluster.controllerManager.freeze();
      await sandbox.remove(namespace(name));
      await eventually(async () => expect(await secrets.listOf(secret)).not.toContain(name)).finally(() =>
        sandbox.cluster.controllerManager.thaw(),
      );
      await sandbox.remove(app);
      await Promise.all([gone(app), gone(namespace(name))]);
    }
    await argo.resync(secret);
    expect(argo.cacheSyncs().slice(before)).not.toContain('failed');
  },
  240_000,
);

steady(
  'says that Argo CD is already failing, and gets a hanging Application moving after the edit',
  async () => {
    await argo.admit('pr-3');
    const secret = await register('missing', 'pr-3');
    const app = await deploy('pr-3');
    await deployed('pr-3');
    // Self-heal would start a sync into the emptied namespace, and Argo CD deletes nothing until that has given up.
    await eventually(async () => expect(await sandbox.read(app)).not.toHaveProperty('operation'));
    await sandbox.patch(app, { spec: { syncPolicy: null } });
    await sandbox.patch(namespace('pr-3'), { metadata: { finalizers: ['example.com/hold'] } });
    await sandbox.remove(namespace('pr-3'));
    await eventually(async () => expect((await sandbox.read(namespace('pr-3'))).spec).toEqual({}));
    expect(await findingOn(tenure, secret, 'ManagedNamespaceTerminating')).toMatchObject({ namespaces: ['pr-3'] });

    await argo.resync(secret);
    await sandbox.remove(app);
    await eventually(async () =>
      expect((await sandbox.read(app)).status.conditions.map(({ type }) => type)).toContain('DeletionError'),
    );
    await eventually(async () =>
      expect(await findingOn(tenure, secret, 'ManagedNamespaceTerminating')).toMatchObject({
        severity: 'error',
        message: expect.stringMatching(/already failing.*Application pr-3/),
      }),
    );

    await sandbox.patch(namespace('pr-3'), { metadata: { finalizers: null } });
    await secrets.lists(secret, 'shop');
    await gone(app);
  },
  240_000,
);

(WORKLOAD ? it : it.skip)(
  'measures eight pull requests, with one opened and one closed every 12 s',
  async () => {
    const others = Array.from({ length: Number(IDLE) }, (_, at) => `idle-${at}`);
    await argo.admit('pr-0', ...others);
    const secret = await register(PRUNE, ...others, 'pr-0');
    const [shop, ...apps] = [await deploy('shop'), await deploy('pr-0')];
    await Promise.all(['shop', 'pr-0'].map(deployed));
    const before = argo.cacheSyncs().length;

    async function open(name: string) {
      await argo.admit(name);
      await eventually(async () => {
        const { metadata, data } = await sandbox.read(secret);
        const stringData = { namespaces: `${atob(data.namespaces)},${name}` };
        await sandbox.patch(secret, { metadata: { resourceVersion: metadata.resourceVersion }, stringData });
      });
      apps.push(await deploy(name));
    }
    /** Resolves to how long `check` took to hold, in milliseconds, or to Infinity if the run ended first. */
    const timed = async (check: () => Promise<boolean>) => {
      const startedAt = performance.now();
      while (!(await check()))
        if (over) return Infinity;
        else await pause(100);
      return Math.round(performance.now() - startedAt);
    };

    let over = false;
    const [unlisted, shipped]: Promise<number>[][] = [[], []];
    for (let at = 0; at < 8; at++) {
      const tick = pause(12_000);
      if (at < 7) await open(`pr-${at + 1}`);
      await argo.commit(String(at));
      await argo.refresh(shop);
      shipped.push(timed(async () => Number(await argo.deployed('shop')) >= at));
      await pause(6000);
      await sandbox.remove(namespace(`pr-${at}`));
      unlisted.push(timed(async () => !(await secrets.listOf(secret)).includes(`pr-${at}`)));
      await sandbox.remove(apps[at]);
      await tick;
    }
    await pause(24_000);
    over = true;
    const syncs = argo.cacheSyncs().slice(before);
    const result = {
      syncs: syncs.length,
      failed: syncs.filter((each) => each === 'failed').length,
      hanging: (await Promise.all(apps.map((app) => sandbox.read(app)))).filter(Boolean).length,
      unlistedMs: (await Promise.all(unlisted)).join(' '),
      shippedMs: (await Promise.all(shipped)).join(' '),
    };
    process.stderr.write(`${WORKLOAD}: ${JSON.stringify(result)}\n`);
    if (WORKLOAD === 'terminating,0') expect(result).toMatchObject({ failed: 0, hanging: 0 });
    expect(result.syncs).toBeGreaterThan(0);
  },
  400_000,
);

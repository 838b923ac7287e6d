import { pause } from '@tenure/async';
import {
  apply,
  claim,
  commandsIn,
  eventually,
  followRemedy,
  namespace,
  ownerReference,
  paste,
  tenant,
  TENANT_LABEL,
  uniqueName,
  useSandbox,
  volume,
  type Sandbox,
} from '../support';
import { nameOf, tenantsIn } from '../support/tenants';
import { WEBHOOK_CONFIGURATIONS } from '../support/capsule';
import { CAPSULE_WEBHOOKS, capsuleVersion, startCapsule, type Capsule } from './support/capsule';
import { refusedRequests, startFromChart } from './support/tenure';

const version = capsuleVersion();
const GRACE_MS = 5000;
const spec = { resourceQuotas: { items: [{ hard: { pods: '1000' } }] } };

const services = ['watcher', 'tenant-status', 'pv-label'] as const;

const listedIn = (status): string[] => [
  ...new Set([...(status?.namespaces ?? []), ...(status?.spaces ?? []).map(({ name }) => name)]),
];

/** A Tenant, and a way to make namespaces in it as its owner. */
async function ownedTenant(sandbox: Sandbox, capsule: Capsule) {
  const [owner] = await sandbox.apply(tenant(uniqueName('tenant'), { spec }));
  const client = sandbox.clientFor(capsule.owner);
  const labels = { [TENANT_LABEL]: nameOf(owner) };
  // The owner is refused until Capsule has seen the Tenant.
  const make = async (name = uniqueName('ns')) =>
    (await eventually(() => apply(client, namespace(name, { labels }))))[0];
  return { owner, make };
}

describe(`beside Capsule ${version}`, () => {
  const sandbox = useSandbox();
  const { lists, statusOf } = tenantsIn(sandbox);
  let capsule: Capsule;
  beforeAll(async () => void (capsule = await startCapsule(sandbox)));

  const writesTo = (owner) => sandbox.writes({ resource: 'tenants', name: nameOf(owner) });
  const doctor = async (...args: string[]) => JSON.parse((await sandbox.cli(['doctor', '-o', 'json', ...args])).stdout);

  // In every reconcile, 0.13.9 lists every kind in each Terminating namespace. So deletions that overlap slow it down.
  it.each([
    ['one deletion after another', '5s', undefined],
    ['a deletion every 2.5 s', '30s', 2500],
  ])(
    'leaves %s to Capsule within a grace of %s, with two replicas, a restart and doctor --fix',
    async (_, capsuleGrace, everyMs) => {
      const tenure = await startFromChart(sandbox, { services, config: { tenants: { capsuleGrace } } });
      const account = { namespace: 'tenure-system', serviceAccount: 'tenure-tenant-status' };
      await tenure.add(['tenant-status'], { kubeconfig: await sandbox.cluster.kubeconfigFor(account) });
      const { owner, make } = await ownedTenant(sandbox, capsule);
      const homes = [await make(), await make()];
      const gone: string[] = [];
      let churning = true;
      const fixing = (async () => {
        const env = { TENURE_TENANTS_CAPSULE_GRACE: capsuleGrace };
        while (churning) await sandbox.cli(['doctor', '--fix', '--yes'], { env }).then(() => pause(1000));
      })();
      try {
        for (let round = 0; round < 6; round++) {
          homes.push(await make());
          gone.push(nameOf(homes[0]));
          await sandbox.remove(homes.shift());
          if (round === 3) await tenure.service('tenant-status').restart();
          await (everyMs ? pause(everyMs) : lists(owner, homes.map(nameOf)));
        }
        await lists(owner, homes.map(nameOf));
      } finally {
        churning = false;
        await fixing;
        await tenure.stop();
      }

      expect(sandbox.requests({ userAgent: /^tenure/, verb: 'patch', name: nameOf(owner) })).toEqual([]);
      const metrics = await capsule.metrics();
      expect(metrics).toContain(`target_namespace="${nameOf(homes[0])}"`);
      expect(gone.filter((name) => metrics.includes(`target_namespace="${name}"`))).toEqual([]);
      expect(refusedRequests(sandbox)).toEqual([]);
    },
    240_000,
  );

  it('prunes an entry that Capsule leaves, once the grace is over', async () => {
    const tenure = await startFromChart(sandbox, { services });
    const { owner, make } = await ownedTenant(sandbox, capsule);
    const names = [nameOf(await make())];
    await lists(owner, names);
    // Capsule takes the entry out itself if it still has a reconcile to do, and then the entry is planted again.
    await eventually(async () => {
      const status = await statusOf(owner);
      const plantedAt = Date.now();
      await sandbox.setStatus(owner, {
        namespaces: [...names, 'vanished'],
        spaces: [...status.spaces, { name: 'vanished', conditions: status.spaces[0].conditions }],
        size: 2,
      });
      await lists(owner, names);
      expect(writesTo(owner)).toMatchObject([{ subresource: 'status', code: 200 }]);
      expect(Date.parse(writesTo(owner)[0].time) - plantedAt).toBeGreaterThan(GRACE_MS - 1000);
    }).finally(() => tenure.stop());
  });

  it('is woken by the remedy for a namespace that its status lacks', async () => {
    const { owner, make } = await ownedTenant(sandbox, capsule);
    const home = await make();
    await lists(owner, [nameOf(home)]);
    await pause(60_000);
    await sandbox.setStatus(owner, { namespaces: [], spaces: [], size: 0 });
    const [finding] = (await doctor('-n', nameOf(home))).findings;
    await followRemedy(sandbox, 'TenantStatusLagging', finding);
    await lists(owner, [nameOf(home)]);
  });

  describe('a namespace whose membership is broken', () => {
    let ours, theirs;
    beforeAll(async () => {
      [ours, theirs] = await sandbox.apply(tenant(uniqueName('ours')), tenant(uniqueName('theirs')));
      // The garbage collector would at once delete the namespace whose owner's UID is stale.
      sandbox.cluster.controllerManager.freeze();
    });
    afterAll(() => sandbox.cluster.controllerManager.thaw());

    const labelFor = (name: string) => ({ labels: { [TENANT_LABEL]: name } });
    const cases = {
      'the label alone': () => labelFor(nameOf(ours)),
      'two owners': () => ({ ...labelFor(nameOf(ours)), ownerReferences: [theirs, ours].map(ownerReference) }),
      "another Tenant's label": () => ({ ...labelFor(nameOf(theirs)), ownerReferences: [ownerReference(ours)] }),
      'a stale UID': () => ({
        ...labelFor(nameOf(ours)),
        ownerReferences: [{ ...ownerReference(ours), uid: crypto.randomUUID() }],
      }),
      'the label of no Tenant': () => labelFor('nobody'),
    };

    /** Makes a namespace while Capsule's webhooks are not registered, as a restore into a new cluster does. */
    async function restored(marks) {
      const configurations = await Promise.all(
        ['ValidatingWebhookConfiguration', 'MutatingWebhookConfiguration'].map((kind) =>
          sandbox.read({ apiVersion: 'admissionregistration.k8s.io/v1', kind, metadata: { name: CAPSULE_WEBHOOKS } }),
        ),
      );
      capsule.child.freeze();
      try {
        for (const each of configurations) await sandbox.patch(each, { webhooks: [] });
        await pause(500);
        const [home] = await sandbox.apply(namespace(uniqueName('restored'), marks));
        for (const each of configurations) await sandbox.patch(each, { webhooks: each.webhooks });
        await pause(500);
        return home;
      } finally {
        capsule.child.thaw();
      }
    }

    const findingOn = async (home) =>
      (await doctor('-n', nameOf(home))).findings.find(({ reason }) => reason === 'TenantMembershipBroken');
    const marksOf = async (home) => {
      const { labels, ownerReferences = [] } = (await sandbox.read(home)).metadata;
      return [labels?.[TENANT_LABEL], ...ownerReferences.map(({ uid }) => uid)];
    };

    describe.each(['cluster-admin', 'Capsule administrator'])('is mended by a %s', (who) => {
      it.each(Object.keys(cases))('when it has %s', async (fault) => {
        const env = who === 'cluster-admin' ? {} : { KUBECONFIG: capsule.administrator };
        const home = await restored(cases[fault]());
        const wanted = fault === 'the label of no Tenant' ? [undefined] : [nameOf(ours), ours.metadata.uid];
        // Capsule 0.14.0 mends this one itself.
        if (version === '0.14.0' && fault === "another Tenant's label")
          return eventually(async () => expect(await marksOf(home)).toEqual(wanted));
        const finding = await findingOn(home);
        const [, relink] = commandsIn(finding.remedy);
        const follow = (only: RegExp) => followRemedy(sandbox, 'TenantMembershipBroken', finding, { only, env });

        if (fault === 'a stale UID') {
          await follow(/./);
        } else if (version === '0.14.0' && who !== 'cluster-admin' && finding.remedy.includes('with no exemption')) {
          await follow(/namespaces\//);
        } else {
          expect((await paste(sandbox, relink, env)).stderr).toContain('admission webhook');
          await follow(/"op":"add"/);
          await eventually(() => follow(/namespaces\//));
          await follow(/"op":"remove"/);
          // Until Capsule has rewritten its webhooks, the exemption would still hold for the next test.
          for (const configuration of WEBHOOK_CONFIGURATIONS)
            await eventually(async () => !JSON.stringify(await sandbox.read(configuration)).includes('tenure-relink'));
        }
        expect(await marksOf(home)).toEqual(wanted);
        expect(await findingOn(home)).toBeUndefined();
      });
    });

    it('exempts nothing else meanwhile, and shows the remaining steps', async () => {
      const [home, other] = [await restored(cases['the label alone']()), await restored(cases['the label alone']())];
      const tenure = await startFromChart(sandbox, { services, mode: 'observe' });
      const [{ remedy }] = await eventually(async () => {
        const open = await tenure.findings({ name: nameOf(home) });
        return open.length > 0 && open;
      });
      await tenure.stop();
      const [begin, relink, end] = commandsIn(remedy);
      expect(await paste(sandbox, begin)).toMatchObject({ code: 0 });
      expect(await paste(sandbox, begin)).toMatchObject({ code: 1 });
      await eventually(async () => expect(await paste(sandbox, relink)).toMatchObject({ code: 0 }));

      const [next, sameEnd] = commandsIn((await findingOn(other)).remedy);
      expect(sameEnd).toBe(end);
      const refused = { code: 1, stderr: expect.stringContaining('admission webhook') };
      expect(await paste(sandbox, next.replace('--field-manager=tenure-relink', ''))).toMatchObject(refused);
      const patcher = await sandbox.serviceAccount([{ resources: ['namespaces', 'tenants'], verbs: ['get', 'patch'] }]);
      const patchAlone = next.split(' && ')[1];
      expect(await paste(sandbox, patchAlone, { KUBECONFIG: patcher.kubeconfig })).toMatchObject(refused);
      const made = await (await ownedTenant(sandbox, capsule)).make();
      expect(made.metadata.ownerReferences).toHaveLength(1);
      await sandbox.remove(made);

      expect(await paste(sandbox, end)).toMatchObject({ code: 0 });
      await eventually(async () => expect(await paste(sandbox, `${next} --dry-run=server`)).toMatchObject(refused));
    });
  });
});

describe.each(['without', 'with'])(`a Tenant of 90 namespaces under Capsule ${version}, %s Tenure`, (arm) => {
  const sandbox = useSandbox();
  const WATCH_MS = 100_000;
  /** An entry is listed for about half this long with Tenure, and for twice as long or more without it. */
  const LONG_LISTED_MS = 35_000;
  const median = (values: number[]) => values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)];
  const seconds = (ms: number) => (ms > WATCH_MS ? `over ${WATCH_MS / 1000} s` : `${(ms / 1000).toFixed(1)} s`);

  it('gets a namespace and loses another every 6 s, ten times', async () => {
    const capsule = await startCapsule(sandbox);
    const { owner, make } = await ownedTenant(sandbox, capsule);
    const homes = [];
    while (homes.length < 90) homes.push(await make(`old-${homes.length}`));
    const listed = async () => listedIn((await sandbox.read(owner)).status);
    await eventually(async () => expect(await listed()).toHaveLength(90), { timeout: 300_000, interval: 1000 });
    if (arm === 'with') await startFromChart(sandbox, { services });
    const linesBefore = capsule.child.log.lines().length;

    /** Makes a namespace, a volume and its claim at once, and gives the time until the claim is Bound. */
    async function timeToBind(name: string) {
      await make(name);
      const startedAt = performance.now();
      await sandbox.apply(volume(name, { claim: { namespace: name, name: 'data' } }));
      const request = claim(name, 'data', { volume: name });
      const isBound = async () =>
        ((await sandbox.read(request)) ?? (await sandbox.apply(request))[0]).status.phase === 'Bound';
      const bound = await eventually(isBound, { timeout: WATCH_MS, interval: 200 }).catch(() => false);
      return bound ? performance.now() - startedAt : Infinity;
    }

    const goneAt = new Map<string, number>();
    const lastListedAt = new Map<string, number>();
    async function removeAndWatch(home) {
      await sandbox.remove(home);
      await eventually(async () => !(await sandbox.read(home)), { timeout: WATCH_MS, interval: 250 });
      goneAt.set(nameOf(home), performance.now());
      await pause(WATCH_MS + 1000);
    }
    let [watching, staleMs] = [true, 0];
    const watched = (async () => {
      for (let before = performance.now(); watching; await pause(250)) {
        const [stale, now] = [(await listed()).filter((name) => goneAt.has(name)), performance.now()];
        for (const name of stale) lastListedAt.set(name, now);
        staleMs += stale.length * (now - before);
        before = now;
      }
    })();
    const rounds = homes.slice(0, 10).map(async (home, round) => {
      await pause(round * 6000);
      return (await Promise.all([timeToBind(`new-${round}`), removeAndWatch(home)]))[0];
    });
    const binds = await Promise.all(rounds).finally(() => (watching = false));
    await watched;

    const stays = [...goneAt].map(([name, at]) => (lastListedAt.get(name) ?? at) - at);
    const metrics = await capsule.metrics();
    const figures = {
      claimsBound: binds.filter(Number.isFinite).length,
      timeToBindP50: seconds(median(binds)),
      entriesGoneForGoodWithin100s: stays.filter((ms) => ms <= WATCH_MS).length,
      timeToGoForGoodP50: seconds(median(stays)),
      meanTimeListed: seconds(staleMs / 10),
      failedQuotaSyncs: capsule.child.log
        .lines()
        .slice(linesBefore)
        .filter((line) => line.includes('cannot sync ResourceQuotas')).length,
      metricsLeft: [...goneAt.keys()].filter((name) => metrics.includes(`target_namespace="${name}"`)).length,
      prunes: sandbox.writes({ resource: 'tenants', subresource: 'status', code: 200 }).length,
      nudges: sandbox.writes({ resource: 'tenants', subresource: /^$/, code: 200 }).length,
    };
    process.stdout.write(`Capsule ${version}, ${arm} Tenure: ${JSON.stringify(figures)}\n`);

    if (arm === 'with') {
      expect(figures.claimsBound).toBe(10);
      // Capsule may write an entry back from the snapshot that its reconcile began with, and then it has a new grace.
      expect(staleMs / 10).toBeLessThan(LONG_LISTED_MS);
      await eventually(async () => expect((await listed()).filter((name) => goneAt.has(name))).toEqual([]));
      expect(refusedRequests(sandbox)).toEqual([]);
    } else {
      expect(figures.claimsBound === 10).toBe(version === '0.14.0');
      expect(staleMs / 10).toBeGreaterThan(LONG_LISTED_MS);
    }
  }, 600_000);
});

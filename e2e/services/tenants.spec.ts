import { Namespaces, Tenants } from '@tenure/events';
import {
  commandsIn,
  condition,
  eventually,
  followRemedy,
  paste,
  namespace,
  ownerReference,
  tenant,
  TENANT_LABEL,
  tenantCrdVariants,
  tenantStatus,
  uniqueName,
  useSandbox,
} from '../support';
import { Faults, forge, frozen, nameOf, tenantsIn, withTenantCrd } from '../support/tenants';

const sandbox = useSandbox();
const { join, lists, statusOf, tenantOf, vanish } = tenantsIn(sandbox);
const services = ['watcher', 'tenant-status'] as const;

const config = { tenants: { capsuleGrace: '0s' } };

const writesTo = (owner) => sandbox.writes({ resource: 'tenants', name: nameOf(owner), code: 200 });
const nudgedAt = async (owner) => (await sandbox.read(owner)).metadata.annotations?.['tenure.dev/nudged-at'];

/** `doctor --fix` looks at the whole cluster, and would exit 1 for what other tests leave that it cannot mend. */
const doctorEnv = (tenants: object) => ({
  TENURE_CONFIG: sandbox.cluster.scratch.write(uniqueName('config'), {
    tenants,
    silence: ['OrphanedObject', 'TenantMembershipBroken', 'TenantStatusLagging'].map((reason) => ({ reason })),
  }),
});

/** Once a later Tenant is pruned, the earlier events have been handled. */
async function sentinel() {
  const [later] = await sandbox.apply(tenant(uniqueName('sentinel'), { status: tenantStatus([uniqueName('gone')]) }));
  await lists(later, []);
}

describe('beside Capsule', () => {
  let tenure, proxy;
  const faults = new Faults();
  const findingOn = (object, reason) =>
    eventually(async () => {
      const [finding] = await tenure.findings({ reason, name: nameOf(object) });
      expect(finding).toBeDefined();
      return finding;
    });

  beforeAll(async () => {
    proxy = await sandbox.startProxy(faults.intercept);
    const account = await sandbox.serviceAccount([
      { resources: ['namespaces', 'tenants'], verbs: ['get'] },
      { resources: ['tenants', 'tenants/status'], verbs: ['patch'] },
      { resources: ['events'], verbs: ['create'] },
    ]);
    tenure = await sandbox.startTenure({ services: ['watcher'], config, kubeconfig: proxy.kubeconfig });
    await tenure.add(['tenant-status'], { kubeconfig: await proxy.kubeconfigFor({ token: account.token }) });
  });
  afterAll(() => tenure.stop());

  it.each(tenantCrdVariants())(
    'heals the stale status incident in one write, and then writes and logs nothing, on the CRD of $name',
    ({ crd }) =>
      withTenantCrd(sandbox, crd, async () => {
        const { owner, homes, names } = await tenantOf(98, {
          spec: { resourceQuotas: { items: [{ hard: { pods: '1' } }] } },
        });
        const staged = tenantStatus([...names, 'only-in-namespaces'], ['only-in-spaces', ...names.toReversed()]);
        staged.spaces[5].metadata = { labels: { kept: 'yes' } };
        const { status: before } = await sandbox.setStatus(owner, { ...staged, observedGeneration: 7 });

        const after = await lists(owner, names);
        expect(after).toEqual({ ...before, size: 98, namespaces: names.toSorted(), spaces: before.spaces.slice(1) });

        const logged = () => tenure.logs().filter((line) => JSON.stringify(line).includes(nameOf(owner)));
        const asked = () => sandbox.requests({ service: 'tenant-status', name: new RegExp(`^${nameOf(owner)}`) });
        await sentinel();
        const [lines, requests] = [logged(), asked()];
        await sandbox.patch(homes[0], { metadata: { annotations: { 'tenure.dev/ignore': 'true' } } });
        await sentinel();
        expect(lines.map(({ msg }) => msg)).toContain('tenant status pruned');
        expect([logged(), asked()]).toEqual([lines, requests]);
        expect(writesTo(owner)).toHaveLength(1);
        expect(
          sandbox.writes({ service: 'tenant-status', resource: /^(?!tenants$|events$|leases$|.*reviews$)/ }),
        ).toEqual([]);
      }),
  );

  it('keeps the entry of a namespace that exists, though the watcher has not seen it yet', async () => {
    const { owner } = await tenantOf(0);
    const watch = await eventually(
      () =>
        proxy
          .open()
          .find(({ watch, path, query }) => watch && path === '/api/v1/namespaces' && !query.has('fieldSelector')) ??
        false,
    );
    watch.stall();
    try {
      const name = nameOf(await join(owner));
      await sandbox.setStatus(owner, tenantStatus([name, 'gone']));
      await lists(owner, [name]);
    } finally {
      watch.resume();
    }
  });

  it.concurrent('keeps a Terminating namespace until it is gone, and prunes one that left', async () => {
    const { owner, homes, names } = await tenantOf(2);
    await sandbox.setStatus(owner, tenantStatus(names));
    await sandbox.patch(homes[0], { metadata: { finalizers: ['example.com/hold'] } });
    await sandbox.remove(homes[0]);
    await sandbox.patch(homes[1], { metadata: { ownerReferences: null } });
    await lists(owner, [names[0]]);

    await sandbox.patch(homes[0], { metadata: { finalizers: null } });
    await lists(owner, []);
  });

  it.concurrent('keeps a namespace that it cannot read, says why, and prunes the others', async () => {
    const { owner } = await tenantOf(0);
    const hidden = uniqueName('hidden');
    faults.set(`GET namespaces/${hidden}`, () => ({ status: 403, message: 'not for you' }));
    await sandbox.setStatus(owner, tenantStatus([hidden, 'gone']));

    await lists(owner, [hidden]);
    await eventually(async () =>
      expect((await tenure.status()).unchecked).toContainEqual({
        what: expect.stringContaining(hidden),
        why: expect.stringContaining('not for you'),
      }),
    );
  });

  it.concurrent('shares writes among a burst of deletions', async () => {
    const { owner, homes, names } = await tenantOf(30);
    await sandbox.setStatus(owner, tenantStatus(names));
    const burst = Promise.all(homes.map(vanish));
    // The first write takes as long as the burst, however slow this machine is.
    faults.set(`PATCH ${nameOf(owner)}/status`, async () => void (await burst));

    await lists(owner, []);
    expect(writesTo(owner).length).toBeLessThan(10);
  });

  it.concurrent('keeps an entry that Capsule adds while the prune is on its way', async () => {
    const { owner, names } = await tenantOf(1);
    const key = `PATCH ${nameOf(owner)}/status`;
    faults.set(key, async () => {
      faults.delete(key);
      await sandbox.setStatus(owner, tenantStatus([names[0], 'gone']));
    });
    await sandbox.setStatus(owner, tenantStatus(['gone']));
    await lists(owner, names);
    await eventually(() =>
      expect(sandbox.writes({ resource: 'tenants', name: nameOf(owner) }).map(({ code }) => code)).toEqual([409, 200]),
    );
  });

  it.concurrent('prunes a name that CI uses again and again', async () => {
    const { owner } = await tenantOf(0);
    const name = uniqueName('ci');
    for (let round = 0; round < 5; round++) {
      const home = await join(owner, name);
      await sandbox.setStatus(owner, tenantStatus([name]));
      await vanish(home);
      await lists(owner, []);
    }
  });

  it.concurrent('pauses when the same stale entry is written back three times', async () => {
    const { owner } = await tenantOf(0);
    for (let round = 0; round < 3; round++) {
      await sandbox.setStatus(owner, tenantStatus(['gone']));
      await lists(owner, []);
    }
    await sandbox.setStatus(owner, tenantStatus(['gone']));
    expect((await findingOn(owner, 'RepairContested')).message).toContain('"sandbox"');
    expect((await statusOf(owner)).namespaces).toEqual(['gone']);
  });

  it.concurrent(
    'nudges Capsule at once for a namespace that came back just as it was pruned, and not again so soon',
    async () => {
      const { owner } = await tenantOf(0);
      const name = uniqueName('ci');
      faults.set(`PATCH ${nameOf(owner)}/status`, async () => void (await join(owner, name)));
      await sandbox.setStatus(owner, tenantStatus([name]));

      await eventually(async () => expect(await nudgedAt(owner)).toBeDefined());
      const finding = await findingOn(owner, 'TenantStatusLagging');
      expect(finding.message).toContain(name);
      await sandbox.setStatus(owner, tenantStatus(['gone']));
      await lists(owner, []);

      // Capsule answers a change to the namespace by listing it. So the command must make one each time.
      const versions = new Set([(await sandbox.read(namespace(name))).metadata.resourceVersion]);
      for (let run = 0; run < 2; run++) {
        await followRemedy(sandbox, 'TenantStatusLagging', finding);
        versions.add((await sandbox.read(namespace(name))).metadata.resourceVersion);
      }
      expect(versions.size).toBe(3);
      await sandbox.setStatus(owner, tenantStatus([name]));
      await eventually(async () => expect(await tenure.findings({ name: nameOf(owner) })).toEqual([]));
      expect(sandbox.writes({ resource: 'tenants', name: nameOf(owner), subresource: /^$/, code: 200 })).toHaveLength(
        1,
      );
    },
  );

  it.concurrent('reports broken membership and never mends it, but gives a command that does', async () => {
    const [{ owner, homes, names }, { owner: other }] = await Promise.all([tenantOf(1), tenantOf(0)]);
    const [restored] = await sandbox.apply(
      namespace(uniqueName('restored'), { labels: { [TENANT_LABEL]: nameOf(owner) } }),
    );
    await sandbox.patch(homes[0], { metadata: { ownerReferences: [owner, other].map(ownerReference) } });
    await sandbox.setStatus(owner, tenantStatus([...names, 'gone']));
    await lists(owner, names);

    const [stray] = await sandbox.apply(namespace(uniqueName('stray'), { labels: { [TENANT_LABEL]: 'nobody' } }));
    for (const broken of [restored, homes[0], stray]) {
      const finding = await findingOn(broken, 'TenantMembershipBroken');
      expect(finding.severity).toBe('warning');
      expect(sandbox.writes({ resource: 'namespaces', name: nameOf(broken) })).toEqual([]);
      await sandbox.patch(broken, { metadata: { annotations: { note: 'changed since' } } });
      await followRemedy(sandbox, 'TenantMembershipBroken', finding);
      const { labels, ownerReferences } = (await sandbox.read(broken)).metadata;
      expect([labels[TENANT_LABEL], ownerReferences]).toEqual(
        broken === stray ? [undefined, undefined] : [nameOf(owner), [ownerReference(owner)]],
      );
      expect((await paste(sandbox, commandsIn(finding.remedy)[0])).stderr).toMatch(/invalid|rejected/);
    }
    await eventually(async () =>
      expect(await tenure.findings({ reason: 'TenantMembershipBroken', name: nameOf(stray) })).toEqual([]),
    );
  });

  it("reports an owner's stale UID as an error, and relinks to no Tenant that has been made anew since", async () => {
    const { owner, homes } = await tenantOf(1);
    async function reinstall() {
      await sandbox.remove(owner);
      return (await sandbox.apply(tenant(nameOf(owner))))[0];
    }
    // The garbage collector would delete the namespace at once.
    sandbox.cluster.controllerManager.freeze();
    try {
      await reinstall();
      // Tenure may first see the moment without a Tenant, for which it has another remedy.
      const first = await eventually(async () => {
        const finding = await findingOn(homes[0], 'TenantMembershipBroken');
        expect(finding.message).toContain('UID of an earlier Tenant');
        return finding;
      });
      expect(first).toMatchObject({ severity: 'error', message: expect.stringContaining('garbage collector') });
      const latest = await reinstall();
      expect(await paste(sandbox, commandsIn(first.remedy)[0])).toMatchObject({ code: 1 });
      const current = await eventually(async () => {
        const finding = await findingOn(homes[0], 'TenantMembershipBroken');
        expect(finding.remedy).toContain(latest.metadata.uid);
        return finding;
      });
      await followRemedy(sandbox, 'TenantMembershipBroken', current);
      expect((await sandbox.read(homes[0])).metadata.ownerReferences).toEqual([ownerReference(latest)]);
    } finally {
      sandbox.cluster.controllerManager.thaw();
    }
  });

  it('neither prunes nor nudges because of a forged message', async () => {
    const { owner, homes, names } = await tenantOf(1);
    const listing = await sandbox.setStatus(owner, tenantStatus(names));
    await sentinel();
    const reads = (object) => sandbox.requests({ service: 'tenant-status', verb: 'get', name: nameOf(object) }).length;
    const unseen = await frozen(tenure, async () => {
      await forge(sandbox, tenure.prefix, Namespaces, homes[0], 'deleted');
      await eventually(() => reads(homes[0]) > 0);

      // The first check of a Tenant goes by age, so this namespace seems to have been unlisted for years.
      const other = await tenantOf(1);
      const old = (object) => ({ ...object.metadata, creationTimestamp: '2020-01-01T00:00:00Z' });
      const { metadata } = await sandbox.setStatus(other.owner, tenantStatus(other.names));
      await forge(sandbox, tenure.prefix, Namespaces, { metadata: old(other.homes[0]) });
      await forge(sandbox, tenure.prefix, Tenants, { metadata: old({ metadata }), status: tenantStatus([]) });
      await eventually(() => reads(other.homes[0]) > 0);
      return other.owner;
    });
    await sentinel();
    expect([owner, unseen].flatMap(writesTo)).toEqual([]);
    expect(await sandbox.read(owner)).toEqual(listing);
  });
});

describe("Capsule's grace", () => {
  const GRACE_MS = 3000;
  const capsuleGrace = `${GRACE_MS}ms`;

  it('lets Capsule go first, with two replicas whose clocks are five minutes fast', async () => {
    // The test plays Capsule, and must be in time on a busy machine too.
    const graceMs = 12_000;
    const config = { tenants: { capsuleGrace: `${graceMs}ms` } };
    const env = { NODE_OPTIONS: '--import=data:text/javascript,Date.now=(now=>()=>now()+300000)(Date.now)' };
    const { owner: young } = await tenantOf(1, { status: tenantStatus([]) });
    await sandbox.withTenure({ services: ['watcher'], config }, async (tenure) => {
      await Promise.all([tenure.add(['tenant-status'], { env }), tenure.add(['tenant-status'], { env })]);
      const [healthy, stuck] = await Promise.all([tenantOf(1), tenantOf(0)]);
      await sandbox.setStatus(healthy.owner, tenantStatus(healthy.names));
      await vanish(healthy.homes[0]);
      await sandbox.setStatus(healthy.owner, tenantStatus([]));

      const staleAt = Date.now();
      await sandbox.setStatus(stuck.owner, tenantStatus(['gone']));
      await lists(stuck.owner, []);
      // The service knows the API server's time to within a second.
      expect(Date.now() - staleAt).toBeGreaterThan(graceMs - 1000);
      expect(sandbox.requests({ service: 'tenant-status', name: new RegExp(`^${nameOf(healthy.owner)}`) })).toEqual([]);
      expect(writesTo(young)).toEqual([]);
    });
  });

  it('holds for doctor too, whose --fix then prunes what Capsule left', async () => {
    const env = doctorEnv({ capsuleGrace });
    const [going, left] = [uniqueName('going'), uniqueName('left')];
    const spaces = [{ name: going, conditions: [condition('Ready', false, 'Terminating')] }];
    const [healthy, stuck] = await Promise.all([
      tenantOf(0, { status: { ...tenantStatus([going]), spaces } }),
      tenantOf(0, { status: tenantStatus([left]) }),
    ]);
    const proxy = await sandbox.startProxy(async ({ path }) => {
      // Capsule removes the entry some time after the command has listed the Tenants.
      if (path.endsWith(`/tenants/${nameOf(healthy.owner)}`)) await sandbox.setStatus(healthy.owner, tenantStatus([]));
    });
    const startedAt = Date.now();
    const { stdout } = await sandbox.cli(['doctor', '-o', 'json'], { env: { ...env, KUBECONFIG: proxy.kubeconfig } });
    expect(Date.now() - startedAt).toBeGreaterThan(GRACE_MS);
    const about = ({ owner }) => JSON.parse(stdout).findings.filter(({ object }) => object.name === nameOf(owner));
    expect(about(healthy)).toEqual([]);

    const fixingAt = Date.now();
    await followRemedy(sandbox, 'TenantStatusStale', about(stuck)[0], { env, answer: 'a' });
    await lists(stuck.owner, []);
    const [prune] = sandbox.requests({ userAgent: /doctor/, verb: 'patch', name: nameOf(stuck.owner) });
    expect(Date.parse(prune.time) - fixingAt).toBeGreaterThan(GRACE_MS);
  });
});

it('shows what it would write in observe mode, in either role, and leaves that to its remedy', async () => {
  const spec = { resourceQuotas: { items: [{ hard: { pods: '1' } }] } };
  const [stale, bare] = await Promise.all([tenantOf(0, { status: tenantStatus(['gone']) }), tenantOf(1, { spec })]);
  const before = sandbox.writes().length;
  const shown = {};
  const expected = {
    companion: [[stale, 'TenantStatusStale']],
    standalone: [
      [bare, 'TenantStatusOutdated'],
      [bare, 'QuotaOutdated'],
    ],
  };
  for (const [role, findings] of Object.entries(expected)) {
    await sandbox.withTenure(
      { services, oneProcess: true, mode: 'observe', config: { tenants: { ...config.tenants, role } } },
      async (tenure) => {
        for (const [{ owner }, reason] of findings) {
          await eventually(async () =>
            expect(await tenure.findings({ reason, name: nameOf(owner) })).toMatchObject([
              { changes: [expect.anything()] },
            ]),
          );
          [shown[reason]] = await tenure.findings({ reason, name: nameOf(owner) });
        }
      },
    );
  }
  expect(sandbox.writes()).toHaveLength(before);

  const env = { ...doctorEnv({}), TENURE_TENANTS_ROLE: 'standalone' };
  await followRemedy(sandbox, 'QuotaOutdated', shown.QuotaOutdated, { env, answer: 'a' });
  await followRemedy(sandbox, 'TenantStatusOutdated', shown.TenantStatusOutdated, { env, answer: 'a' });
  expect(await sandbox.cli(['doctor', '-n', bare.names[0]], { env })).toMatchObject({ code: 0 });
  await lists(bare.owner, bare.names);
});

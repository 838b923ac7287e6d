import { Namespaces, Tenants, Volumes } from '@tenure/events';
import {
  claim,
  commandsIn,
  eventually,
  followRemedy,
  paste,
  namespace,
  openEvents,
  ownerReference,
  tenant,
  TENANT_LABEL,
  tenantStatus,
  uniqueName,
  useSandbox,
  volume,
} from '../support';
import { forge, tenantsIn } from '../support/tenants';

const sandbox = useSandbox();
const services = ['watcher', 'pv-label'] as const;
const together = { services, oneProcess: true };

const labelOf = async (object) => (await sandbox.read(object)).metadata.labels?.[TENANT_LABEL];
const labelled = (object, owner) => eventually(async () => expect(await labelOf(object)).toBe(owner.metadata.name));
const volumeIn = (home, extras = {}) =>
  volume(uniqueName('pv'), { claim: { namespace: home.metadata.name, name: 'data' }, ...extras });
const requestsFor = (object) =>
  sandbox.requests({ service: 'pv-label', name: object.metadata.name, resource: /^(?!events)/ });

async function tenantWithNamespace() {
  const [owner] = await sandbox.apply(tenant(uniqueName('tenant'), { status: tenantStatus([]) }));
  const [home] = await sandbox.apply(namespace(uniqueName('ns'), { tenant: owner }));
  return { owner, home };
}

/** Once a later volume is labelled, the earlier events have been handled. */
async function sentinel() {
  const { owner, home } = await tenantWithNamespace();
  const [later] = await sandbox.apply(volumeIn(home));
  await labelled(later, owner);
}

const seenByBinder = (object) => eventually(async () => (await sandbox.read(object)).status.phase !== 'Pending');

/** Creation times have whole seconds. */
const afterTheSecondOf = (object) =>
  eventually(() => Date.now() >= Date.parse(object.metadata.creationTimestamp) + 1000);

describe('the unlabelled volume incident', () => {
  it("refuses the claim without Tenure, and binds it with Tenure, though the Tenant's status never lists the namespace", async () => {
    const { owner, home } = await tenantWithNamespace();
    const webhook = await sandbox.startWebhook({
      resources: ['persistentvolumeclaims'],
      namespaceSelector: { matchLabels: { [TENANT_LABEL]: owner.metadata.name } },
      review: async ({ object }) =>
        (await labelOf(volume(object.spec.volumeName))) === owner.metadata.name
          ? undefined
          : 'the volume is not labelled for this tenant',
    });
    const [data] = await sandbox.apply(volumeIn(home));
    const request = claim(home.metadata.name, 'data', { volume: data.metadata.name });
    await expect(sandbox.apply(request)).rejects.toThrow('the volume is not labelled for this tenant');

    await sandbox.withTenure({ ...together }, async () => {
      await eventually(() => sandbox.apply(request));
      await eventually(async () => expect((await sandbox.read(request)).status.phase).toBe('Bound'));
    });
    expect((await sandbox.read(owner)).status.namespaces ?? []).toEqual([]);
    await webhook.stop();
  });
});

it('tells from the claim what a missing label does, with a command that fails once the claim has moved', async () => {
  const { owner, home } = await tenantWithNamespace();
  const name = home.metadata.name;
  const [unclaimed, bound, moved] = await sandbox.apply(
    volumeIn(home, { labels: { [TENANT_LABEL]: '' } }),
    volume(uniqueName('pv'), { claim: { namespace: name, name: 'bound' } }),
    volumeIn(home),
  );
  const [request] = await sandbox.apply(claim(name, 'bound', { volume: bound.metadata.name }));
  await eventually(async () => (await sandbox.read(request)).status.phase === 'Bound');
  const doctor = async () => JSON.parse((await sandbox.cli(['doctor', '-n', name, '-o', 'json'])).stdout).findings;
  const findings = await doctor();
  const about = (each) => findings.find(({ object }) => object.name === each.metadata.name);
  expect(about(unclaimed).message).toMatch(/That claim does not exist.*selector/);
  expect(about(bound).message).toContain('already Bound');

  await sandbox.patch(moved, { spec: { claimRef: { namespace: 'default' } } });
  expect(await paste(sandbox, commandsIn(about(moved).remedy)[0])).toMatchObject({ code: 1 });
  for (const each of [unclaimed, bound]) await followRemedy(sandbox, 'VolumeUnlabelled', about(each));
  const { name: label } = owner.metadata;
  expect(await Promise.all([unclaimed, bound, moved].map(labelOf))).toEqual([label, label, undefined]);
  expect(await doctor()).toEqual([]);
});

describe('when the bus holds false state', () => {
  let tenure, ours, theirs, born;
  const staged = {};
  const stage = {
    labelled: () => volumeIn(theirs.home, { labels: { [TENANT_LABEL]: theirs.owner.metadata.name } }),
    elsewhere: () => volumeIn(namespace('default')),
    ignored: () => volumeIn(ours.home, { annotations: { 'tenure.dev/ignore': 'true' } }),
    released: () => volumeIn(ours.home, { claim: { namespace: ours.home.metadata.name, name: 'data', uid: 'gone' } }),
    older: () => volumeIn(namespace('younger')),
    homeless: () => volumeIn(namespace('unowned')),
    orphan: () => volumeIn(namespace('orphaned')),
    backlog: () => volumeIn(ours.home, { labels: { tier: 'fast' } }),
    bare: () => volumeIn(ours.home),
  };
  const ghost = { apiVersion: 'capsule.clastix.io/v1beta2', kind: 'Tenant', metadata: { name: 'ghost', uid: 'ghost' } };

  beforeAll(async () => {
    [ours, theirs] = await Promise.all([tenantWithNamespace(), tenantWithNamespace()]);
    await afterTheSecondOf(ours.home);
    await sandbox.apply(namespace('orphaned'), namespace('unowned'));
    for (const [key, manifest] of Object.entries(stage)) [staged[key]] = await sandbox.apply(manifest());
    await eventually(async () => (await sandbox.read(staged.released)).status.phase === 'Released');
    // A Pending volume is read live, and these tests need Tenure to rely on the bus.
    await Promise.all(Object.values(staged).map(seenByBinder));
    await afterTheSecondOf(staged.older);
    const [younger] = await sandbox.apply(namespace('younger', { tenant: ours.owner }));
    born = new Date(Date.parse(younger.metadata.creationTimestamp) + 1000).toISOString();
    tenure = await sandbox.startTenure({ services });
    await Promise.all([staged.backlog, staged.bare].map((each) => labelled(each, ours.owner)));
    tenure.service('watcher').freeze();
  });
  afterAll(() => tenure.stop());

  const asked = (object) => requestsFor(object).map(({ verb, code }) => `${verb} ${code}`);

  it('needs only the write for a volume that the bus described correctly', () =>
    eventually(() => expect([staged.backlog, staged.bare].map(asked)).toEqual([['patch 200'], ['patch 200']])));

  it('loses no write to the binder, whose change the bus does not carry', async () => {
    const [pending] = await sandbox.apply(volumeIn(ours.home));
    await seenByBinder(pending);
    await forge(sandbox, tenure.prefix, Volumes, pending);
    await eventually(() => expect(asked(pending)).toEqual(['get 200', 'patch 200']));
  });

  const toOurs = (raw) => void (raw.spec.claimRef.namespace = ours.home.metadata.name);
  it.concurrent.each([
    ['has no label, and another claim', 'labelled', (raw) => (toOurs(raw), delete raw.metadata.labels)],
    ['has another claim', 'elsewhere', toOurs],
    ['is not ignored', 'ignored', (raw) => (raw.metadata.annotations = {})],
    ['is not Released', 'released', (raw) => (raw.status.phase = 'Bound')],
    ['is newer than its namespace', 'older', (raw) => (raw.metadata.creationTimestamp = born)],
  ])('does not write to a volume when the bus falsely says that it %s', async (_, key, distort) => {
    const before = await sandbox.read(staged[key]);
    const forged = structuredClone(before);
    distort(forged);
    await forge(sandbox, tenure.prefix, Volumes, forged);
    await eventually(() => expect(asked(before).slice(0, 2)).toEqual(['patch 422', 'get 200']));
    expect(await sandbox.read(before)).toEqual(before);
  });

  it('labels for no Tenant that only the bus knows of, or that only the bus puts the namespace in', async () => {
    // The garbage collector would delete a namespace whose owner does not exist.
    sandbox.cluster.controllerManager.freeze();
    try {
      const orphaned = await sandbox.patch(namespace('orphaned'), {
        metadata: { ownerReferences: [ownerReference(ghost)] },
      });
      const unowned = await sandbox.read(namespace('unowned'));
      unowned.metadata.ownerReferences = [ownerReference(ours.owner)];
      await forge(sandbox, tenure.prefix, Tenants, { metadata: { ...ours.owner.metadata, ...ghost.metadata } });
      for (const home of [orphaned, unowned]) await forge(sandbox, tenure.prefix, Namespaces, home);
      await eventually(() => expect([ghost, unowned].map((each) => asked(each)[0])).toEqual(['get 404', 'get 200']));

      const [later] = await sandbox.apply(volumeIn(ours.home));
      await forge(sandbox, tenure.prefix, Volumes, later);
      await labelled(later, ours.owner);
      expect([staged.orphan, staged.homeless].flatMap(asked)).toEqual([]);
    } finally {
      sandbox.cluster.controllerManager.thaw();
    }
  });
});

describe('in enforce mode', () => {
  let tenure;
  beforeAll(async () => void (tenure = await sandbox.startTenure({ services })));
  afterAll(() => tenure.stop());

  it.concurrent('labels a volume whose label is empty, and keeps its other labels', async () => {
    const { owner, home } = await tenantWithNamespace();
    const [data] = await sandbox.apply(volumeIn(home, { labels: { [TENANT_LABEL]: '', tier: 'fast' } }));
    await labelled(data, owner);
    expect((await sandbox.read(data)).metadata.labels.tier).toBe('fast');
  });

  it.concurrent('labels a volume when its claimRef comes later, and again when the label is removed', async () => {
    const { owner, home } = await tenantWithNamespace();
    const [data] = await sandbox.apply(volume(uniqueName('pv'), { spec: { storageClassName: 'none' } }));
    await sandbox.patch(data, { spec: { claimRef: { namespace: home.metadata.name, name: 'data' } } });
    await labelled(data, owner);
    await sandbox.patch(data, { metadata: { labels: { [TENANT_LABEL]: null } } });
    await labelled(data, owner);
  });

  it.concurrent('labels a volume when its namespace joins a Tenant later', async () => {
    const [owner, home] = await sandbox.apply(tenant(uniqueName('tenant')), namespace(uniqueName('ns')));
    const [data] = await sandbox.apply(volumeIn(home));
    await sentinel();
    expect(await labelOf(data)).toBeUndefined();
    await sandbox.patch(home, { metadata: { ownerReferences: [ownerReference(owner)] } });
    await labelled(data, owner);
  });

  it.concurrent(
    'makes no call for a volume with no claim, or whose namespace has only the label of a Tenant',
    async () => {
      const { owner } = await tenantWithNamespace();
      const [home] = await sandbox.apply(
        namespace(uniqueName('ns'), { labels: { [TENANT_LABEL]: owner.metadata.name } }),
      );
      const volumes = await sandbox.apply(
        volumeIn(home),
        volumeIn(home, { labels: { [TENANT_LABEL]: 'old' } }),
        volume(uniqueName('pv'), { spec: { storageClassName: 'none' } }),
      );
      await sentinel();
      expect(await Promise.all(volumes.map(labelOf))).toEqual([undefined, 'old', undefined]);
      expect([home, ...volumes].flatMap(requestsFor)).toEqual([]);
    },
  );

  it.concurrent('never labels for a namespace that two Tenants claim', async () => {
    const [first, second] = await sandbox.apply(tenant(uniqueName('tenant')), tenant(uniqueName('tenant')));
    const [home] = await sandbox.apply(
      namespace(uniqueName('ns'), { tenant: first, ownerReferences: [ownerReference(second)] }),
    );
    const [data] = await sandbox.apply(volumeIn(home));
    await sentinel();
    expect(await labelOf(data)).toBeUndefined();
  });

  it.concurrent(
    "reports another tenant's label, leaves it, and closes the finding once a person has decided",
    async () => {
      const { owner, home } = await tenantWithNamespace();
      const [data] = await sandbox.apply(volumeIn(home, { labels: { [TENANT_LABEL]: 'rival' } }));
      const open = () => tenure.findings({ name: data.metadata.name });
      await eventually(async () =>
        expect(await open()).toMatchObject([{ reason: 'VolumeTenantConflict', severity: 'error' }]),
      );
      expect(requestsFor(data)).toEqual([]);

      const [finding] = await open();
      await sandbox.patch(data, { metadata: { labels: { [TENANT_LABEL]: 'third' } } });
      expect(await paste(sandbox, commandsIn(finding.remedy)[0])).toMatchObject({ code: 1 });
      await sandbox.patch(data, { metadata: { labels: { [TENANT_LABEL]: 'rival' } } });
      await followRemedy(sandbox, 'VolumeTenantConflict', finding);
      expect(await labelOf(data)).toBe(owner.metadata.name);
      await eventually(async () => expect(await open()).toEqual([]));
    },
  );

  it.concurrent('never labels a Released volume', async () => {
    const [owner, home] = await sandbox.apply(tenant(uniqueName('tenant')), namespace(uniqueName('ns')));
    const [data] = await sandbox.apply(
      volume(uniqueName('pv'), { claim: { namespace: home.metadata.name, name: 'data', uid: 'of-a-deleted-claim' } }),
    );
    await eventually(async () => expect((await sandbox.read(data)).status.phase).toBe('Released'));
    await sentinel();
    await sandbox.patch(home, { metadata: { ownerReferences: [ownerReference(owner)] } });
    await sentinel();
    expect(await labelOf(data)).toBeUndefined();
  });

  it.concurrent('labels a volume that is older than its namespace only once a live claim holds it', async () => {
    const name = uniqueName('ns');
    const [owner, data] = await sandbox.apply(tenant(uniqueName('tenant')), volumeIn(namespace(name)));
    await afterTheSecondOf(data);
    await sandbox.apply(namespace(name, { tenant: owner }));
    await sentinel();
    expect(await labelOf(data)).toBeUndefined();
    await sandbox.apply(claim(name, 'data', { volume: data.metadata.name }));
    await labelled(data, owner);
  });
});

describe('a volume of the same second as its namespace', () => {
  let tenure;
  beforeAll(async () => void (tenure = await sandbox.startTenure({ ...together })));
  afterAll(() => tenure.stop());
  const { vanish } = tenantsIn(sandbox);

  /** Stages the two again until their creation times are equal. */
  const tied = (stage) =>
    eventually(async () => {
      const { home, data, ...rest } = await stage(uniqueName('ns'));
      expect(home.metadata.creationTimestamp).toBe(data.metadata.creationTimestamp);
      return { home, data, ...rest };
    });

  it("does not get the next Tenant's label when the name changes hands, until a live claim holds it", async () => {
    const [heir] = await sandbox.apply(tenant(uniqueName('tenant')));
    const { home, data } = await tied(async (name) => {
      const [earlier] = await sandbox.apply(namespace(name));
      const [data] = await sandbox.apply(volumeIn(earlier));
      await vanish(earlier);
      return { data, home: (await sandbox.apply(namespace(name, { tenant: heir })))[0] };
    });
    await sentinel();
    expect(await labelOf(data)).toBeUndefined();
    await eventually(async () =>
      expect(await tenure.findings({ name: data.metadata.name })).toMatchObject([
        { reason: 'VolumeUnlabelled', severity: 'warning', message: expect.stringContaining('the volume came first') },
      ]),
    );
    await sandbox.apply(claim(home.metadata.name, 'data', { volume: data.metadata.name }));
    await labelled(data, heir);
  });

  it('is labelled with no claim if it came second, even after both have changed', async () => {
    const [owner] = await sandbox.apply(tenant(uniqueName('tenant')));
    const { home, data } = await tied(async (name) => {
      const [home] = await sandbox.apply(namespace(name));
      return { home, data: (await sandbox.apply(volumeIn(home)))[0] };
    });
    for (let note = 0; note < 10; note++) await sandbox.patch(data, { metadata: { labels: { note: `${note}` } } });
    await sandbox.patch(home, { metadata: { ownerReferences: [ownerReference(owner)] } });
    await labelled(data, owner);
  });
});

describe('when the cache is behind the cluster', () => {
  it('never gives a volume the label of the Tenant that its namespace has just left', async () => {
    const { home } = await tenantWithNamespace();
    const [heir] = await sandbox.apply(tenant(uniqueName('tenant')));
    const proxy = await sandbox.startProxy();
    await sandbox.withTenure({ ...together, kubeconfig: proxy.kubeconfig }, async () => {
      const watch = await eventually(
        () =>
          proxy
            .open()
            .find(({ path, watch, query }) => watch && path.endsWith('/namespaces') && !query.has('fieldSelector')) ??
          false,
      );
      watch.stall();
      await sandbox.patch(home, { metadata: { ownerReferences: [ownerReference(heir)] } });
      const [data] = await sandbox.apply(volumeIn(home));
      await eventually(async () => expect(await labelOf(data)).toBeDefined());
      expect(await labelOf(data)).toBe(heir.metadata.name);
      await eventually(() => expect(sandbox.writes({ name: data.metadata.name, code: 200 })).toHaveLength(1));
    });
  });
});

describe('while the reads for a new volume are under way', () => {
  let proxy, tenure;
  beforeAll(async () => {
    proxy = await sandbox.startProxy();
    tenure = await sandbox.startTenure({ ...together, kubeconfig: proxy.kubeconfig });
  });
  afterAll(() => tenure.stop());

  async function raced(change) {
    const { owner, home } = await tenantWithNamespace();
    const data = volumeIn(home);
    proxy.intercept = async ({ path }) => {
      if (!path.endsWith(`/namespaces/${home.metadata.name}`)) return;
      await eventually(async () => (await sandbox.read(data)).status.phase === 'Available');
      await sandbox.patch(data, change);
    };
    await sandbox.apply(data);
    await eventually(() => sandbox.writes({ name: data.metadata.name, verb: 'patch', code: 200 }).length > 0);
    return { owner, data };
  }

  it('labels it after a change that does not matter', async () => {
    const { owner, data } = await raced({ metadata: { annotations: { note: 'bound' } } });
    expect(await labelOf(data)).toBe(owner.metadata.name);
  });

  it('follows a claim that has moved to another Tenant', async () => {
    const heir = await tenantWithNamespace();
    const { data } = await raced({ spec: { claimRef: { namespace: heir.home.metadata.name } } });
    expect(await labelOf(data)).toBe(heir.owner.metadata.name);
  });

  it("does not give a later volume of the same name the label of the earlier one's Tenant", async () => {
    const [{ home }, heir] = await Promise.all([tenantWithNamespace(), tenantWithNamespace()]);
    const data = volumeIn(home);
    await afterTheSecondOf(home);
    let replace;
    const replaced = new Promise((resolve) => (replace = resolve));
    proxy.intercept = async ({ path }) => void (path.endsWith(data.metadata.name) && (await replaced));
    await sandbox.apply(data);
    await eventually(() => sandbox.requests({ name: home.metadata.name, verb: 'get' }).length > 0);
    await sandbox.remove(data);
    await eventually(async () => !(await sandbox.read(data)));
    await tenantsIn(sandbox).vanish(home);
    await sandbox.apply(namespace(home.metadata.name, { tenant: heir.owner }));
    await sandbox.apply(data);
    replace();
    await eventually(async () => expect(await labelOf(data)).toBeDefined());
    expect(await labelOf(data)).toBe(heir.owner.metadata.name);
  });

  it('does not wait for a read of the Tenant that began for an earlier volume', async () => {
    const { owner, home } = await tenantWithNamespace();
    let reads = 0;
    proxy.intercept = ({ path }) => (path.endsWith(`/tenants/${owner.metadata.name}`) && !reads++ ? 'hang' : undefined);
    await sandbox.apply(volumeIn(home));
    await eventually(() => reads > 0);
    const [later] = await sandbox.apply(volumeIn(home));
    await labelled(later, owner);
    expect(proxy.open().filter(({ path }) => path.endsWith(`/tenants/${owner.metadata.name}`))).toHaveLength(1);
  });
});

describe('with pvLabel.overwrite', () => {
  it("replaces another tenant's label, but not on a volume of an earlier namespace of the same name", async () => {
    const name = uniqueName('ns');
    const labels = { [TENANT_LABEL]: 'rival' };
    // With the binder stopped, a volume whose claim is gone does not become Released, and only its age shows that it is stale.
    sandbox.cluster.controllerManager.freeze();
    try {
      const [owner, old] = await sandbox.apply(
        tenant(uniqueName('tenant')),
        volume(uniqueName('pv'), { labels, claim: { namespace: name, name: 'data', uid: 'of-a-deleted-claim' } }),
      );
      await afterTheSecondOf(old);
      const [home] = await sandbox.apply(namespace(name, { tenant: owner }), claim(name, 'data'));
      const [recent] = await sandbox.apply(volumeIn(home, { labels }));
      await sandbox.withTenure({ ...together, config: { pvLabel: { overwrite: true } } }, async () => {
        await labelled(recent, owner);
        await sentinel();
      });
      expect(await labelOf(old)).toBe('rival');
    } finally {
      sandbox.cluster.controllerManager.thaw();
    }
  });
});

describe('the other services', () => {
  it.each([
    ['nats-server-2.10', 'are sent nothing about a new volume'],
    ['nats-server', 'discard what they are sent'],
  ])('on %s %s, but hear of a Released one', async (program) => {
    const nats = await sandbox.startNats({ program });
    const { owner, home } = await tenantWithNamespace();
    await sandbox.withTenure({ nats: nats.url, oneProcess: true }, async (tenure) => {
      const events = await openEvents(sandbox, tenure.prefix, nats.url);
      await eventually(async () => (await tenure.status()).consumers.every(({ lag }) => lag === 0));
      const before = await events.deliveries();
      const made = await sandbox.apply(...Array.from({ length: 10 }, () => volumeIn(home)));
      for (const each of made) await labelled(each, owner);
      const after = await events.deliveries();
      const busy = Object.keys(after).filter((name) => after[name] - before[name] >= made.length);
      // The watcher follows its own stream, and each service's cache follows it too.
      const followers = /Version: +2\.9\./.test(nats.log.lines().join()) ? 5 : 2;
      expect(busy.map((name) => name.replace(/^follow-.*/, 'follower')).sort()).toEqual([
        ...Array(followers).fill('follower'),
        'pv-label_persistentvolume',
      ]);

      const reported = async () => (await tenure.findings({ name: made[0].metadata.name })).map(({ reason }) => reason);
      await sandbox.patch(made[0], { spec: { claimRef: { namespace: 'long-gone', uid: 'long-gone' } } });
      await eventually(async () => expect(await reported()).toEqual(['DanglingReference']));
      await sandbox.patch(made[0], { spec: { claimRef: null } });
      await eventually(async () => expect(await reported()).toEqual([]));
    });
  });
});

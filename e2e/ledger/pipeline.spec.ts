import { pause } from '@tenure/async';
import { BusSession, ensureStreams, parseBusAddress } from '@tenure/bus';
import { encodeToken, holdName } from '@tenure/events';
import { resource } from '@tenure/kube';
import { closed, clusterShelf, CONFIG_MAPS, followedShards } from '@tenure/ledger';
import {
  condition,
  crd,
  eventually,
  installCrds,
  namespace,
  openEvents,
  TEMPORAL_FINALIZER,
  tenant,
  uniqueName,
  useSandbox,
  WRITES,
} from '../support';
import { accountWith, workload } from '../support/operators';
import { conditionsSay, object, untilGone } from '../support/stuck';

const CROSSPLANE = 'finalizer.managedresource.crossplane.io';
const RABBITMQ = 'deletion.finalizers.queues.rabbitmq.com';
const PASSWORD = 'correct-horse-battery';

const managed = (kind: string) => {
  const definition = crd('s3.aws.m.upbound.io/v1beta1', kind);
  definition.spec.names.categories = ['managed'];
  return definition;
};

const sandbox = useSandbox();
const services = ['watcher', 'finalizer'] as const;

const bucket = (home: string, name: string, { spec = {}, kind = 'Bucket', id = `${home}-${name}` } = {}) =>
  object(
    's3.aws.m.upbound.io/v1beta1',
    kind,
    { namespace: home, name, finalizers: [CROSSPLANE], annotations: { 'crossplane.io/external-name': id } },
    { spec: { password: PASSWORD, ...spec }, status: { conditions: [condition('Ready', true, 'Available')] } },
  );
const queue = (home: string, name: string) =>
  object('rabbitmq.com/v1beta1', 'Queue', { namespace: home, name, finalizers: [RABBITMQ] }, { spec: { name: name } });

const strip = (target) => sandbox.patch(target, { metadata: { finalizers: null } });
const force = async (target) => {
  await sandbox.remove(target);
  await strip(target);
};
const placeOf = (prefix: string) => ({ namespace: 'default', prefix });
const shelfOf = (prefix: string) => clusterShelf(sandbox.client, placeOf(prefix));
const entriesIn = async (prefix: string, home: string) =>
  (await shelfOf(prefix).read()).entries.filter((each) => each.namespace === home);
const entryFor = (prefix: string, { metadata }) =>
  eventually(
    async () =>
      (await entriesIn(prefix, metadata.namespace)).find((each) => each.object.name === metadata.name) ?? false,
  );

async function newNamespace(options = {}) {
  const name = uniqueName('pr');
  await sandbox.apply(namespace(name, options));
  return name;
}

async function rosterOf(prefix: string) {
  const { names } = followedShards(placeOf(prefix));
  const maps = await sandbox.client.list(CONFIG_MAPS, { namespace: 'default' });
  return JSON.stringify(maps.filter(({ metadata }) => names.includes(metadata.name)).map(({ data }) => data));
}
const untilFollowed = (prefix: string, ...objects) =>
  eventually(async () => {
    const roster = await rosterOf(prefix);
    return objects.every(({ metadata }) => roster.includes(metadata.uid));
  });

beforeAll(async () => {
  await installCrds(sandbox.client, [managed('Bucket'), crd('rabbitmq.com/v1beta1', 'Queue')]);
  await sandbox.apply(namespace('rabbitmq-system'));
  const rules = [{ apiGroups: ['rabbitmq.com'], resources: ['queues', 'queues/status'], verbs: ['*'] }];
  await sandbox.apply(...accountWith('rabbitmq-system', 'operator', rules));
  await sandbox.apply(workload('rabbitmq-system', 'messaging-topology-operator', { account: 'operator' }));
});

describe('a running Tenure in observe mode', () => {
  let tenure;
  let prefix;
  beforeAll(async () => {
    tenure = await sandbox.startTenure({ services: [...services, 'finalizer'], mode: 'observe' });
    ({ prefix } = tenure);
  });
  afterAll(() => tenure.stop());

  /** Holds are judged in the order of their ending, so an entry for a later one shows that the earlier ones were judged. */
  async function afterSentinel() {
    const [sentinel] = await sandbox.apply(bucket(await newNamespace(), 'sentinel'));
    await untilFollowed(prefix, sentinel);
    await force(sentinel);
    await entryFor(prefix, sentinel);
  }

  it.concurrent(
    "records a bucket that was stripped in a Tenant's namespace, and keeps its secrets off the bus",
    async () => {
      const [owner] = await sandbox.apply(tenant(uniqueName('acme')));
      const home = await newNamespace({ tenant: owner });
      const [media] = await sandbox.apply(bucket(home, 'media'));
      await sandbox.remove(namespace(home));
      await sandbox.remove(media);
      const conditions = [
        condition('Ready', true, 'Available'),
        condition('Synced', false, 'ReconcileError', `cannot log in with ${PASSWORD}`),
        condition('ACK.Other', false, `denied for ${PASSWORD}`),
      ];
      await sandbox.setStatus(media, { conditions });
      await strip(media);

      expect(await entryFor(prefix, media)).toMatchObject({
        state: 'confirmed',
        things: [`external resource ${home}-media`],
        tenant: owner.metadata.name,
        finalizer: CROSSPLANE,
        why: expect.stringMatching(/Capsule removes every finalizer.*Synced=False, ReconcileError/),
      });
      const [finding] = await eventually(async () => {
        const found = await tenure.findings({ reason: 'ExternalResourceLeft', namespace: home });
        return found.length > 0 && found;
      });
      expect(finding).toMatchObject({ tenant: owner.metadata.name, message: expect.stringContaining(`${home}-media`) });
      // The other replica may have made the entry and the finding.
      await eventually(async () => {
        const { body } = await tenure.service('finalizer').get('/metrics');
        expect(body).toMatch(new RegExp(`^tenure_leaks_open{.*tenant="${owner.metadata.name}".*} 1$`, 'm'));
      });

      const name = holdName(
        resource(media.apiVersion, 'Bucket', 'buckets', 'namespaced'),
        media.metadata.uid,
        CROSSPLANE,
      );
      const event = await (await openEvents(sandbox, prefix)).last(`hold.object.${home}.${encodeToken(name)}`);
      expect(event).toMatchObject({ type: 'dev.tenure.hold.deleted.v1', data: { conditions: { length: 3 } } });
      expect(JSON.stringify(event)).not.toContain(PASSWORD);
    },
  );

  it.concurrent('opens nothing for a clean deletion, or for a resource that is kept on purpose', async () => {
    const home = await newNamespace();
    const [reported, quiet, kept] = await sandbox.apply(
      bucket(home, 'reported'),
      queue(home, 'quiet'),
      bucket(home, 'kept', { spec: { managementPolicies: ['Observe'] } }),
    );
    await untilFollowed(prefix, reported, quiet);
    await sandbox.remove(reported);
    await sandbox.setStatus(reported, { conditions: [condition('Ready', false, 'Deleting')] });
    await strip(reported);
    await force(quiet);
    await force(kept);
    await afterSentinel();
    expect(await entriesIn(prefix, home)).toEqual([]);
    await eventually(async () => !(await rosterOf(prefix)).includes(home));
    expect(await entriesIn(prefix, home)).toEqual([]);
  });

  it.concurrent('records a finalizer that was removed before the deletion, and one that release removed', async () => {
    const home = await newNamespace();
    const [early, released] = await sandbox.apply(queue(home, 'early'), queue(home, 'released'));
    await strip(early);
    await sandbox.remove(early);
    await sandbox.remove(released);
    const args = ['release', 'queues.rabbitmq.com/released', '-n', home, '--finalizer', RABBITMQ, '--yes'];
    expect(await sandbox.cli(args, { env: { TENURE_STUCK_AFTER: '0' } })).toMatchObject({ code: 0 });
    expect((await entryFor(prefix, early)).why).toContain('removed before the object was deleted');
    expect((await entryFor(prefix, released)).why).toContain('"tenure release" removed the finalizer');
  });

  it.concurrent('closes an entry when a live object claims the same thing, and only then', async () => {
    const [home, other] = [await newNamespace(), await newNamespace()];
    const id = uniqueName('shared');
    const [first] = await sandbox.apply(bucket(home, 'first', { id }));
    await force(first);
    await entryFor(prefix, first);
    await sandbox.apply(bucket(other, 'other-account', { id, spec: { providerConfigRef: { name: 'other' } } }));
    await afterSentinel();
    expect((await entryFor(prefix, first)).closed).toBeUndefined();

    await sandbox.apply(bucket(other, 'adopter', { id, spec: { managementPolicies: ['Observe'] } }));
    await eventually(async () => (await entryFor(prefix, first)).closed?.how === 'claimed');
    await eventually(async () => (await tenure.findings({ namespace: home })).length === 0);
  });

  it.concurrent('opens nothing for a Service that stops being a load balancer, and is deleted later', async () => {
    const home = await newNamespace();
    const finalizers = ['service.kubernetes.io/load-balancer-cleanup'];
    const spec = { type: 'LoadBalancer', ports: [{ port: 80 }] };
    const [service] = await sandbox.apply(
      object('v1', 'Service', { namespace: home, name: 'web', finalizers }, { spec }),
    );
    await sandbox.setStatus(service, { loadBalancer: { ingress: [{ hostname: `${home}.elb.invalid` }] } });
    await eventually(async () => (await rosterOf(prefix)).includes(`${home}.elb.invalid`));
    await sandbox.patch(service, { spec: { type: 'ClusterIP' } });
    await strip(service);
    await eventually(async () => !(await rosterOf(prefix)).includes(home));
    await sandbox.remove(service);
    await afterSentinel();
    expect(await entriesIn(prefix, home)).toEqual([]);
  });

  it.concurrent('keeps the entry of an object whose name is used again at once', async () => {
    const home = await newNamespace();
    const [first] = await sandbox.apply(bucket(home, 'media', { id: `${home}-old` }));
    await force(first);
    await sandbox.apply(bucket(home, 'media', { id: `${home}-new` }));
    expect((await entryFor(prefix, first)).things).toEqual([`external resource ${home}-old`]);
  });

  it.concurrent('follows a kind from when its CRD comes until it goes', async () => {
    const [definition, home] = [managed('Archive'), await newNamespace()];
    await installCrds(sandbox.client, [definition]);
    const [archive] = await sandbox.apply(bucket(home, 'jobs', { kind: 'Archive' }));
    await untilFollowed(prefix, archive);
    await sandbox.remove(definition);
    await eventually(async () => (await sandbox.read(archive)).metadata.deletionTimestamp !== undefined);
    await strip(archive);
    await entryFor(prefix, archive);
    await eventually(async () => (await sandbox.read(definition)) === undefined);
    await afterSentinel();
    await eventually(async () => expect(JSON.stringify((await tenure.status()).unchecked)).not.toContain('leak'));
  });

  it('says that the thing is left if the controller was scaled to zero, although it has just been seen to run', async () => {
    const home = await newNamespace();
    const [orders] = await sandbox.apply(queue(home, 'orders'));
    await sandbox.apply(
      workload('rabbitmq-system', 'messaging-topology-operator', { account: 'operator', replicas: 0 }),
    );
    await force(orders);
    expect(await entryFor(prefix, orders)).toMatchObject({
      state: 'confirmed',
      why: 'Its controller was scaled to zero.',
    });
  });

  it('writes nothing but the ledger', () => {
    const written = sandbox.requests({ userAgent: /\((watcher|finalizer)\)/, verb: WRITES });
    const names = written.filter(({ resource }) => !/^leases$|reviews$/.test(resource)).map(({ name }) => name);
    expect(names.length).toBeGreaterThan(0);
    expect(names.filter((name) => !new RegExp(`^${prefix}-(ledger|followed)-\\d+$`).test(name))).toEqual([]);
  });
});

it('keeps its entries and dismissals when NATS is emptied, and records what went while it was down', async () => {
  const [owner] = await sandbox.apply(tenant(uniqueName('acme')));
  const home = await newNamespace({ tenant: owner });
  const [seen, dismissed, unseen] = await sandbox.apply(
    ...['seen', 'dismissed', 'unseen'].map((name) => bucket(home, name)),
  );
  const alive = (await sandbox.apply(bucket(await newNamespace(), 'alive')))[0];
  const prefix = await sandbox.withTenure({ services, mode: 'observe' }, async ({ prefix }) => {
    await untilFollowed(prefix, unseen, alive);
    await Promise.all([seen, dismissed].map(force));
    await entryFor(prefix, seen);
    await shelfOf(prefix).close([closed(await entryFor(prefix, dismissed), 'dismissed', Date.now(), 'checked')]);
    return prefix;
  });
  await force(unseen);
  await sandbox.remove(namespace(home));
  await untilGone(sandbox, home);

  const nats = (await sandbox.startNats()).url;
  await sandbox.withTenure({ services, mode: 'observe', nats, config: { bus: { prefix } } }, async (tenure) => {
    expect(await entryFor(prefix, unseen)).toMatchObject({ state: 'unconfirmed', tenant: owner.metadata.name });
    await eventually(async () =>
      expect((await tenure.findings({ namespace: home })).map(({ object }) => object.name).sort()).toEqual([
        'seen',
        'unseen',
      ]),
    );
    expect((await entryFor(prefix, dismissed)).closed).toMatchObject({ how: 'dismissed', note: 'checked' });
    expect(await entriesIn(prefix, alive.metadata.namespace)).toEqual([]);
  });
});

it('names the Tenant of an object that went with its namespace while only the finalizer service was down', async () => {
  const [owner] = await sandbox.apply(tenant(uniqueName('acme')));
  const home = await newNamespace({ tenant: owner });
  const [media] = await sandbox.apply(bucket(home, 'media'));
  await sandbox.withTenure({ services, mode: 'observe' }, async (tenure) => {
    await untilFollowed(tenure.prefix, media);
    await tenure.service('finalizer').stop();
    await force(media);
    await sandbox.remove(namespace(home));
    await untilGone(sandbox, home);
    await tenure.add(['finalizer']);
    expect(await entryFor(tenure.prefix, media)).toMatchObject({
      tenant: owner.metadata.name,
      why: expect.stringContaining('Its namespace had gone before Tenure could judge'),
    });
  });
});

it('runs with read-only rights, names a kind that it cannot read, and records a namespace that such a kind held', async () => {
  const verbs = ['get', 'list', 'watch'];
  const apiGroups = ['', 'apiextensions.k8s.io', 'rabbitmq.com', 'networking.k8s.io', 'temporal.io'];
  const account = await sandbox.serviceAccount([
    { apiGroups, resources: ['*'], verbs },
    { resources: ['leases'], verbs: ['*'] },
  ]);
  const home = await newNamespace();
  const [media] = await sandbox.apply(bucket(home, 'media'));
  await sandbox.withTenure({ services, mode: 'observe', kubeconfig: account.kubeconfig }, async (tenure) => {
    await sandbox.remove(namespace(home));
    await conditionsSay(sandbox, home, /managedresource/);
    await strip(media);
    await eventually(async () =>
      expect(await tenure.findings({ reason: 'ExternalResourceLeft', name: home })).toMatchObject([
        { message: expect.stringContaining(`${CROSSPLANE} held the namespace, on buckets.s3.aws.m.upbound.io`) },
      ]),
    );
    expect((await tenure.status()).unchecked).toEqual(
      expect.arrayContaining([
        { what: 'leaks of buckets.s3.aws.m.upbound.io', why: 'Tenure may not list and watch that kind' },
        { what: 'the ledger of leaks', why: expect.stringContaining('its entries are not kept') },
      ]),
    );
    expect(tenure.logs().filter(({ msg }) => msg === 'ledger entries are not kept')).toHaveLength(1);
  });
});

describe('a stuck namespace that stands in for a kind that Tenure cannot read', () => {
  const options = { services, mode: 'observe' as const };
  const kindsRecorded = async (prefix: string, home: string) =>
    (await entriesIn(prefix, home)).map(({ object }) => object.kind);
  const blindAccount = () =>
    sandbox.serviceAccount([
      {
        apiGroups: ['', 'apiextensions.k8s.io', 'networking.k8s.io'],
        resources: ['*'],
        verbs: ['get', 'list', 'watch'],
      },
      { resources: ['leases', 'configmaps'], verbs: ['*'] },
    ]);

  /** A change to a namespace makes its controller try again in 5 s, which spares the test its back-off. */
  async function letGo(target) {
    await sandbox.patch(namespace(target.metadata.namespace), { metadata: { annotations: { poked: uniqueName() } } });
    await strip(target);
  }

  /** Runs a Tenure that cannot read Buckets until it follows the namespace, and stops it. */
  async function followedStandIn(...others) {
    const { kubeconfig } = await blindAccount();
    const home = await newNamespace();
    const [media] = await sandbox.apply(bucket(home, 'media'), ...others.map((make) => make(home)));
    await sandbox.remove(namespace(home));
    await conditionsSay(sandbox, home, /managedresource/);
    const stuck = await sandbox.read(namespace(home));
    const prefix = await sandbox.withTenure({ ...options, kubeconfig }, async ({ prefix }) => {
      await untilFollowed(prefix, stuck);
      return prefix;
    });
    return { home, media, stuck, prefix, kubeconfig };
  }

  it.concurrent.each(['keeps', 'loses'])(
    'gets no entry once the kind has become readable, if NATS %s its data',
    async (data) => {
      const { home, media, stuck, prefix } = await followedStandIn();
      const { url: nats } = data === 'loses' ? await sandbox.startNats() : sandbox.nats;
      await sandbox.withTenure({ ...options, nats, config: { bus: { prefix } } }, async () => {
        await eventually(async () => !(await rosterOf(prefix)).includes(stuck.metadata.uid));
        await letGo(media);
        await entryFor(prefix, media);
        await untilGone(sandbox, home);
        // A judgement that was still waiting for the namespace to go would look again within 5 s.
        await pause(6500);
        expect(await kindsRecorded(prefix, home)).toEqual(['Bucket']);
      });
    },
  );

  it.concurrent('gets an entry if the finalizer went while Tenure was down, although it is still stuck', async () => {
    const { home, media, prefix, kubeconfig } = await followedStandIn((home) =>
      object('v1', 'ConfigMap', { namespace: home, name: 'other', finalizers: ['example.com/other'] }),
    );
    await letGo(media);
    await eventually(async () => !JSON.stringify((await sandbox.read(namespace(home))).status).includes(CROSSPLANE));
    await sandbox.withTenure({ ...options, kubeconfig, config: { bus: { prefix } } }, (tenure) =>
      eventually(async () =>
        expect(await tenure.findings({ reason: 'ExternalResourceLeft', name: home })).toMatchObject([
          { message: expect.stringContaining(`An object in Namespace ${home} is gone`) },
        ]),
      ),
    );
  });

  it.concurrent('gets an entry if one of its objects went before the kind became readable', async () => {
    const { home, media, stuck, prefix } = await followedStandIn((home) => bucket(home, 'lost'));
    await letGo(bucket(home, 'lost'));
    await conditionsSay(sandbox, home, /crossplane.io in 1 resource/);
    await sandbox.withTenure({ ...options, config: { bus: { prefix } } }, async () => {
      await eventually(async () => !(await rosterOf(prefix)).includes(stuck.metadata.uid));
      await sandbox.setStatus(media, { conditions: [condition('Ready', false, 'Deleting')] });
      await letGo(media);
      await eventually(async () => expect(await kindsRecorded(prefix, home)).toEqual(['Namespace']));
    });
  });

  it.concurrent('gets an entry although a new namespace of its name has an object that can be read', async () => {
    const { home, media, prefix } = await followedStandIn();
    await letGo(media);
    await untilGone(sandbox, home);
    await sandbox.apply(namespace(home));
    await sandbox.apply(bucket(home, 'media', { id: `${home}-new` }));
    await sandbox.withTenure({ ...options, config: { bus: { prefix } } }, () =>
      eventually(async () => expect(await kindsRecorded(prefix, home)).toEqual(['Namespace'])),
    );
  });
});

it('moves a Temporal leak that format 1 kept only in NATS to the ledger, and still reports it from an empty NATS', async () => {
  const [prefix, home] = [uniqueName('old'), uniqueName('pr')];
  const gone = {
    ...{
      name: 'orders',
      namespace: home,
      uid: 'uid-of-orders',
      resourceVersion: '7',
      createdAt: '2026-01-01T00:00:00Z',
    },
    ...{
      finalizers: [TEMPORAL_FINALIZER],
      allowDeletion: true,
      forced: false,
      parent: { name: 'main', namespace: home },
    },
  };
  const left = [{ object: gone, cluster: gone.parent, goneAt: Date.parse('2026-01-02T00:00:00Z'), reported: true }];
  const session = await BusSession.open(parseBusAddress(sandbox.nats.url), prefix, 'test');
  await ensureStreams(session, 1);
  await session.publish(
    `${prefix}.state.findings.finalizer.${encodeToken(`leftover-namespace ${home}/orders`)}`,
    JSON.stringify({ version: 1, value: { findings: [], unchecked: [], memory: { left } } }),
  );
  await session.close();

  const options = { services, mode: 'observe' as const, config: { bus: { prefix } } };
  expect(await sandbox.withTenure(options, () => entryFor(prefix, { metadata: gone }))).toMatchObject({
    goneAt: '2026-01-02T00:00:00.000Z',
    things: ['Temporal namespace orders'],
  });
  await sandbox.withTenure({ ...options, nats: (await sandbox.startNats()).url }, async (tenure) => {
    await eventually(
      async () => (await tenure.findings({ reason: 'ExternalResourceLeft', namespace: home })).length === 1,
    );
    await shelfOf(prefix).close([closed(await entryFor(prefix, { metadata: gone }), 'dismissed', Date.now())]);
    await eventually(async () => (await tenure.findings({ namespace: home })).length === 0, { timeout: 20_000 });
  });
});

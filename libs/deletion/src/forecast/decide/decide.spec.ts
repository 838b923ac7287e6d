import { TenureError } from '@tenure/errors';
import fc from 'fast-check';
import { asParagraph } from '@tenure/findings';
import { sentences } from '@tenure/text';
import { Catalogue } from '../../catalogue/catalogue';
import { catalogueEntry } from '../../catalogue/schema';
import { refOf } from '../../read/item';
import { findingsOf, objections } from '../judgement';
import { slotOf } from '../marks';
import { decide } from './decide';
import { isLeft } from './relations';

const CLEANUP = 'example.com/cleanup';
const RBAC = 'rbac.authorization.k8s.io/v1';
const GROUPS = {
  Namespace: 'v1',
  CustomResourceDefinition: 'apiextensions.k8s.io/v1',
  Secret: 'v1',
  ServiceAccount: 'v1',
  Service: 'v1',
  Pod: 'v1',
  PersistentVolumeClaim: 'v1',
  Deployment: 'apps/v1',
  StatefulSet: 'apps/v1',
  Role: RBAC,
  RoleBinding: RBAC,
  Usage: 'protection.crossplane.io/v1beta1',
};

const entry = (finalizer: string, rest = {}) =>
  catalogueEntry.parse({
    finalizers: [`example.com/${finalizer}`],
    controller: { name: 'the operator' },
    forcing: { leaves: 'data', effect: 'leaves it', identity: [{ noun: 'bucket', field: 'spec.id' }] },
    ...rest,
  });
const catalogue = new Catalogue([
  entry('tidy', { forcing: { leaves: 'cluster', effect: 'leaves a copy' } }),
  entry('tree', { waitsFor: [{ owned: true }] }),
  entry('topic', { needs: [{ resource: 'brokers.example.com', name: 'spec.on' }] }),
  entry('lease', { needs: [{ resource: 'logins.example.com', name: 'spec.on', hangs: false }] }),
  entry('table', { needs: [{ resource: 'servers.example.com', name: 'spec.on', hangs: false, holdsData: true }] }),
  entry('snapshot', {
    waitsFor: [
      { resource: 'persistentvolumeclaims', field: 'spec.from', when: [{ field: 'status.phase', is: ['Pending'] }] },
    ],
  }),
  entry('bucket', {
    deleting: [
      { when: [{ field: 'spec.retain', is: ['true'] }], outcome: 'keeps', effect: 'keeps the bucket' },
      { outcome: 'destroys', effect: 'deletes the bucket' },
    ],
  }),
  entry('deployer', { forcing: { leaves: 'cluster', effect: 'leaves them' }, deploys: { listed: 'status.objects' } }),
]);

function item(kind: string, name: string, { owners = [], held = undefined, metadata = {}, ...rest } = {}) {
  const type = {
    apiVersion: GROUPS[kind] ?? 'example.com/v1',
    kind,
    plural: `${kind.toLowerCase()}s`,
    namespaced: true,
  };
  const ownerReferences = owners.map((each) => ({ uid: each.object?.metadata.uid ?? each }));
  const finalizers = held ? [held === true ? CLEANUP : `example.com/${held}`] : [];
  return {
    type,
    object: { metadata: { name, namespace: 'shop', uid: name, ownerReferences, finalizers, ...metadata }, ...rest },
  };
}
const bucket = (name = 'bucket', rest = {}) => item('Bucket', name, { held: true, ...rest });
const workload = (name: string, { kind = 'Deployment', pod = {}, ...rest } = {}) =>
  item(kind, name, { spec: { template: { spec: { containers: [{}], ...pod } } }, ...rest });
const deployer = (of, deployed, rest = {}) => ({
  ...{ item: of, otherCluster: false, prunes: true, restores: false, ...rest },
  deployed: deployed?.map((each) => (each.object ? refOf(each) : each)),
});
const login = { spec: { credentials: { secretRef: { name: 'login' } } } };

function forecast(items, { controller = {}, metadata = {}, cameBack = [], options = {}, ...facts } = {}) {
  const holds = items.flatMap((each) =>
    each.object.metadata.finalizers.map((finalizer) => ({
      ...{ item: each, finalizer, entry: catalogue.entryFor(each.type, finalizer) },
      ...{ controller: { state: 'Running', evidence: '', ...controller }, rightsOnlyInside: false, stuckElsewhere: [] },
    })),
  );
  const lists =
    'owned unlisted deployers continuations unseenContinuations referrers operators volumes provisioners helmObjects argoLists faults suspects admitted unchecked blindSpots failures';
  const all = {
    ...Object.fromEntries(lists.split(' ').map((name) => [name, []])),
    ...{ items, holds, namespace: { metadata: { name: 'shop', uid: 'shop', ...metadata } }, remadeBy: new Map() },
    sharedSettings: new Map(),
    caller: { user: 'alice', groups: [] },
    temporal: { namespaces: [], schedules: [], ignoredNamespaces: [] },
    tenancy: { hasTenants: false },
    ...facts,
  };
  return decide(
    all,
    { bus: { prefix: 'tenure' } },
    { going: ['shop'], addresses: {}, cameBack: new Set(cameBack.map(slotOf)), ...options },
  );
}
const nameOf = (step) => step.item.object.metadata.name;
const order = (items, facts = {}) =>
  forecast(items, facts)
    .steps.filter(({ optional }) => !optional)
    .map((step) => `${step.rank} ${nameOf(step)}${step.action === 'delete' ? '' : ` ${step.action}`}`)
    .sort();
function refusal(items, facts = {}, allowances = {}) {
  const { reasons, remedies } = objections(forecast(items, facts), allowances);
  return sentences(...reasons.map(({ label, text }) => `${label}: ${text}`), asParagraph(remedies));
}
const messages = (risks) => risks.map(({ object, message }) => `${object.name}: ${message}`);

describe('the order', () => {
  it('goes from the top owner down, and leaves out whatever holds nothing', () => {
    const top = item('Stack', 'top', { owners: ['tenant'] });
    const middle = item('Stack', 'middle', { owners: [top] });
    expect(order([bucket('leaf', { owners: [middle] }), middle, top, item('Stack', 'plain')])).toEqual([
      '1 top',
      '2 middle',
      '3 leaf',
    ]);
  });

  it('deletes an object before what the catalogue says it needs, even if that owns it', () => {
    const broker = item('Broker', 'broker', { held: true });
    expect(
      order([broker, item('Topic', 'topic', { held: 'topic', owners: [broker], spec: { on: 'broker' } })]),
    ).toEqual(['1 topic', '2 broker']);
  });

  it('keeps the Secret of a held owner for its own held object, though nothing names that Secret', () => {
    const stack = item('Stack', 'stack', { held: true });
    expect(order([stack, item('Secret', 'login', { owners: [stack] }), bucket('own', { owners: [stack] })])).toEqual([
      '1 stack orphan',
      '2 own',
    ]);
  });

  it('orphans nothing under an owner that finds its dependents by their ownerReferences', () => {
    const cluster = item('Cluster', 'cluster', { held: 'tree' });
    const cloud = item('Cloud', 'cloud', { held: true, owners: [cluster] });
    const items = [
      cluster,
      cloud,
      item('Secret', 'login', { owners: [cloud] }),
      bucket('net', { owners: [cloud], ...login }),
    ];
    expect(order(items)).toEqual(['1 cluster', '2 cloud', '3 net']);
    expect(forecast(items).steps.map(({ onStall }) => onStall)).toEqual([undefined, undefined, undefined]);
  });

  it('deletes the held owner of a Secret late, and last if it guards no data', () => {
    const [source, database] = [
      item('Source', 'source', { held: 'tidy' }),
      item('Database', 'database', { held: true }),
    ];
    const secrets = [item('Secret', 'login', { owners: [source] }), item('Secret', 'address', { owners: [database] })];
    expect(order([source, database, bucket(), ...secrets])).toEqual(['1 bucket', '2 database', '3 source']);
  });

  it('follows a need through an object that is not held', () => {
    const [maker, user] = [
      item('Database', 'maker', { held: true }),
      item('Database', 'user', { held: true, spec: { providerConfigRef: { name: 'sql' } } }),
    ];
    const secrets = [item('Secret', 'login', { owners: [maker] }), item('Secret', 'address', { owners: [user] })];
    expect(order([maker, user, item('ProviderConfig', 'sql', login), ...secrets])).toEqual(['1 user', '2 maker']);
  });

  it('deletes a deployer after everything that its Secret or its operator may serve', () => {
    const [release, own, other] = [item('Release', 'release', { held: 'deployer' }), bucket('own'), bucket('other')];
    for (const supply of [item('Secret', 'login'), workload('operator')])
      expect(order([release, own, other, supply], { deployers: [deployer(release, [own, supply])] })).toEqual([
        '1 other',
        '1 own',
        '2 release',
      ]);
    expect(order([release, own], { deployers: [deployer(release, [own])] })).toEqual(['1 release', '2 own']);
  });

  it('deletes only the Pending claim that a snapshot waits for', () => {
    const claim = (phase: string) =>
      item('PersistentVolumeClaim', phase, { spec: { from: 'nightly' }, status: { phase } });
    expect(order([item('Snapshot', 'nightly', { held: 'snapshot' }), claim('Pending'), claim('Bound')])).toEqual([
      '1 Pending',
      '2 nightly',
    ]);
  });

  it('waits for the clean-up that outlives a claim before it deletes what that needs', () => {
    const [claim, source] = [item('Claim', 'claim', { held: true }), item('Source', 'source', { held: true })];
    const cloud = item('Instance', 'cloud', {
      metadata: { namespace: undefined },
      spec: { secretRef: { name: 'login', namespace: 'shop' } },
    });
    const items = [claim, source, item('Secret', 'login', { owners: [source] })];
    expect(order(items, { continuations: [{ of: claim, item: cloud, holds: [] }] })).toEqual([
      '1 claim',
      '2 cloud await',
      '3 source',
    ]);
  });

  it('deletes a claim, after its Pod, while the Secret that deletes its disk is there', () => {
    const pod = item('Pod', 'web', { spec: { volumes: [{ persistentVolumeClaim: { claimName: 'data' } }] } });
    const volumes = (namespace: string) => [
      {
        item: item('Volume', 'disk'),
        volume: { claim: { namespace: 'shop', name: 'data', uid: 'data' } },
        reliesOn: [],
        deletionSecret: { namespace, name: 'login' },
      },
    ];
    const items = [pod, item('PersistentVolumeClaim', 'data'), item('Secret', 'login'), bucket()];
    expect(order(items, { volumes: volumes('shop') })).toEqual(['1 bucket', '2 web', '3 data', '4 disk await']);
    expect(order(items, { volumes: volumes('storage') })).toEqual(['1 bucket']);
  });

  it('deletes a claim, and waits for its volume, while the provisioner in the namespace still runs', () => {
    const volume = item('Volume', 'disk', { metadata: { namespace: undefined } });
    const volumes = (retained: boolean) => [
      { item: volume, volume: { retained, claim: { namespace: 'shop', uid: 'data' } }, driver: 'acme.io/nfs' },
    ];
    const containers = [{ env: [{ name: 'PROVISIONER_NAME', value: 'acme.io/nfs' }] }];
    const items = [item('PersistentVolumeClaim', 'data'), workload('nfs', { pod: { containers } })];
    expect(order(items, { volumes: volumes(false) })).toEqual(['1 data', '2 disk await']);
    const stop = forecast(items, { volumes: volumes(false) }).steps.find(({ optional }) => optional);
    expect(stop.after.map(nameOf)).toEqual(['data', 'disk']);
    expect(order(items, { volumes: volumes(true) })).toEqual([]);

    const released = volumes(false).map((each) => ({
      ...each,
      awaitsProvisioner: true,
      volume: { ...each.volume, phase: 'Released' },
    }));
    const { steps, afterwards } = forecast(items.slice(1), { volumes: released });
    expect([steps.map(nameOf), afterwards]).toEqual([['disk'], []]);
  });

  it('is found for an object with thousands of nested fields', () => {
    const spec = Array.from({ length: 9000 }).reduce((inner) => ({ inner }), {});
    expect(order([bucket('deep', { spec })])).toEqual(['1 deep']);
  });

  it('can be carried out, and has no Secret in it, whatever refers to what', () => {
    const names = ['a', 'b', 'c', 'd', 'e', 'f'];
    const some = fc.subarray(names, { maxLength: 2 });
    const shape = fc.record({
      owners: some,
      on: some,
      brokerRefs: some,
      deploys: some,
      restores: fc.boolean(),
      kind: fc.nat(6),
    });
    let ordered = 0;
    const property = fc.property(fc.array(shape, { minLength: 6, maxLength: 6 }), (shapes) => {
      const held = [undefined, undefined, 'topic', 'topic', 'tree', 'tidy', 'deployer'];
      const items = shapes.map(({ owners, kind, on, brokerRefs }, at) =>
        item(kind === 0 ? 'Secret' : 'Broker', names[at], { owners, held: held[kind], spec: { on, brokerRefs } }),
      );
      const deployers = shapes.flatMap(({ kind, deploys, restores }, at) =>
        kind === 6
          ? deployer(
              items[at],
              deploys.map((name) => items[names.indexOf(name)]),
              { restores },
            )
          : [],
      );
      const steps = forecast(items, { deployers }).steps.filter(({ optional }) => !optional);
      expect(steps.filter((step) => isLeft(step.item))).toEqual([]);
      for (const step of steps)
        for (const earlier of [...step.after, ...step.preferablyAfter]) {
          expect(earlier.rank).toBeLessThan(step.rank);
          expect(earlier.phase).toBeLessThanOrEqual(step.phase);
        }
      if (steps.some(({ rank }) => rank > 2)) ordered++;
    });
    fc.assert(property, { seed: 1, numRuns: 500 });
    expect(ordered).toBeGreaterThan(100);
  });

  it('has a number of rules that grows with the objects, and not with their pairs', () => {
    const sources = Array.from({ length: 1500 }, (_, at) => item('Source', `source-${at}`, { held: 'tidy' }));
    const secrets = sources.map((owner, at) => item('Secret', `login-${at}`, { owners: [owner] }));
    const chain = sources.map((_, at) =>
      item('Broker', `broker-${at}`, { held: 'topic', spec: { on: `broker-${at + 1}` } }),
    );
    const { steps } = forecast([...sources, ...secrets, ...chain]);
    expect(steps.flatMap(({ after }) => after)).toHaveLength(1499);
    expect(steps.at(-1).rank).toBe(1501);
  });
});

describe('after a stall', () => {
  const onStall = (items, facts = {}) =>
    Object.fromEntries(
      forecast(items, facts)
        .steps.filter(({ optional }) => optional)
        .map((step) => [nameOf(step), [step.onStall, ...step.after.map(nameOf)].join(' ')]),
    );

  it('a client is stopped soon, a possible server late, and the controller only once its objects have gone', () => {
    const [server, operator] = [
      item('Pod', 'postgres-0', { metadata: { labels: { app: 'db' } }, spec: { containers: [] } }),
      workload('agent'),
    ];
    const items = [
      item('Database', 'orders', { held: true, spec: { host: 'db.shop.svc:5432' } }),
      ...[server, item('Service', 'db', { spec: { selector: { app: 'db' } } }), operator],
      ...[
        workload('web'),
        workload('queue', { kind: 'StatefulSet' }),
        item('Member', 'member', { spec: { databaseRef: { name: 'orders' } } }),
      ],
    ];
    expect(onStall(items, { controller: { candidates: [refOf(operator)] } })).toEqual({
      web: 'short',
      member: 'short',
      'postgres-0': 'long',
      queue: 'long',
      agent: 'long orders',
    });
  });

  it('a workload whose Role covers the kind is kept, when the controller could not be searched for', () => {
    const items = [
      ...[bucket(), workload('agent', { pod: { serviceAccountName: 'agent' } })],
      item('Role', 'agent-role', { rules: [{ apiGroups: ['example.com'], resources: ['buckets'], verbs: ['*'] }] }),
      item('RoleBinding', 'agent-binding', {
        roleRef: { kind: 'Role', name: 'agent-role' },
        subjects: [{ kind: 'ServiceAccount', name: 'agent' }],
      }),
    ];
    expect(onStall(items, { controller: { state: 'Unknown' } })).toEqual({ agent: 'long bucket' });
  });

  it('a client is stopped although its owner also owns the server, which stays', () => {
    const withOwner = (stack) => [
      ...[stack, item('Broker', 'kafka', { owners: [stack] }), workload('web', { owners: [stack] })],
      item('Topic', 'orders', { held: 'topic', spec: { on: 'kafka' } }),
    ];
    expect(onStall(withOwner(item('Stack', 'stack')))).toEqual({ stack: 'short', web: 'short stack' });
    expect(forecast(withOwner(item('Stack', 'stack'))).steps[1].action).toBe('orphan');
    expect(order(withOwner(item('Stack', 'stack', { held: true })))).toEqual(['1 orders', '1 stack orphan']);
  });

  it('nothing is stopped that is ignored, or that runs the command', () => {
    const ignored = workload('kept', { metadata: { annotations: { 'tenure.dev/ignore': 'true' } } });
    const caller = { user: 'system:serviceaccount:shop:hook', groups: [] };
    expect(
      onStall([bucket(), ignored, workload('job', { pod: { serviceAccountName: 'hook' } }), workload('web')], {
        caller,
      }),
    ).toEqual({ web: 'short' });
  });
});

it('follows a need through the object that the catalogue names, to the Secret that this object names', () => {
  const [app, secret] = [item('App', 'app', { held: 'deployer' }), item('Secret', 'login')];
  const topic = item('Topic', 'orders', { held: 'topic', spec: { on: 'kafka' } });
  const deployers = [deployer(app, [topic, secret], { restores: true })];
  expect(refusal([app, topic, secret, item('Broker', 'kafka', login)], { deployers })).toMatch(
    /needs Secret shop\/login/,
  );
});

describe('a deployer that takes what a clean-up would be skipped without', () => {
  const app = item('App', 'app', { held: 'deployer' });
  const [server, auth, secret] = [item('Server', 'it'), item('Login', 'it'), item('Secret', 'login')];
  const user = (held, rest = {}) => item('Thing', 'thing', { held, spec: { on: 'it', ...rest } });
  const mustWaitFor = (thing, ...taken) =>
    forecast([app, thing, ...taken], { deployers: [deployer(app, taken)] })
      .steps.find((step) => step.item === app)
      .after.map(nameOf);

  it('may go after a stall only if that is the server with the data, and nothing else is needed', () => {
    expect(mustWaitFor(user('table'), server)).toEqual([]);
    expect(mustWaitFor(user('lease'), auth)).toEqual(['thing']);
    expect(mustWaitFor(user('table', login.spec), server, secret)).toEqual(['thing']);
  });

  it('is refused if it restores the object too, unless the data is deleted with the server', () => {
    const together = (...both) => refusal([app, ...both], { deployers: [deployer(app, both, { restores: true })] });
    expect(together(user('lease'), auth)).toMatch(/needs Login shop\/it/);
    expect(together(user('table'), server)).toBe('');
  });
});

describe('an object that cannot go first', () => {
  const inTenant = {
    ownerReferences: [{ apiVersion: 'capsule.clastix.io/v1beta2', kind: 'Tenant', name: 'acme', uid: 'acme' }],
  };

  it('goes with the namespace if something outside would make it again, and so does what it owns', () => {
    const stack = item('Stack', 'stack');
    const [items, remadeBy] = [
      [stack, bucket('own', { owners: [stack] }), bucket('other')],
      new Map([[stack, 'the fleet']]),
    ];
    expect([order(items, { remadeBy }), refusal(items, { remadeBy })]).toEqual([['1 other'], '']);
    expect(refusal(items, { remadeBy, metadata: inTenant })).toMatch(
      /own: .*the fleet would make Stack shop\/stack again.*Capsule/,
    );
  });

  it('goes first after all if it came back through a deployer in the namespace, which then goes before it', () => {
    const items = [item('Release', 'release', { held: 'deployer' }), bucket('own'), item('Secret', 'login')];
    const deployers = [deployer(items[0], items.slice(1))];
    expect(order(items, { deployers })).toEqual(['1 own', '2 release']);
    expect(order(items, { deployers, cameBack: [items[1]] })).toEqual(['1 release', '2 own']);
  });

  it('is not a held Secret whose finalizer Capsule would strip', () => {
    const items = [item('Secret', 'lease', { held: true }), bucket()];
    expect([order(items), order(items, { metadata: inTenant })]).toEqual([['1 bucket'], ['1 bucket', '2 lease']]);
  });

  it('is refused if it also needs something in the namespace', () => {
    const remade = bucket('remade', login);
    expect(refusal([remade, item('Secret', 'login')], { cameBack: [remade] })).toMatch(
      /was made again.*needs Secret shop\/login/,
    );
  });

  it("leaves the caller's RoleBinding behind, or stays if it deployed that", () => {
    const binding = (owners = []) =>
      item('RoleBinding', 'rights', { owners, subjects: [{ kind: 'User', name: 'alice' }] });
    const [owner, release] = [bucket('owner'), item('Release', 'release', { held: 'deployer' })];
    expect(order([owner, binding([owner])])).toEqual(['1 owner orphan']);
    expect(order([owner, binding([owner])], { caller: { user: 'bob', groups: [] } })).toEqual(['1 owner']);
    const deployed = binding();
    expect(order([release, deployed, bucket()], { deployers: [deployer(release, [deployed])] })).toEqual(['1 bucket']);
  });

  it('is refused if a deployer that restores it would take its Secret at the same time', () => {
    const items = [item('App', 'app', { held: 'deployer' }), bucket('own', login), item('Secret', 'login')];
    const deployers = (restores: boolean) => [deployer(items[0], items.slice(1), { restores })];
    expect(refusal(items, { deployers: deployers(true) })).toMatch(
      /own: Its clean-up needs Secret shop\/login.*self-healing/,
    );
    expect(refusal(items, { deployers: deployers(false) })).toBe('');
  });

  it('is ordered by a Crossplane Usage with a user, refused by one without, and never tried', () => {
    const used = bucket('used', { metadata: { labels: { 'crossplane.io/in-use': 'true' } } });
    const side = (name: string) => ({ apiVersion: 'example.com/v1', kind: 'Bucket', resourceRef: { name } });
    const usage = (by?) => item('Usage', 'usage', { held: true, spec: { of: side('used'), by } });
    const items = [used, bucket('user'), usage(side('user'))];
    expect([order(items), refusal(items)]).toEqual([['1 user', '2 usage', '3 used'], '']);
    expect(refusal([used, usage()])).toMatch(/Usage shop\/usage protects it/);
    expect(refusal([used])).toMatch(/a Usage that was not found/);
    const secret = item('Secret', 'used', { metadata: used.object.metadata, held: false });
    expect(forecast([secret], { admitted: [secret] }).admitted).toEqual([]);
  });
});

describe('what it breaks', () => {
  const app = item('App', 'app', { held: 'deployer' });
  const [own, live] = [
    { kind: 'Namespace', name: 'shop' },
    { kind: 'Namespace', name: 'prod' },
  ];
  const inside = { kind: 'Secret', namespace: 'shop', name: 'login' };

  it.each([
    ['only inside', [own, inside], {}, undefined],
    ['outside, without pruning', [live], { prunes: false }, undefined],
    [
      'outside',
      [{ ...inside, namespace: 'prod' }, live],
      {},
      /Namespace prod, Secret prod\/login\. Deleting a Namespace deletes everything/,
    ],
    ['the same name in another cluster', [inside], { otherCluster: true }, /another cluster/],
    ['what cannot be read', undefined, {}, /could not be read/],
  ])('a deployer that reaches %s', (_, deployed, rest, words) => {
    const facts = { deployers: [deployer(app, deployed, rest)] };
    expect(refusal([app], facts)).toMatch(words ?? /^$/);
    expect(refusal([app], facts, { allowBreakage: true })).toBe('');
  });

  it.each([
    ['that nothing prunes', {}, { unknown: [] }, 1],
    ['that is pruned', { prune: 'missing' }, { unknown: [] }, 0],
    ['of an Argo CD with cluster-wide rights', {}, { severity: 'info', unknown: [] }, 0],
    ['whose effect is unknown', {}, { severity: 'warning', unknown: ['why'] }, 1],
  ])("Argo CD's list %s", (_, rest, impact, count) => {
    const secret = { name: 'local', namespace: 'argocd', namespaces: ['shop', 'prod'], ...rest };
    expect(forecast([], { argoLists: [{ secret, impact }] }).breaks).toHaveLength(count);
  });

  it.each([
    ['is live', {}, [], 1],
    ['is being deleted, and allows it', { deletedAt: 'now' }, [], 0],
    ['is being deleted, and forbids it', { deletedAt: 'now', allowDeletion: false }, [], 1],
    ['is being deleted in an ignored namespace', { deletedAt: 'now' }, ['other'], 1],
    ['is on another server', { parent: { name: 'elsewhere', namespace: 'temporal' } }, [], 0],
  ])('a Temporal twin that %s', (_, rest, ignoredNamespaces, count) => {
    const mine = {
      name: 'orders',
      namespace: 'shop',
      finalizers: ['deletion.finalizers.temporal.io'],
      allowDeletion: true,
      forced: false,
      parent: { name: 'prod', namespace: 'temporal' },
    };
    const temporal = { namespaces: [mine, { ...mine, namespace: 'other', ...rest }], schedules: [], ignoredNamespaces };
    expect(forecast([], { temporal }).breaks).toHaveLength(count);
  });

  it('a storage driver whose volumes others use, but not a user of it, nor one that serves only this namespace', () => {
    const volumes = (namespace: string) => [
      { volume: { claim: { namespace, name: 'data' } }, driver: 'disk.acme.io', reliesOn: [] },
    ];
    const items = [
      workload('node', { pod: { volumes: [{ hostPath: { path: '/var/lib/kubelet/plugins/disk.acme.io' } }] } }),
      workload('maker', { pod: { serviceAccountName: 'maker' } }),
      workload('web', { pod: { volumes: [{ csi: { driver: 'disk.acme.io' } }] } }),
    ];
    const broken = (namespace: string, ...provisioners: string[]) =>
      forecast(items, { volumes: volumes(namespace), provisioners }).breaks.map(({ object }) => object.name);
    expect(broken('prod', 'shop/maker')).toEqual(['node', 'maker']);
    expect(broken('prod', 'shop/maker', 'storage/acme-disk')).toEqual(['node']);
    expect(broken('shop', 'shop/maker')).toEqual([]);
  });

  const volumes = [{ volume: { claim: { namespace: 'prod', name: 'data' } }, driver: 'nfs', reliesOn: [] }];

  it('a driver whose name is an ordinary word, but not a workload that only has that word in a setting', () => {
    const withVariable = (name: string, value: string) =>
      workload(name, { pod: { containers: [{ env: [{ name, value }] }] } });
    const items = [withVariable('UPLOADS', '/mnt/nfs/uploads'), withVariable('PROVISIONER_NAME', 'nfs')];
    expect(forecast(items, { volumes }).breaks.map(({ object }) => object.name)).toEqual(['PROVISIONER_NAME']);
  });

  it('nothing, for a custom resource whose containers have any other shape', () => {
    const odd = fc.oneof(fc.jsonValue({ maxDepth: 2 }), fc.array(fc.record({ name: fc.string(), value: fc.nat() })));
    const container = fc.oneof(odd, fc.record({ env: odd, args: odd, command: odd }));
    const spec = fc.record({ containers: fc.array(container), volumes: odd, serviceAccountName: odd });
    const breaksNothing = (each) =>
      expect(forecast([bucket('task', { spec: each })], { volumes, controller: { state: 'Unknown' } }).breaks).toEqual(
        [],
      );
    fc.assert(fc.property(spec, breaksNothing), { seed: 1 });
  });
});

describe('what it destroys and leaves', () => {
  it("goes by each object's own policy, and says may where the catalogue does not know", () => {
    const { destroys, leaves } = forecast([
      bucket('kept', { held: 'bucket', spec: { id: 'archive', retain: true } }),
      bucket('gone', { held: 'bucket', spec: { id: 'uploads' } }),
      ...[bucket('unknown'), bucket('copy', { held: 'tidy' })],
    ]);
    expect(messages(leaves)).toEqual(['kept: Keeps the bucket: bucket archive.']);
    expect(messages(destroys)).toEqual([
      'gone: Deletes the bucket: bucket uploads.',
      'unknown: May delete what the controller of example.com/cleanup manages for this object.',
    ]);
    expect(destroys.map(({ certain }) => certain)).toEqual([true, false]);
  });

  it("goes by a volume's reclaim policy, and waits for the provisioner", () => {
    const volumes = [true, false].map((retained) => ({
      item: item('Volume', `pv-${retained}`),
      volume: {
        name: `pv-${retained}`,
        retained,
        claim: { namespace: 'shop', name: `${retained}`, uid: `${retained}` },
      },
      ...{ reliesOn: [], awaitsProvisioner: !retained },
    }));
    const claims = ['true', 'false', 'unbound'].map((name) => item('PersistentVolumeClaim', name));
    const { destroys, leaves, afterwards } = forecast(claims, { volumes });
    expect(messages(destroys)).toEqual(['false: Deletes volume pv-false, with its data.']);
    expect(messages(leaves)).toEqual([expect.stringMatching(/^pv-true: .*stays Released/)]);
    expect(afterwards.map(nameOf)).toEqual(['pv-false']);
  });

  const helmRemedy = (outside, items = []) =>
    forecast(items, { helmObjects: [{ release: 'door', item: outside }] })
      .leaves[0].steps.map(({ text, command }) => `${text} ${command}`)
      .join();
  const elsewhere = (kind: string, rest = {}) => item(kind, 'it', { metadata: { namespace: 'other' }, ...rest });

  it('advises an uninstall of a Helm release only if that spoils no order', () => {
    const inRelease = { metadata: { annotations: { 'meta.helm.sh/release-name': 'door' } } };
    expect(helmRemedy(elsewhere('Role'), [bucket()])).toMatch(/helm uninstall door -n shop$/);
    for (const items of [[bucket('own', inRelease)], [bucket('other', login), item('Secret', 'login', inRelease)]])
      expect(helmRemedy(elsewhere('Role'), items)).not.toContain('helm uninstall');
  });

  it.each([
    ...['CustomResourceDefinition', 'Namespace', 'PersistentVolumeClaim', 'StatefulSet'].map((kind) => [kind, {}]),
    ['Bucket', { held: true }],
  ])('does not advise an uninstall that would delete a %s elsewhere', (kind, rest) => {
    expect(helmRemedy(elsewhere(kind, rest))).toMatch(
      /^Do not uninstall Helm release .*would also delete .*helm get manifest/,
    );
  });

  it('counts what the namespace owns as destroyed, waits for its clean-up, and refuses for another namespace', () => {
    const [role, cloud, child] = ['ClusterRole', 'Bucket', 'Namespace'].map((kind) =>
      item(kind, kind.toLowerCase(), { metadata: { namespace: undefined } }),
    );
    const owned = [role, cloud, child].map((each) => ({ item: each, holds: each === cloud ? [{ item: cloud }] : [] }));
    const { destroys, leaves, afterwards } = forecast([], { owned, helmObjects: [{ release: 'door', item: role }] });
    expect(messages(destroys)).toEqual([
      expect.stringMatching(/^clusterrole: .*deletes it too\.$/),
      expect.stringMatching(/^bucket: .*may then delete the resources/),
    ]);
    expect([leaves, afterwards.map(nameOf)]).toEqual([[], ['bucket', 'namespace']]);
    expect(refusal([], { owned })).toMatch(/Namespace namespace: .*with every object in it.*--allow-breakage/);
    expect(refusal([], { owned: owned.slice(0, 2) })).toBe('');
  });
});

describe('explain and teardown', () => {
  const severity = (items, facts = {}) => findingsOf(forecast(items, facts), 'shop').map((each) => each.severity);

  it('warn of a Secret that an object names, and do not refuse for it', () => {
    const items = [bucket('backup', { status: { s3: { credentialsSecret: 'keys' } } }), item('Secret', 'keys')];
    expect(findingsOf(forecast(items), 'shop')).toMatchObject([
      { severity: 'warning', message: expect.stringMatching(/may hang.*secrets\/keys/) },
    ]);
    expect(refusal(items)).toBe('');
    expect(severity([bucket('writer', { spec: { writeConnectionSecretToRef: { name: 'keys' } } }), items[1]])).toEqual([
      'info',
    ]);
  });

  it.each(['Gone', 'ScaledToZero', 'NotReady', 'Forbidden'])('warn and refuse if the controller is %s', (state) => {
    expect([severity([bucket()], { controller: { state } }), refusal([bucket()], { controller: { state } })]).toEqual([
      ['warning'],
      expect.stringMatching(/would hang/),
    ]);
  });

  it('refuse for a kind that guards something and cannot be listed, and print the role', () => {
    const unlisted = (guards: boolean) => [
      { type: bucket().type, error: new TenureError('Denied', 'Forbidden', 'no'), guards },
    ];
    expect(refusal([], { unlisted: unlisted(true) })).toMatch(
      /create clusterrole .*--resource=buckets\.example\.com.*--user=alice.*--allow-unchecked/,
    );
    expect([
      refusal([], { unlisted: unlisted(true) }, { allowUnchecked: true }),
      refusal([], { unlisted: unlisted(false) }),
    ]).toEqual(['', '']);
  });
});

describe('with the namespace kept', () => {
  const options = { keepNamespace: true };
  const deleting = { deletionTimestamp: '2030-01-01T00:00:00Z' };
  const job = (rest = {}) =>
    workload('hook', { kind: 'Job', metadata: { annotations: { 'helm.sh/hook': 'pre-delete' } }, ...rest });
  const ofRelease = (name) => ({ metadata: { annotations: { 'meta.helm.sh/release-name': name } } });
  const record = item('Secret', 'record', {
    metadata: { labels: { owner: 'helm', name: 'shop', status: 'uninstalling' } },
  });

  it('deletes neither the hook nor its Pod, even after a stall, and even if they have finalizers', () => {
    const hook = job({ held: true });
    const items = [hook, workload('pod', { kind: 'Pod', owners: [hook], held: true }), bucket(), workload('web')];
    expect(forecast(items, { options }).steps.map(nameOf)).toEqual(['bucket', 'web']);
    expect(forecast(items).steps.map(nameOf)).toContain('hook');
  });

  it('knows its own Pod without a mark, and keeps what owns that', () => {
    const owner = workload('owner', { kind: 'Job' });
    const items = [owner, workload('pod', { kind: 'Pod', owners: [owner] }), bucket()];
    expect(forecast(items, { options, caller: { user: 'x', groups: [], pod: 'pod' } }).steps.map(nameOf)).toEqual([
      'bucket',
    ]);
  });

  it('does not wait for the release that is being deleted, or delete what deployed that', () => {
    const [own, release, parent] = [
      bucket(),
      item('Release', 'release', { held: 'deployer', metadata: deleting }),
      item('Release', 'parent', { held: 'deployer' }),
    ];
    const deployers = [deployer(release, [own]), deployer(parent, [release])];
    expect(order([job(), own, release, parent], { options, deployers })).toEqual(['1 bucket']);
  });

  it('keeps a deployer whose deletion would delete the namespace', () => {
    const app = item('App', 'app', { held: 'deployer' });
    const deployers = [deployer(app, [{ kind: 'Namespace', name: 'shop' }])];
    expect(order([app, bucket()], { options, deployers })).toEqual(['1 bucket']);
  });

  it('refuses if a live owner of the hook would make again an object that cannot stay', () => {
    const stack = item('Stack', 'stack');
    const items = [
      stack,
      job({ owners: [stack] }),
      bucket('bucket', { owners: [stack], ...login }),
      item('Secret', 'login'),
    ];
    expect(refusal(items, { options })).toContain('runs this teardown');
  });

  it("refuses to delete another release's object, and never stops its workloads", () => {
    const items = [job(), record, bucket('ours', ofRelease('shop')), workload('theirs', ofRelease('other'))];
    expect([refusal(items, { options }), forecast(items, { options }).steps.map(nameOf)]).toEqual(['', ['ours']]);
    expect(refusal([...items, bucket('shared', ofRelease('other'))], { options })).toContain('Helm release other');
  });

  it('refuses if several releases share the namespace, and no record says which one ends', () => {
    const items = [job(), bucket('ours', ofRelease('shop'))];
    expect(refusal(items, { options })).toBe('');
    expect(refusal([...items, bucket('shared', ofRelease('other'))], { options })).toMatch(/other, and .* cannot tell/);
  });

  it.each([{ 'helm.sh/resource-policy': 'keep' }, { 'argocd.argoproj.io/sync-options': 'Prune=false, Delete=false' }])(
    'refuses as a hook to delete an object that its tool would leave, with %j',
    (annotations) => {
      const kept = bucket('kept', { metadata: { annotations } });
      expect(refusal([job(), record, kept], { options })).toMatch(/kept: .* is meant to stay/);
      expect(refusal([kept], { options })).toBe('');
    },
  );
});

describe('a deployer that reaches another namespace', () => {
  const app = item('App', 'app', { held: 'deployer' });
  const breaks = (rest = {}, options = {}) =>
    forecast([app], { options, deployers: [deployer(app, [{ kind: 'Secret', namespace: 'web', name: 'a' }], rest)] })
      .breaks;

  it('is a break until that namespace has gone', () =>
    expect([breaks(), breaks({}, { gone: ['web'] })]).toMatchObject([[{ reliers: ['web'] }], []]));

  it('takes along the namespaces that it deployed in this cluster', () => {
    const taken = (rest) =>
      forecast([app], { deployers: [deployer(app, [{ kind: 'Namespace', name: 'web' }], rest)] }).breaks[0].takesAlong;
    expect([taken({}), taken({ otherCluster: true })]).toEqual([['web'], []]);
  });

  it.each([{ restores: true }, { otherCluster: true }])('cannot wait for it with %j', (rest) =>
    expect(breaks(rest).map(({ reliers }) => reliers)).toEqual([undefined]),
  );
});

import {
  accessTo,
  application,
  argoCdSettings,
  clusterSecret,
  clusterWideAccess,
  eventually,
  namespace,
  uniqueName,
  useSandbox,
} from '../support';
import { clusterSecretsIn, doctorOn, findingOn, newNamespace, reasonsOn, uncheckedOn } from '../support/argocd';
import { readRemedy } from '../support/remedies';
import { openEvents } from '../support/stream';
import { report } from '../support/stuck';

const sandbox = useSandbox();
const gone = () => uniqueName('gone');
const many = (count, make) => Promise.all(Array.from({ length: count }, make));

/** An Argo CD namespace, and an installation that watches no other. */
async function install({ argocd = {}, account = false, ...options } = {}) {
  const secrets = clusterSecretsIn(sandbox, await newNamespace(sandbox));
  const controller = { namespace: secrets.home, name: 'argocd-application-controller' };
  if (account) await sandbox.serviceAccount([], controller);
  const config = { argocd: { namespaces: [secrets.home], minEditInterval: 0, ...argocd }, ...options.config };
  const tenure = await sandbox.startTenure({
    services: ['watcher', 'namespace'],
    oneProcess: true,
    ...options,
    config,
  });
  return { secrets, tenure, controller };
}

it.concurrent('edits number two at most when 30 listed namespaces are deleted at once', async () => {
  const { secrets, tenure } = await install({ argocd: { minEditInterval: '20s' } });
  const names = await many(30, () => newNamespace(sandbox));
  const secret = await secrets.add(['default', ...names], { prune: 'missing' });
  await Promise.all(names.map((name) => sandbox.remove(namespace(name))));
  await eventually(async () => expect(await secrets.listOf(secret)).toBe('default'), { timeout: 90_000 });
  expect(secrets.editsOf(secret).length).toBeLessThanOrEqual(2);
  await tenure.stop();
});

it.concurrent('the first edit does not wait for minEditInterval, and is one write', async () => {
  const { secrets, tenure } = await install({ argocd: { minEditInterval: '1h' } });
  const secret = await secrets.add(['default', gone(), gone()], { prune: 'missing' });
  await secrets.lists(secret, 'default');
  await eventually(() => expect(secrets.editsOf(secret)).toHaveLength(1));
  await tenure.stop();
});

it.concurrent('edits stay minEditInterval apart when another replica takes over', async () => {
  const { secrets, tenure } = await install({ oneProcess: false, argocd: { minEditInterval: '12s' } });
  const secret = await secrets.add(['default', gone()], { prune: 'missing' });
  const editedAt = async () => Date.parse(await secrets.annotationOf(secret, 'tenure.dev/edited-at'));
  await secrets.lists(secret, 'default');
  const first = await editedAt();
  await tenure.service('namespace').stop();
  await secrets.setList(secret, 'default', gone());
  await tenure.add(['namespace']);
  await secrets.lists(secret, 'default');
  expect((await editedAt()) - first).toBeGreaterThanOrEqual(12_000);
  await tenure.stop();
});

it.concurrent('edits are only shown in observe mode, the same at every inspection', async () => {
  const { secrets, tenure } = await install({ mode: 'observe' });
  const secret = await secrets.add(['default', gone()], { prune: 'missing' });
  const { changes } = await findingOn(tenure, secret, 'ManagedNamespaceMissing');
  expect(changes).toMatchObject([{ verb: 'patch', patch: { stringData: { namespaces: 'default' } } }]);
  await sandbox.patch(secret, { metadata: { annotations: { 'meta.helm.sh/release-name': 'later' } } });
  await eventually(async () => {
    const later = await findingOn(tenure, secret, 'ManagedNamespaceMissing');
    expect(later).toMatchObject({ message: expect.stringContaining('later'), changes });
  });
  expect(sandbox.requests({ service: true, resource: 'secrets', name: secret.metadata.name })).toEqual([]);
  await tenure.stop();
});

it.concurrent(
  'optional rights are named when they are missing, cause no 403, and do not hold up the prune',
  async () => {
    const { secrets, tenure } = await install({ services: ['watcher'], account: true, config: { stuckAfter: '8s' } });
    const rules = [
      { resources: ['namespaces', 'serviceaccounts'], verbs: ['get'] },
      { resources: ['secrets'], verbs: ['get', 'patch'] },
      { resources: ['applications'], verbs: ['list'] },
    ];
    const { kubeconfig, user, grant } = await sandbox.serviceAccount(rules);
    await tenure.add(['namespace'], { kubeconfig });
    const [app] = await sandbox.apply(application(secrets.home, 'shop', { error: 'failed to sync cluster' }));
    const secret = await secrets.add(['default', gone()], { prune: 'missing' });

    await secrets.lists(secret, 'default');
    const blocked = await findingOn(tenure, secret, 'ApplicationRefreshBlocked');
    expect(blocked.message).toContain(`patch applications.argoproj.io in ${secrets.home}`);
    readRemedy('ApplicationRefreshBlocked', blocked, /Grant Tenure the right/);
    await uncheckedOn(tenure, secret, /create subjectaccessreviews/);
    await grant([...rules, { resources: ['applications'], verbs: ['get', 'patch'] }]);
    await eventually(async () => expect(await secrets.annotationOf(app, 'argocd.argoproj.io/refresh')).toBe('normal'));
    await reasonsOn(tenure, secret, 'ManagedNamespaceSuspended');
    expect(
      sandbox.requests({ user, code: 403, resource: /applications|configmaps|reviews|serviceaccounts|secrets/ }),
    ).toEqual([]);
    await tenure.stop();
  },
);

it.concurrent.each([
  ['fast', 300_000],
  ['slow', -300_000],
])('a clock five minutes %s neither skips nor stretches the grace period', async (_, skewMs) => {
  const preload = new URL('../support/skewed-date.mjs', import.meta.url);
  const env = { NODE_OPTIONS: `--import=${preload}`, CLOCK_SKEW_MS: String(skewMs) };
  const config = { stuckAfter: '6s' };
  const { secrets, tenure, controller } = await install({
    account: true,
    env,
    config,
    argocd: { minEditInterval: '1s' },
  });
  expect(Math.abs(Date.parse(tenure.logs().at(-1).time) - Date.now() - skewMs)).toBeLessThan(60_000);
  const [open, closed] = await many(2, () => newNamespace(sandbox));
  const stuck = await newNamespace(sandbox, { finalizers: ['example.com/hold'] });
  const [app] = await sandbox.apply(application(secrets.home, 'shop', { error: 'failed' }), accessTo(open, controller));

  const startedAt = Date.now();
  await sandbox.remove(namespace(stuck));
  const pruned = async (name) => {
    const secret = await secrets.add([open, name], { prune: 'inaccessible' });
    await secrets.lists(secret, open);
    // Both the deletionTimestamp and the API server's Date header have whole seconds.
    expect(Date.now() - startedAt).toBeGreaterThan(4000);
    expect(Math.abs(Date.parse(await secrets.annotationOf(secret, 'tenure.dev/edited-at')) - Date.now())).toBeLessThan(
      60_000,
    );
    await secrets.setList(secret, open, gone());
    await secrets.lists(secret, open);
  };
  await Promise.all([pruned(stuck), pruned(closed)]);
  await eventually(async () => expect(await secrets.annotationOf(app, 'argocd.argoproj.io/refresh')).toBe('normal'));
  await tenure.stop();
});

it.concurrent('a forged message leads to no edit of a list and no refresh', async () => {
  const { secrets, tenure } = await install({ oneProcess: false });
  const [live, dead] = [await newNamespace(sandbox), gone()];
  const [notOptedIn, neverEdited, healthy] = [
    await secrets.add(['default', dead]),
    await secrets.add(['default'], { prune: 'missing' }),
    await secrets.add(['default', live], { prune: 'inaccessible' }),
  ];
  const destination = { name: neverEdited.metadata.name };
  await sandbox.apply(application(secrets.home, 'shop', { destination, error: 'no such chart' }));
  await secrets.sentinel();
  // The watcher would correct each forged message.
  await tenure.service('watcher').stop();

  const events = await openEvents(sandbox, tenure.prefix);
  async function forge(tail, lie) {
    const { sequence: _, ...event } = await events.last(tail);
    await events.publish(tail, JSON.stringify({ ...event, id: uniqueName('forged'), data: { ...event.data, ...lie } }));
  }
  const subjectOf = ({ metadata }) => `clustersecret.object.${metadata.namespace}.${metadata.name}`;
  await forge(subjectOf(notOptedIn), { prune: 'missing' });
  await forge(subjectOf(neverEdited), { editedAt: new Date().toISOString() });
  await forge(`namespace.object.${live}`, { deletedAt: '2020-01-01T00:00:00Z' });
  const names = [notOptedIn, neverEdited, healthy].map(({ metadata }) => metadata.name);
  for (const name of names) await eventually(() => sandbox.requests({ service: true, verb: 'get', name }).length > 0);

  await tenure.add(['watcher']);
  await secrets.sentinel();
  expect(names.flatMap((name) => sandbox.writes({ name }))).toEqual([]);
  expect(sandbox.writes({ resource: 'applications', namespace: secrets.home })).toEqual([]);
  await tenure.stop();
});

describe("Argo CD's access", () => {
  /** An Argo CD namespace with one account, which may use one namespace. */
  async function argoCd(name, labels?) {
    const [home, open] = await many(2, () => newNamespace(sandbox));
    const account = { namespace: home, name };
    await sandbox.apply(
      { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { ...account, labels } },
      accessTo(open, account),
    );
    return { home, open, account, secrets: clusterSecretsIn(sandbox, home) };
  }
  const severities = ({ findings }) => findings.map(({ reason, severity }) => `${severity} ${reason}`);

  it.concurrent('decides whether a missing namespace is an error, and so does resource.respectRBAC', async () => {
    const { home, open, account, secrets } = await argoCd('argocd-application-controller');
    await secrets.add([open, gone()]);
    expect(await doctorOn(sandbox, home)).toMatchObject({
      findings: [{ severity: 'error', message: expect.stringContaining(". Argo CD's next full sync") }],
      unchecked: [],
    });
    await sandbox.apply(argoCdSettings(home, { 'resource.respectRBAC': 'normal' }));
    expect(severities(await doctorOn(sandbox, home))).toEqual(['warning ManagedNamespaceMissing']);
    await sandbox.apply(clusterWideAccess(account));
    expect(severities(await doctorOn(sandbox, home))).toEqual(['info ManagedNamespaceMissing']);
  });

  it.concurrent('decides whether deleting a listed namespace passes explain', async () => {
    const { home, open, account, secrets } = await argoCd('argocd-application-controller');
    await secrets.add([open, await newNamespace(sandbox)]);
    const risk = async () => {
      const { code, findings } = await report(sandbox, ['explain', open], { TENURE_ARGOCD_NAMESPACES: home });
      return { code, severity: findings.find(({ reason }) => reason === 'DeletionRisk').severity };
    };
    expect(await risk()).toEqual({ code: 1, severity: 'warning' });
    await sandbox.apply(clusterWideAccess(account));
    expect(await risk()).toEqual({ code: 0, severity: 'info' });
  });

  it.concurrent(
    "is that of the argocd-operator instance's account, or unchecked for a role that cannot find it",
    async () => {
      const { home, open } = await argoCd('prod-argocd-application-controller');
      await sandbox.apply(
        clusterSecret(home, 'prod-default-cluster-config', { namespaces: [open, 'default', gone()] }),
      );
      await sandbox.serviceAccount([], { namespace: home, name: 'old-argocd-application-controller' });
      const full = await doctorOn(sandbox, home);
      expect(full).toMatchObject({ findings: [{ namespaces: ['default'] }, {}], unchecked: [] });

      const { kubeconfig, user } = await sandbox.serviceAccount([
        { resources: ['namespaces', 'secrets'], verbs: ['get', 'list'] },
        { resources: ['serviceaccounts'], resourceNames: ['argocd-application-controller'], verbs: ['get'] },
        { resources: ['subjectaccessreviews'], verbs: ['create'] },
      ]);
      const limited = await doctorOn(sandbox, home, '--kubeconfig', kubeconfig);
      expect(limited.findings).toMatchObject([
        { severity: 'error', message: expect.stringContaining('. Unless Argo CD') },
      ]);
      expect(limited.unchecked.join()).toMatch(/right to list serviceaccounts.*right to get configmaps argocd-cm/);
      expect(sandbox.requests({ user, code: 403, namespace: home, resource: /configmaps|serviceaccounts/ })).toEqual(
        [],
      );
    },
  );

  it.concurrent(
    'is that of the one account that is labelled as the controller, and unchecked if two could be',
    async () => {
      const { home, open, secrets } = await argoCd('shortened-1a2b3c', {
        'app.kubernetes.io/name': 'argocd-application-controller',
      });
      await secrets.add([open, 'default']);
      expect(severities(await doctorOn(sandbox, home))).toEqual(['error ManagedNamespaceForbidden']);
      await sandbox.serviceAccount([], { namespace: home, name: 'other-argocd-application-controller' });
      expect(await doctorOn(sandbox, home)).toEqual({
        findings: [],
        unchecked: [expect.stringContaining('several other accounts')],
      });
    },
  );
});

describe('behind a proxy', () => {
  const faults = [];
  let proxy, secrets, tenure, controller;
  const reviewsOf = (names) =>
    proxy.requests.filter(
      ({ path, body }) => path.endsWith('/subjectaccessreviews') && names.some((name) => body.includes(name)),
    );
  const isReadOf = (name) => (request) => request.method === 'GET' && request.path.endsWith(`/${name}`);
  const open = async (name = uniqueName('ns')) =>
    (await sandbox.apply(namespace(name), accessTo(name, controller)))[0].metadata.name;

  /** Answers the requests that match with whatever `act` gives, until the returned function is called. */
  function intercept(matches, act) {
    const fault = { matches, act };
    faults.push(fault);
    return () => (fault.matches = () => false);
  }
  function once(matches, act) {
    const lift = intercept(matches, async () => {
      lift();
      await act();
    });
  }

  beforeAll(async () => {
    proxy = await sandbox.startProxy((request) => faults.find(({ matches }) => matches(request))?.act());
    ({ secrets, tenure, controller } = await install({ account: true, kubeconfig: proxy.kubeconfig }));
  });

  it.concurrent('reviews each of 50 namespaces once, and not again for an event about another', async () => {
    const names = await many(50, () => open());
    const startedAt = Date.now();
    const secret = await secrets.add(names);
    await eventually(() => reviewsOf(names).length >= 50);
    await sandbox.remove(namespace(names[0]));
    await eventually(async () =>
      JSON.stringify(await tenure.findings({ name: secret.metadata.name })).includes(names[0]),
    );
    const rounds = Math.ceil((Date.now() - startedAt) / 29_000);
    expect(reviewsOf(names).length).toBeLessThanOrEqual(50 * rounds);
  });

  it.concurrent('leaves a name that cannot be read or reviewed, says why, and goes on with the others', async () => {
    const [unreadable, unreviewable] = [gone(), await open()];
    const lift = intercept(isReadOf(unreadable), () => ({ status: 503, message: 'no read today' }));
    intercept(
      ({ path, body }) => path.endsWith('reviews') && body.includes(unreviewable),
      () => ({ status: 500, message: 'no review today' }),
    );
    const secret = await secrets.add([unreadable, gone(), unreviewable], { prune: 'inaccessible' });
    await secrets.lists(secret, unreadable, unreviewable);
    expect((await uncheckedOn(tenure, secret, /no read today/)).what).toContain(unreadable);
    expect((await uncheckedOn(tenure, secret, /no review today/)).what).toContain(unreviewable);
    await reasonsOn(tenure, secret, 'ManagedNamespaceMissing', 'ManagedNamespaceSuspended');
    lift();
    await secrets.lists(secret, unreviewable);
  });

  it.concurrent('keeps a namespace that is back by the time the Secret has been read', async () => {
    const [back, kept] = [gone(), await open()];
    const secret = await secrets.add([back, gone(), kept]);
    once(isReadOf(secret.metadata.name), () => open(back));
    await sandbox.patch(secret, { metadata: { annotations: { 'tenure.dev/prune': 'missing' } } });
    await secrets.lists(secret, back, kept);
    await eventually(() => expect(secrets.editsOf(secret)).toHaveLength(1));
  });

  /** Makes `change` just before Tenure's first write reaches the API server. */
  async function editedMeanwhile(change) {
    const names = [await open(), gone()];
    const secret = await secrets.add(names);
    const { name } = secret.metadata;
    once(
      ({ method, path }) => method === 'PATCH' && path.endsWith(name),
      () => sandbox.patch(secret, change(names)),
    );
    await sandbox.patch(secret, { metadata: { annotations: { 'tenure.dev/prune': 'missing' } } });
    await eventually(() => sandbox.writes({ name, code: 409 }).length > 0);
    return { secret, names };
  }

  it.concurrent("keeps a name that the list's owner adds during the edit", async () => {
    const { secret, names } = await editedMeanwhile((listed) => ({ stringData: { namespaces: `default,${listed}` } }));
    await secrets.lists(secret, 'default', names[0]);
  });

  it.concurrent.each([
    ['opts out', { metadata: { annotations: { 'tenure.dev/prune': null } } }],
    ['stops being a cluster Secret', { metadata: { labels: null } }],
    ['comes to mean another cluster', { stringData: { server: 'https://127.0.0.1:1' } }],
  ])('does not edit a Secret that %s during the edit', async (_, change) => {
    const { secret, names } = await editedMeanwhile(() => change);
    await secrets.sentinel();
    expect(await secrets.listOf(secret)).toBe(names.join(','));
  });
});

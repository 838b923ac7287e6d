import { accessTo, application, eventually, namespace, uniqueName, useSandbox } from '../support';
import { clusterSecretsIn, findingOn, newNamespace, reasonsOn, SUSPENDED, uncheckedOn } from '../support/argocd';
import { commandsIn, followRemedy, paste } from '../support/remedies';

const sandbox = useSandbox();
const REFRESH = 'argocd.argoproj.io/refresh';
const HOLD = { finalizers: ['example.com/hold'] };
const gone = () => uniqueName('gone');

// Only `reviewed` has the controller's ServiceAccount, so only there is access checked.
const secrets = clusterSecretsIn(sandbox, 'argocd');
const reviewed = clusterSecretsIn(sandbox, 'reviewed');
const controller = { namespace: 'reviewed', name: 'argocd-application-controller' };
let tenure;

async function openNamespace(account = controller, extras = {}) {
  const name = await newNamespace(sandbox, extras);
  await sandbox.apply(accessTo(name, account));
  return name;
}

/** Deletes a namespace without the five seconds that the namespace controller waits. */
async function deleteNow(name) {
  await sandbox.remove(namespace(name));
  await eventually(async () => {
    const live = await sandbox.read(namespace(name));
    const path = `/api/v1/namespaces/${name}/finalize`;
    if (live)
      await sandbox.client.request('update', { action: 'finalize', method: 'PUT', path, body: { ...live, spec: {} } });
    return !live;
  });
}

beforeAll(async () => {
  await sandbox.apply(namespace('argocd'), namespace('reviewed'));
  await sandbox.serviceAccount([], controller);
  const argocd = { namespaces: ['argocd', 'reviewed', 'absent'], minEditInterval: 0 };
  const services = ['watcher', 'namespace', 'namespace'];
  tenure = await sandbox.startTenure({ services, config: { argocd, stuckAfter: '3s' } });
});

it.concurrent(
  'a dead namespace is a finding by default, is pruned once opted in, and never empties the list',
  async () => {
    const [shop, ci, billing] = [
      await newNamespace(sandbox),
      await newNamespace(sandbox, HOLD),
      await newNamespace(sandbox),
    ];
    const secret = await secrets.add([shop, ci, billing]);
    await sandbox.remove(namespace(ci));
    expect((await findingOn(tenure, secret, 'ManagedNamespaceTerminating')).message).toContain(ci);
    await sandbox.patch(namespace(ci), { metadata: { finalizers: null } });
    expect(await findingOn(tenure, secret, 'ManagedNamespaceMissing')).toMatchObject({
      severity: 'error',
      message: expect.stringContaining(ci),
      object: { kind: 'Secret', namespace: 'argocd' },
    });
    expect(secrets.editsOf(secret)).toEqual([]);

    await sandbox.patch(secret, { metadata: { annotations: { 'tenure.dev/prune': 'missing' } } });
    await secrets.lists(secret, shop, billing);
    await reasonsOn(tenure, secret, 'ManagedNamespaceSuspended');
    expect(JSON.parse(await secrets.annotationOf(secret, SUSPENDED))).toMatchObject({
      version: 1,
      namespaces: [{ name: ci }],
    });
    expect((await sandbox.read(secret)).data).toEqual({ ...secret.data, namespaces: expect.any(String) });

    await deleteNow(shop);
    await secrets.lists(secret, billing);
    await deleteNow(billing);
    const { remedy } = await findingOn(tenure, secret, 'ManagedNamespaceMissing');
    expect(remedy).toContain('Do not empty the list');
    expect(remedy).not.toContain('kubectl patch');
    await secrets.sentinel();
    expect(await secrets.listOf(secret)).toBe(billing);
  },
);

const pasted = (finding) => paste(sandbox, commandsIn(finding.remedy).at(-1));
const CHANGED = { code: 1, stderr: expect.stringMatching(/invalid|rejected/) };

/** The finding as it is for the Secret's present list, or its present record of suspended names. */
async function currentFinding(secret, reason) {
  const { metadata, data } = await sandbox.read(secret);
  const { [SUSPENDED]: record, 'tenure.dev/edited-at': editedAt } = metadata.annotations ?? {};
  const tested = reason !== 'ManagedNamespaceSuspended' ? data.namespaces : record.length > 1000 ? editedAt : record;
  return eventually(async () => {
    const finding = await findingOn(tenure, secret, reason);
    expect(finding.remedy).toContain(JSON.stringify(tested));
    return finding;
  });
}

it.concurrent('a remedy mends the list, unless a name was added or a namespace is back since', async () => {
  const [dead, back] = [gone(), gone()];
  const secret = await secrets.add(['kube-system', dead, back], { prune: 'true' });
  const first = await findingOn(tenure, secret, 'ManagedNamespaceMissing');
  expect(first.remedy).toContain('neither missing nor inaccessible');
  await secrets.setList(secret, 'kube-system', dead, back, 'default');
  expect(await pasted(first)).toMatchObject(CHANGED);

  const second = await currentFinding(secret, 'ManagedNamespaceMissing');
  await sandbox.apply(namespace(back));
  expect(await pasted(second)).toMatchObject({ code: 1, stderr: expect.stringContaining(back) });
  await eventually(async () =>
    expect((await findingOn(tenure, secret, 'ManagedNamespaceMissing')).namespaces).toEqual([dead]),
  );

  await followRemedy(sandbox, 'ManagedNamespaceMissing', await findingOn(tenure, secret, 'ManagedNamespaceMissing'));
  expect(await secrets.listOf(secret)).toBe(`kube-system,${back},default`);
  await reasonsOn(tenure, secret);
  expect(secrets.editsOf(secret)).toEqual([]);
});

it.concurrent.each([',', ' ,\n '])(
  'a remedy outlasts changes to the rest of a Secret whose list has %j',
  async (gap) => {
    const secret = await secrets.add(['default', gone(), 'kube-system'].join(gap));
    const finding = await findingOn(tenure, secret, 'ManagedNamespaceMissing');
    const { data } = await sandbox.patch(secret, {
      metadata: { annotations: { 'argocd.argoproj.io/refresh': '2020-01-01T00:00:00Z' } },
      stringData: { shard: '2' },
    });
    await followRemedy(sandbox, 'ManagedNamespaceMissing', finding);
    expect((await sandbox.read(secret)).data).toEqual({ ...data, namespaces: btoa('default,kube-system') });
  },
);

it.concurrent('a remedy cannot undo another from the same report', async () => {
  const [open, closed, stuck] = [await openNamespace(), await newNamespace(sandbox), await newNamespace(sandbox, HOLD)];
  await sandbox.remove(namespace(stuck));
  const secret = await reviewed.add([closed, open, "it's *", stuck]);
  await reasonsOn(
    tenure,
    secret,
    'ManagedNamespaceForbidden',
    'ManagedNamespaceInvalid',
    'ManagedNamespaceTerminating',
  );
  const [forbidden, invalid, terminating] = await Promise.all(
    ['Forbidden', 'Invalid', 'Terminating'].map((what) => findingOn(tenure, secret, `ManagedNamespace${what}`)),
  );
  await followRemedy(sandbox, 'ManagedNamespaceForbidden', forbidden);
  for (const stale of [invalid, terminating]) expect(await pasted(stale)).toMatchObject(CHANGED);
  await followRemedy(sandbox, 'ManagedNamespaceInvalid', await currentFinding(secret, 'ManagedNamespaceInvalid'));
  await followRemedy(
    sandbox,
    'ManagedNamespaceTerminating',
    await currentFinding(secret, 'ManagedNamespaceTerminating'),
  );
  expect(await reviewed.listOf(secret)).toBe(open);
  await reasonsOn(tenure, secret);
});

it.concurrent('a remedy keeps a namespace that was Terminating and has been made again', async () => {
  const name = await newNamespace(sandbox, HOLD);
  await sandbox.remove(namespace(name));
  const secret = await secrets.add(['default', name]);
  const finding = await findingOn(tenure, secret, 'ManagedNamespaceTerminating');
  await sandbox.patch(namespace(name), { metadata: { finalizers: null } });
  await eventually(async () => !(await sandbox.read(namespace(name))));
  await sandbox.apply(namespace(name));
  expect(await pasted(finding)).toMatchObject({ code: 1, stderr: expect.stringContaining(name) });
  expect(await secrets.listOf(secret)).toBe(`default,${name}`);
});

it.concurrent('a remedy forgets the suspended names, unless there are more since', async () => {
  const { secret } = await suspended();
  const stale = await currentFinding(secret, 'ManagedNamespaceSuspended');
  await secrets.setList(secret, 'default', gone());
  await secrets.lists(secret, 'default');
  expect(await pasted(stale)).toMatchObject(CHANGED);
  const fresh = await currentFinding(secret, 'ManagedNamespaceSuspended');
  await sandbox.patch(secret, { stringData: { shard: '2' } });
  await followRemedy(sandbox, 'ManagedNamespaceSuspended', fresh);
  await reasonsOn(tenure, secret);
});

it.concurrent('a remedy refreshes an Application that Tenure may not, and keeps a hard refresh', async () => {
  const secret = await reviewed.add([await openNamespace(), gone()]);
  const options = {
    destination: { name: secret.metadata.name },
    error: 'failed',
    annotations: { 'tenure.dev/ignore': 'true' },
  };
  const [app] = await sandbox.apply(application('reviewed', uniqueName('app'), options));
  await sandbox.patch(secret, { metadata: { annotations: { 'tenure.dev/prune': 'missing' } } });
  const finding = await findingOn(tenure, app, 'ApplicationRefreshDue');
  await sandbox.patch(app, { metadata: { annotations: { [REFRESH]: 'hard' } } });
  expect(await pasted(finding)).toMatchObject({ code: 1 });
  await sandbox.patch(app, { metadata: { annotations: { [REFRESH]: null } } });
  await followRemedy(sandbox, 'ApplicationRefreshDue', finding);
  await reasonsOn(tenure, app);
});

it.concurrent('Applications are refreshed after an edit if they fail on that cluster, and twice at most', async () => {
  const dead = gone();
  const secret = await reviewed.add([await openNamespace(), dead], { server: sandbox.cluster.url });
  const error = `failed to sync cluster: cannot list resource "pods" in the namespace "${dead}"`;
  const add = async (options) => (await sandbox.apply(application('reviewed', uniqueName('app'), options)))[0];
  const byName = { name: secret.metadata.name };
  const stale = await add({ destination: { server: `${sandbox.cluster.url}/` }, error });
  const broken = await add({ destination: byName, error: 'no such chart' });
  const bystanders = [await add({ destination: byName }), await add({ destination: { name: 'other' }, error })];
  const refreshes = (app) => sandbox.writes({ resource: 'applications', name: app.metadata.name, code: 200 }).length;
  /** Takes up a refresh request as Argo CD does, but leaves the Application's error in place. */
  async function serve(app) {
    await eventually(async () => expect(await reviewed.annotationOf(app, REFRESH)).toBe('normal'));
    await sandbox.patch(app, { metadata: { annotations: { [REFRESH]: null } } });
  }

  await sandbox.patch(secret, { metadata: { annotations: { 'tenure.dev/prune': 'missing' } } });
  await Promise.all([serve(stale), serve(broken)]);
  await serve(stale);
  await serve(await add({ destination: byName, error }));
  expect([stale, broken, ...bystanders].map(refreshes)).toEqual([2, 1, 0, 0]);
});

it.concurrent(
  'an Application that is still deleting after an edit is refreshed, though it shows no error',
  async () => {
    const secret = await reviewed.add([await openNamespace(), gone()]);
    const destination = { name: secret.metadata.name };
    const [app] = await sandbox.apply(application('reviewed', uniqueName('app'), { destination }));
    await sandbox.patch(app, { metadata: HOLD });
    await sandbox.remove(app);
    await sandbox.patch(secret, { metadata: { annotations: { 'tenure.dev/prune': 'missing' } } });
    await eventually(async () => expect(await reviewed.annotationOf(app, REFRESH)).toBe('normal'));
  },
);

it.concurrent(
  'a Terminating namespace is an error once Argo CD fails on it, and `terminating` removes it',
  async () => {
    const name = await newNamespace(sandbox, HOLD);
    const secret = await secrets.add(['default', name]);
    const destination = { name: secret.metadata.name };
    await sandbox.apply(application('argocd', uniqueName('app'), { destination, error: 'no such chart' }));
    await sandbox.remove(namespace(name));
    expect(await findingOn(tenure, secret, 'ManagedNamespaceTerminating')).toMatchObject({
      severity: 'warning',
      remedy: expect.stringContaining('tenure.dev/prune=terminating'),
    });

    const error = `failed to sync cluster: cannot list resource "pods" in the namespace "${name}"`;
    await sandbox.apply(application('argocd', `${name}-app`, { destination, error }));
    await eventually(async () =>
      expect(await findingOn(tenure, secret, 'ManagedNamespaceTerminating')).toMatchObject({
        severity: 'error',
        message: expect.stringContaining(
          `already failing because of that, as the conditions of Application ${name}-app show.`,
        ),
      }),
    );
    await sandbox.patch(secret, { metadata: { annotations: { 'tenure.dev/prune': 'terminating' } } });
    await secrets.lists(secret, 'default');
  },
);

it.concurrent('a list is read as Argo CD reads it', async () => {
  const dead = gone();
  const options = { prune: ' Missing', server: 'https://kubernetes.default.svc/' };
  const untidy = await secrets.add(` kube-system , ${dead},,default,${dead}, kube-system,\n`, options);
  const healthy = await secrets.add(' default ,\n', options);
  const everything = await secrets.add(' , ,', options);
  const byAddress = await secrets.add([dead, 'default'], { prune: 'missing', server: `${sandbox.cluster.url}/` });
  await secrets.lists(untidy, 'kube-system', 'default', 'kube-system');
  await secrets.lists(byAddress, 'default');
  for (const secret of [healthy, everything]) {
    await reasonsOn(tenure, secret);
    expect(secrets.editsOf(secret)).toEqual([]);
  }
});

it.concurrent('a list keeps entries that are not names, and is never left with only those', async () => {
  const long = 'X'.repeat(300);
  const hopeless = await secrets.add(['*', gone()], { prune: 'inaccessible' });
  const mixed = await secrets.add(['team-*', gone(), long, 'default', '../x'], { prune: 'inaccessible' });
  await secrets.lists(mixed, 'team-*', long, 'default', '../x');
  expect((await findingOn(tenure, mixed, 'ManagedNamespaceInvalid')).message).toContain('"team-*"');
  await reasonsOn(tenure, hopeless, 'ManagedNamespaceInvalid', 'ManagedNamespaceMissing');
  expect(secrets.editsOf(hopeless)).toEqual([]);
});

it.concurrent('a list is left alone in a Secret that is ignored', async () => {
  const secret = await secrets.add(['default', gone()], {
    prune: 'missing',
    annotations: { 'tenure.dev/ignore': 'true' },
  });
  expect((await findingOn(tenure, secret, 'ManagedNamespaceMissing')).severity).toBe('info');
  expect(secrets.editsOf(secret)).toEqual([]);
});

it.concurrent('a list has its owner named in the finding', async () => {
  const secret = await secrets.add(['default', gone()], { annotations: { 'meta.helm.sh/release-name': 'platform' } });
  expect((await findingOn(tenure, secret, 'ManagedNamespaceMissing')).message).toMatch(/Helm \(platform\).*revert/);
});

it.concurrent('an Argo CD namespace that does not exist is no finding', async () => {
  await secrets.sentinel();
  expect(await tenure.findings({ reason: 'WatchScopeUnavailable' })).toEqual([]);
});

it.concurrent('access is reported when it is lost, and clears when it is back', async () => {
  const [kept, lost] = [await openNamespace(), await openNamespace()];
  const secret = await reviewed.add([kept, lost, gone()], { prune: 'missing' });
  await reviewed.lists(secret, kept, lost);
  await sandbox.remove(accessTo(lost, controller));
  const { message } = await findingOn(tenure, secret, 'ManagedNamespaceForbidden');
  expect(message).toContain(lost);
  expect(message).not.toContain(kept);
  await sandbox.apply(accessTo(lost, controller, 'view'));
  await reasonsOn(tenure, secret, 'ManagedNamespaceSuspended');
  expect(reviewed.editsOf(secret)).toHaveLength(1);
});

it.concurrent("what stays Terminating or forbidden is removed only on request, and never the operator's", async () => {
  const labels = { 'argocd.argoproj.io/managed-by': 'reviewed' };
  const [open, closed, stuck] = [await openNamespace(), await newNamespace(sandbox), await newNamespace(sandbox, HOLD)];
  const operators = [await newNamespace(sandbox, { labels }), await newNamespace(sandbox, { labels, ...HOLD })];
  for (const name of [stuck, operators[1]]) await sandbox.remove(namespace(name));
  const cautious = await reviewed.add([open, closed, stuck], { prune: 'missing' });
  const startedAt = Date.now();
  const forbidden = await reviewed.add([open, closed], { prune: 'inaccessible' });
  const all = await reviewed.add([closed, open, stuck, ...operators], { prune: 'inaccessible' });

  await reviewed.lists(forbidden, open);
  expect(Date.parse(await reviewed.annotationOf(forbidden, 'tenure.dev/edited-at')) - startedAt).toBeGreaterThan(3000);
  await reviewed.lists(all, open, ...operators);
  expect((await findingOn(tenure, all, 'ManagedNamespaceForbidden')).message).toContain(
    `never removes ${operators[0]}`,
  );
  expect(await reviewed.listOf(all)).toBe([open, ...operators].join(','));
  expect(reviewed.editsOf(cautious)).toEqual([]);

  await sandbox.apply(accessTo(closed, controller));
  await reviewed.lists(forbidden, open, closed);
});

it.concurrent("access is that of the Secret's own token, if it has one", async () => {
  const { name, token } = await sandbox.serviceAccount();
  const [its, controllers] = [await openNamespace({ namespace: 'default', name }), await openNamespace()];
  const named = await reviewed.add([its, controllers], { config: { bearerToken: token } });
  const opaque = await reviewed.add([its, controllers], { config: { bearerToken: 'opaque' }, prune: 'inaccessible' });
  await eventually(async () =>
    expect((await findingOn(tenure, named, 'ManagedNamespaceForbidden')).message).toContain(`access: ${controllers}.`),
  );
  await uncheckedOn(tenure, opaque, /own credential/);
  await reasonsOn(tenure, opaque);
});

async function suspended() {
  const name = gone();
  const secret = await secrets.add(['default', name], { prune: 'missing' });
  await secrets.lists(secret, 'default');
  return { name, secret };
}

it.concurrent('a suspended namespace is restored only once Argo CD has as much access there as elsewhere', async () => {
  const [open, name] = [await openNamespace(), gone()];
  const secret = await reviewed.add([name, open], { prune: 'missing' });
  await reviewed.lists(secret, open);
  await sandbox.apply(namespace(name), accessTo(name, controller, 'view'));
  await secrets.sentinel();
  await secrets.sentinel();
  expect(await reviewed.listOf(secret)).toBe(open);
  await sandbox.apply(accessTo(name, controller));
  await reviewed.lists(secret, open, name);
  await reasonsOn(tenure, secret);
  expect(await reviewed.annotationOf(secret, SUSPENDED)).toBeUndefined();
});

it.concurrent('a suspended namespace is restored however many were removed after it', async () => {
  const names = Array.from({ length: 300 }, gone);
  const secret = await secrets.add(['default', ...names], { prune: 'missing' });
  await secrets.lists(secret, 'default');
  await sandbox.apply(namespace(names[0]), namespace(names[299]));
  await secrets.lists(secret, 'default', names[0], names[299]);
  const finding = await currentFinding(secret, 'ManagedNamespaceSuspended');
  expect(finding.namespaces).toEqual(names.slice(1, 299));
  await followRemedy(sandbox, 'ManagedNamespaceSuspended', finding);
  await reasonsOn(tenure, secret);
});

it.concurrent('a suspended namespace that has expired is named until that is dismissed', async () => {
  const { name, secret } = await suspended();
  const kept = gone();
  await secrets.setList(secret, 'default', kept);
  await secrets.lists(secret, 'default');
  const record = JSON.parse(await secrets.annotationOf(secret, SUSPENDED));
  record.namespaces[0].at = '2020-01-01T00:00:00Z';
  await sandbox.patch(secret, { metadata: { annotations: { [SUSPENDED]: JSON.stringify(record) } } });
  await eventually(async () => expect(await secrets.annotationOf(secret, SUSPENDED)).not.toContain(name));
  const finding = await currentFinding(secret, 'ManagedNamespaceSuspended');
  expect(finding.message).toContain(`7 days have passed: ${name}.`);
  await followRemedy(sandbox, 'ManagedNamespaceSuspended', finding, { only: /^(?!.*~1suspended)/ });
  await eventually(async () =>
    expect((await findingOn(tenure, secret, 'ManagedNamespaceSuspended')).namespaces).toEqual([kept]),
  );
});

it.concurrent('a suspended namespace is not added to a list that its owner has emptied', async () => {
  const { name, secret } = await suspended();
  await secrets.setList(secret);
  await sandbox.apply(namespace(name));
  await eventually(async () => expect(await secrets.annotationOf(secret, SUSPENDED)).toBeUndefined());
  expect(await secrets.listOf(secret)).toBe('');
});

it.concurrent('a suspended namespace is never one that was typed or copied into the record', async () => {
  const { name, secret } = await suspended();
  const record = JSON.parse(await secrets.annotationOf(secret, SUSPENDED));
  const withRecord = (text) => secrets.add(['default'], { prune: 'missing', annotations: { [SUSPENDED]: text } });
  const others = [await withRecord(JSON.stringify(record)), await withRecord(`kube-system,${name}`)];
  record.namespaces.push({ ...record.namespaces[0], name: 'kube-system' });
  await sandbox.patch(secret, { metadata: { annotations: { [SUSPENDED]: JSON.stringify(record) } } });
  await sandbox.apply(namespace(name));
  await secrets.lists(secret, 'default', name);
  for (const other of others) {
    expect((await findingOn(tenure, other, 'ManagedNamespaceSuspended')).message).toContain('not as Tenure wrote it');
    expect(secrets.editsOf(other)).toEqual([]);
  }
});

it.concurrent('a suspended namespace may come and go any number of times', async () => {
  const { name, secret } = await suspended();
  for (let build = 0; build < 4; build++) {
    await sandbox.apply(namespace(name));
    await secrets.lists(secret, 'default', name);
    await deleteNow(name);
    await secrets.lists(secret, 'default');
  }
  await reasonsOn(tenure, secret, 'ManagedNamespaceSuspended');
});

it.concurrent('a suspended namespace stays listed once a GitOps tool has written it back three times', async () => {
  const { name, secret } = await suspended();
  const revert = () =>
    sandbox.patch(secret, { stringData: { namespaces: `default,${name}` } }, { fieldManager: 'gitops' });
  for (let time = 0; time < 2; time++) {
    await revert();
    await secrets.lists(secret, 'default');
  }
  await revert();
  expect((await findingOn(tenure, secret, 'RepairContested')).message).toContain('"gitops"');
  expect(await secrets.listOf(secret)).toBe(`default,${name}`);
});

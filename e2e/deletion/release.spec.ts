import { claim, eventually, namespace, run, BUNDLE, tenant, uniqueName, useSandbox, volume } from '../support';
import { commandsIn, followRemedy, paste } from '../support/remedies';
import { causesOf, CLEANUP, configMap, label, object, onlyIn, pod, report, serviceWebhook } from '../support/stuck';
import { onTerminal } from '../support/terminal';

// With no controllers, a deleting object stays just as a test left it.
const sandbox = useSandbox({ nats: false, controllers: false });
const release = (target: string, finalizer: string, ...rest: string[]) =>
  sandbox.cli(['release', target, '--finalizer', finalizer, ...rest]);
const finalizersOf = async (object) => (await sandbox.read(object))?.metadata.finalizers;
const writesTo = (name: string) =>
  sandbox.writes({ name }).map(({ uri }) => (uri.includes('dryRun=All') ? 'dry run' : 'write'));

async function deleting(manifest) {
  const [made] = await sandbox.apply(manifest);
  await sandbox.remove(made);
  return made;
}

it.concurrent('removes one finalizer after a dry run, by short name, and leaves the others', async () => {
  const held = await deleting(configMap('default', 'two', 'example.com/other', CLEANUP));
  const { code, stdout } = await release('cm/two', CLEANUP, '--yes');
  expect(code).toBe(0);
  expect(stdout).toMatch(/"sandbox" added[^]*may be left behind[^]*stay: example\.com\/other[^]*Removed/);
  expect(await finalizersOf(held)).toEqual(['example.com/other']);
  expect(writesTo('two')).toEqual(['dry run', 'write']);
});

it.concurrent('prints no Secret value, and changes nothing without a terminal or --yes', async () => {
  const annotations = { 'kubectl.kubernetes.io/last-applied-configuration': '{"stringData":{"key":"hunter2"}}' };
  const metadata = { namespace: 'default', name: 'token', finalizers: [CLEANUP], annotations };
  const held = await deleting(object('v1', 'Secret', metadata, { stringData: { key: 'hunter2' } }));
  const refused = await release('Secret/token', CLEANUP);
  expect(refused).toMatchObject({ code: 2, stderr: expect.stringContaining('pass --yes') });
  expect(await finalizersOf(held)).toEqual([CLEANUP]);
  const done = await release('secrets/token', CLEANUP, '--yes');
  expect(done.stdout).toContain('which is now gone');
  expect(JSON.stringify([refused, done])).not.toMatch(/hunter2|aHVudGVyMg/);
});

it.concurrent("removes one from a Namespace's metadata, and never from its spec", async () => {
  const held = await deleting({
    ...namespace('own', { finalizers: [CLEANUP] }),
    spec: { finalizers: ['example.com/spec'] },
  });
  for (const finalizer of ['kubernetes', 'example.com/spec'])
    expect(await release('ns/own', finalizer, '--yes')).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('spec.finalizers'),
    });
  expect((await release('ns/own', CLEANUP, '--yes')).code).toBe(0);
  expect(await finalizersOf(held)).toBeUndefined();
  expect((await sandbox.read(held)).spec.finalizers).toEqual(['example.com/spec', 'kubernetes']);
  expect(sandbox.requests({ service: true, subresource: 'finalize' })).toEqual([]);
});

it.concurrent('refuses volume protection while a Pod uses the claim, or might', async () => {
  const [user] = await sandbox.apply(pod('default', 'database', { claimName: 'data' }));
  const held = await deleting(claim('default', 'data'));
  await deleting(volume('disk', { claim: { namespace: 'default', name: 'data' } }));
  const inUse = { code: 2, stderr: expect.stringContaining('Pod database still uses claim default/data') };
  expect(await release('pvc/data', 'kubernetes.io/pvc-protection', '--yes')).toMatchObject(inUse);
  expect(await release('pv/disk', 'kubernetes.io/pv-protection', '--yes')).toMatchObject(inUse);

  await sandbox.remove(user, { gracePeriodSeconds: 0 });
  const { kubeconfig } = await sandbox.serviceAccount([
    { resources: ['persistentvolumeclaims'], verbs: ['get', 'patch'] },
  ]);
  const blind = await release('pvc/data', 'kubernetes.io/pvc-protection', '--yes', '--kubeconfig', kubeconfig);
  expect(blind.stderr).toContain('a Pod may still use claim');
  expect([...writesTo('data'), ...writesTo('disk')]).toEqual([]);
  expect((await release('pvc/data', 'kubernetes.io/pvc-protection', '--yes')).code).toBe(0);
  expect(await sandbox.read(held)).toBeUndefined();
});

it.concurrent('refuses a live object and bad input, each in one line', async () => {
  await sandbox.apply(configMap('default', 'live', CLEANUP));
  await deleting(configMap('default', 'other', 'example.com/other'));
  for (const [target, words] of [
    ['cm/live', 'it is not being deleted'],
    ['cm/other', 'it has example.com/other'],
    ['cm/nothing', 'there is no ConfigMap default/nothing'],
    ['configmpas/live', 'did you mean "configmap'],
    ['live', 'TYPE/NAME'],
  ]) {
    const { code, stderr } = await release(target, CLEANUP, '--yes');
    expect([code, stderr.trim().split('\n')]).toEqual([2, [expect.stringContaining(words)]]);
  }
  expect([...writesTo('live'), ...writesTo('other')]).toEqual([]);
});

it.concurrent('stops at a dry run that a webhook refuses', async () => {
  const held = configMap('default', 'guarded', CLEANUP);
  await deleting({ ...held, metadata: { ...held.metadata, labels: { guarded: 'yes' } } });
  const objectSelector = { matchLabels: { guarded: 'yes' } };
  const { name } = await sandbox.startWebhook({
    resources: ['configmaps'],
    objectSelector,
    review: () => 'not \x1b[2Jnow',
  });
  const { code, stderr } = await release('cm/guarded', CLEANUP, '--yes');
  expect([code, stderr]).toEqual([2, expect.stringContaining('not \\x1b[2Jnow. Do what the webhook asks')]);
  expect(writesTo('guarded')).toEqual(['dry run']);
  const [next] = commandsIn(stderr.trim());
  expect(await paste(sandbox, next)).toMatchObject({ code: 0, stdout: expect.stringContaining(`review.${name}.test`) });
});

it.concurrent('names the Service of a webhook that does not answer', async () => {
  await sandbox.apply(namespace('outage'));
  await deleting(configMap('outage', 'held', CLEANUP));
  await sandbox.apply(serviceWebhook('outage', 'UPDATE', { namespace: 'default', name: 'hook' }));
  const touch = () => sandbox.patch(configMap('outage', 'held'), {}, { dryRun: true });
  await eventually(() => expect(touch()).rejects.toThrow('failed calling webhook'));
  expect(await release('cm/held', CLEANUP, '-n', 'outage', '--yes')).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/Bring back Service default\/hook.*kubectl describe \S+\/guard-outage\n$/),
  });
});

it.concurrent('names a mutating webhook that turns the removal into a change that is not allowed', async () => {
  await sandbox.apply(namespace('injected'));
  await deleting({ ...configMap('injected', 'frozen', CLEANUP), immutable: true });
  await sandbox.startWebhook({
    resources: ['configmaps'],
    operations: ['UPDATE'],
    namespaceSelector: onlyIn('injected'),
    webhookName: 'inject.example.com',
    mutation: [{ op: 'add', path: '/data', value: { injected: 'yes' } }],
    review: () => undefined,
  });
  expect(await release('cm/frozen', CLEANUP, '-n', 'injected', '--yes')).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/immutable.*Mutating webhook inject\.example\.com may have changed/),
  });
});

it.concurrent('says before it asks that a Tenant still has namespaces', async () => {
  const [owner] = await sandbox.apply(tenant('team', { finalizers: [CLEANUP] }));
  await sandbox.apply(namespace('team-web', { tenant: owner }));
  await sandbox.remove(owner);
  const asking = onTerminal(['release', 'tenants/team', '--finalizer', CLEANUP], { KUBECONFIG: sandbox.kubeconfig });
  expect((await asking.answer('n')).output).toMatch(
    /still has namespaces: team-web\. .*garbage collector deletes[^]*\[y\/N\]/,
  );

  const { kubeconfig } = await sandbox.serviceAccount([
    { apiGroups: ['*'], resources: ['tenants'], verbs: ['get', 'patch'] },
  ]);
  expect((await release('tenants/team', CLEANUP, '--kubeconfig', kubeconfig)).stdout).toContain(
    'may still have namespaces',
  );
  await deleting(tenant('empty', { finalizers: [CLEANUP] }));
  expect(await release('tenants/empty', CLEANUP, '--yes')).toMatchObject({
    code: 0,
    stdout: expect.not.stringContaining('Warning'),
  });
});

it.concurrent('is not offered by explain for a claim that a Pod uses', async () => {
  await sandbox.apply(namespace('lost'));
  await deleting(pod('lost', 'database', { claimName: 'data' }));
  await deleting(claim('lost', 'data'));
  const { findings, stdout } = await eventually(async () => {
    const answer = await report(sandbox, ['explain', 'lost']);
    return answer.findings.length > 0 && answer;
  });
  expect(findings.map(label)).toEqual(['DeletionRisk Pod database']);
  expect(findings[0].message).toMatch(/Node lost, which is gone.*Claim data/);
  expect(stdout).not.toContain('tenure release');

  // The suggested command must not delete a new Pod of the same name on another Node.
  await followRemedy(sandbox, 'DeletionRisk', findings[0]);
  const [successor] = await sandbox.apply(pod('lost', 'database', { node: 'healthy' }));
  await followRemedy(sandbox, 'DeletionRisk', findings[0]);
  expect((await sandbox.read(successor)).metadata.deletionTimestamp).toBeUndefined();
});

it.concurrent(
  'quotes an unknown error of the namespace controller, and blames that only once its Lease has lapsed',
  async () => {
    const failing = await deleting(namespace('failing'));
    const says = (type: string, message: string) =>
      sandbox.setStatus(failing, { conditions: [{ type, status: 'True', message }] });
    const look = () => report(sandbox, ['doctor', '-n', 'failing']);
    await says(
      'NamespaceDeletionContentFailure',
      'Failed to delete all resource types, 1 remaining: etcdserver: no space',
    );
    const [failed] = causesOf(await look(), 'failing');
    expect(failed.message).toContain('etcdserver: no space');
    await followRemedy(sandbox, 'ContentDeletionFailed', failed);

    await says('NamespaceContentRemaining', 'Some resources are remaining: configmaps. has 1 resource instances');
    expect(await look()).toMatchObject({ code: 0, findings: [{ severity: 'info', causes: [] }] });
    const lease = { namespace: 'kube-system', name: 'kube-controller-manager' };
    await sandbox.apply(
      object('coordination.k8s.io/v1', 'Lease', lease, { spec: { renewTime: '2020-01-01T00:00:00.000000Z' } }),
    );
    expect(await look()).toMatchObject({ code: 1, findings: [{ causes: [{ reason: 'NamespaceControllerStalled' }] }] });
  },
);

it.concurrent.each([
  ['is declined', 'n', 1, () => Promise.resolve()],
  ['has changed', 'y', 2, (held) => sandbox.patch(held, { metadata: { labels: { changed: 'yes' } } })],
  [
    'was made anew',
    'y',
    2,
    (held) => sandbox.patch(held, { metadata: { finalizers: null } }).then(() => deleting(held)),
  ],
])('leaves an object alone that %s while it asks', async (_, answer, code, meanwhile) => {
  const held = configMap('default', uniqueName(), CLEANUP);
  await deleting(held);
  const asking = onTerminal(['release', `cm/${held.metadata.name}`, '--finalizer', CLEANUP], {
    KUBECONFIG: sandbox.kubeconfig,
  });
  expect(await asking.answer(answer, () => meanwhile(held))).toMatchObject({
    code,
    output: expect.stringMatching(/nothing was changed/i),
  });
  expect(await finalizersOf(held)).toEqual([CLEANUP]);
});

it.concurrent('works as explain suggests it, for a name that a shell would misread', async () => {
  await sandbox.apply(namespace('odd'));
  const metadata = { namespace: 'odd', name: `it's $HOME; "x"`, finalizers: [CLEANUP] };
  const held = await deleting(object('rbac.authorization.k8s.io/v1', 'Role', metadata));
  const { findings } = await report(sandbox, ['explain', 'odd']);
  expect(findings.map(label)).toEqual([`DeletionRisk Role ${metadata.name}`]);
  const script = `tenure() { "$0" "$BUNDLE" "$@"; }; ${/tenure release .*/.exec(findings[0].remedy)[0]} --yes`;
  expect(
    (await run('bash', ['-c', script, process.execPath], { env: { BUNDLE, KUBECONFIG: sandbox.kubeconfig } })).code,
  ).toBe(0);
  expect(await sandbox.read(held)).toBeUndefined();
});

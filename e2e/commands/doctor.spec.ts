import { readdirSync, readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import {
  accessTo,
  BUNDLE,
  cli,
  clusterSecret,
  eventually,
  freePort,
  namespace,
  removeTenantsAndVolumes,
  run,
  tenant,
  TENANT_LABEL,
  tenantStatus,
  temporalNamespace,
  testCrds,
  uniqueName,
  useSandbox,
  volume,
} from '../support';
import { binding, createNamespaces, label, report } from '../support/stuck';
import { onTerminal } from '../support/terminal';

const sandbox = useSandbox({ nats: false, crds: false, controllers: false });
const labelOf = async (object) => (await sandbox.read(object)).metadata.labels?.[TENANT_LABEL];

let reportWithoutCrds;
beforeAll(async () => {
  reportWithoutCrds = await report(sandbox, ['doctor']);
  await sandbox.cluster.installCrds(...testCrds());
});

/** `doctor` reports on the whole cluster and `--fix` repairs all of it, so a test first removes what others staged. */
async function removeFindings() {
  await removeTenantsAndVolumes(sandbox);
  for (const secret of ['local', 'huge'].map((name) => clusterSecret('argocd', name)))
    if (await sandbox.read(secret)) await sandbox.remove(secret);
}

async function requestsOf(args: string[]) {
  const before = sandbox.requests({ service: 'doctor' }).length;
  expect(await sandbox.cli(args)).toMatchObject({ code: 0, stdout: 'No findings.\n' });
  return sandbox.requests({ service: 'doctor' }).slice(before);
}

/** A Tenant, its namespace, and a volume there that lacks the label. */
async function unlabelledVolume() {
  const name = uniqueName();
  const [owner] = await sandbox.apply(tenant(name));
  await sandbox.apply(namespace(name, { tenant: owner }));
  await sandbox.setStatus(owner, tenantStatus([name]));
  return (await sandbox.apply(volume(name, { claim: { namespace: name, name } })))[0];
}

describe('a clean cluster', () => {
  beforeEach(removeFindings);

  it('has no findings and nothing unchecked, without the CRDs or Argo CD', () => {
    expect(reportWithoutCrds).toMatchObject({ code: 0, findings: [], unchecked: [] });
  });

  it('is listed once for each kind, however many namespaces it has', async () => {
    const labels = { 'addonmanager.kubernetes.io/mode': 'Reconcile' };
    const addOn = binding('add-on', 'view', [{ kind: 'ServiceAccount', namespace: 'never-installed', name: 'agent' }]);
    await sandbox.apply({ ...addOn, metadata: { ...addOn.metadata, labels } });
    const few = await requestsOf(['doctor']);
    await createNamespaces(sandbox, ...Array.from({ length: 100 }, (_, at) => `healthy-${at}`));
    const many = await requestsOf(['doctor']);
    expect(many).toHaveLength(few.length);
    // If another test has made the namespace `argocd`, its cluster Secrets are a list of their own.
    // So are the search for an installation of the chart, and the ledger's ConfigMaps.
    const listed = many
      .filter(({ namespace, uri }) => namespace !== 'argocd' && !/watcher|-ledger-/.test(uri))
      .flatMap(({ resource }) => resource ?? []);
    expect(listed).toEqual(expect.arrayContaining(['namespaces', 'secrets', 'rolebindings', 'temporalschedules']));
    expect(listed).toEqual([...new Set(listed)]);
  });

  it('is as clean through a server that has no aggregated discovery', async () => {
    const proxy = await sandbox.startProxy(({ path, headers }) => {
      if (/^\/apis?$/.test(path)) headers.accept = 'application/json';
    });
    expect(await report(sandbox, ['doctor', '--kubeconfig', proxy.kubeconfig])).toMatchObject({
      code: 0,
      unchecked: [],
    });
    expect(proxy.requests.map(({ path }) => path)).toEqual(
      expect.arrayContaining(['/apis/apps/v1', '/apis/apps/v1/deployments']),
    );
  });

  it('is not called clean when a read fails, and a slow scan says so on stderr', async () => {
    const proxy = await sandbox.startProxy(async ({ path }) => {
      if (!path.endsWith('/persistentvolumes')) return;
      await new Promise((resolve) => setTimeout(resolve, 2500));
      return { status: 500, message: 'etcd is down' };
    });
    expect(await report(sandbox, ['doctor', '--kubeconfig', proxy.kubeconfig])).toMatchObject({
      code: 3,
      unchecked: [{ what: 'persistentvolumes', why: expect.stringContaining('etcd is down') }],
      stderr: expect.stringMatching(/^Still inspecting/),
    });
  });
});

describe('a command that cannot run', () => {
  const through = async (intercept) => ['doctor', '--kubeconfig', (await sandbox.startProxy(intercept)).kubeconfig];
  const withKubeconfig = async (...identity) => [
    'doctor',
    '--kubeconfig',
    await sandbox.cluster.kubeconfigFor(...identity),
  ];

  it.concurrent.each([
    ['a misspelt namespace', () => ['doctor', '-n', 'defualt'], /no namespace "defualt"; did you mean "default"/],
    ['one to explain', () => ['explain', 'kube-sytem'], /did you mean "kube-system"/],
    ['no namespace name', () => ['explain', '..'], /is not a namespace name/],
    ['no object name', () => ['explain', 'nodes/..'], /is not a valid object name/],
    ['an expired credential', () => withKubeconfig({ token: 'expired' }), /rejected the credential/],
    [
      'a closed port',
      async () => withKubeconfig(undefined, `https://127.0.0.1:${await freePort()}`),
      /connection refused/,
    ],
    ['a silent server', () => through(() => 'hang'), /no answer from the API server .* within 7 s/],
  ])('says so in one line: %s', async (_, args, words) => {
    const { code, stdout, stderr } = await sandbox.cli(await args());
    expect({ code, stdout }).toEqual({ code: 2, stdout: '' });
    expect(stderr.replace(/^Still inspecting.*\n/gm, '')).toMatch(new RegExp(`^tenure: .*${words.source}.*\n$`));
  });
});

describe('--fix', () => {
  beforeEach(removeFindings);

  it('shows the changes of all four services, makes them only with --yes, and reports what cleared', async () => {
    const disk = await unlabelledVolume();
    const ignored = await unlabelledVolume();
    await sandbox.patch(ignored, { metadata: { annotations: { 'tenure.dev/ignore': 'true' } } });
    const [, , , orders] = await sandbox.apply(
      { ...tenant('stale'), status: tenantStatus(['vanished']) },
      namespace('argocd'),
      clusterSecret('argocd', 'local', {
        namespaces: ['default', 'vanished'],
        annotations: { 'tenure.dev/prune': 'missing' },
        config: { note: 'do-not-print' },
      }),
      temporalNamespace('default', 'orders', { cluster: 'removed' }),
    );
    await sandbox.remove(orders);
    const controller = await sandbox.serviceAccount([], { namespace: 'argocd', name: 'argocd-application-controller' });
    await sandbox.apply(accessTo('default', controller));
    // The operator has a head start of five seconds.
    const { deletionTimestamp } = (await sandbox.read(orders)).metadata;
    await eventually(() => Date.now() > Date.parse(deletionTimestamp) + 6000);

    const before = sandbox.writes().length;
    const refused = await sandbox.cli(['doctor', '--fix']);
    expect(refused.code).toBe(2);
    expect(refused.stderr).toContain(`patch PersistentVolume ${disk.metadata.name} {"metadata":{"labels":`);
    expect(refused.stderr).toMatch(/pass --yes\n$/);
    expect(sandbox.writes().slice(before)).toEqual([]);
    expect((await report(sandbox, ['doctor', '-n', 'vanished'])).findings.map(label)).toEqual([
      'ManagedNamespaceMissing Secret local',
      'TenantStatusStale Tenant stale',
    ]);

    const fixed = await report(sandbox, ['doctor', '--fix', '--yes']);
    expect(fixed.cleared.map(label).sort()).toEqual([
      'DeletionPending TemporalNamespace orders',
      'ManagedNamespaceMissing Secret local',
      'TenantStatusStale Tenant stale',
      `VolumeUnlabelled PersistentVolume ${disk.metadata.name}`,
    ]);
    expect(fixed).toMatchObject({ code: 0, notApplied: [], findings: [{ severity: 'info' }, { severity: 'info' }] });
    expect(sandbox.writes().slice(before)).toHaveLength(4);
    expect(fixed.stderr.match(/"outcome":"intended"/g)).toHaveLength(4);
    expect(fixed.stdout + fixed.stderr).not.toContain('do-not-print');
    expect([await labelOf(disk), await labelOf(ignored), await sandbox.read(orders)]).toEqual([
      disk.metadata.name,
      undefined,
      undefined,
    ]);
    expect((await sandbox.cli(['doctor', '--fail-on', 'info'])).code).toBe(1);
  });

  it('asks on a terminal, and makes only what was shown and is still due', async () => {
    const [shown, moved] = [await unlabelledVolume(), await unlabelledVolume()];
    const env = { KUBECONFIG: sandbox.kubeconfig };
    const declined = await onTerminal(['doctor', '--fix'], env).answer('\nn');
    expect(declined).toMatchObject({ code: 1, output: expect.stringContaining('Nothing was changed.') });
    expect(declined.output).toContain('\x1b[31merror');

    let unseen;
    const agreed = await onTerminal(['doctor', '--fix'], { ...env, NO_COLOR: '1' }).answer('y\ny', async () => {
      unseen = await unlabelledVolume();
      await sandbox.patch(namespace(moved.metadata.name), {
        metadata: { ownerReferences: null, labels: { [TENANT_LABEL]: null } },
      });
    });
    expect(agreed.output).toContain('Made 1 change. 1 more');
    expect(agreed.output).not.toContain('\x1b[31m');
    expect([await labelOf(shown), await labelOf(moved), await labelOf(unseen)]).toEqual([
      shown.metadata.name,
      undefined,
      undefined,
    ]);
  });

  it('keeps to the namespace that it was given, and does not call a refused repair cleared', async () => {
    const { name } = (await unlabelledVolume()).metadata;
    const { kubeconfig } = await sandbox.serviceAccount([{ resources: ['*'], verbs: ['get', 'list'] }]);
    const before = sandbox.writes().length;
    const fixed = await report(sandbox, ['doctor', '-n', name, '--fix', '--yes', '--kubeconfig', kubeconfig]);
    expect(fixed).toMatchObject({ code: 1, applied: [], cleared: [] });
    expect(fixed.findings.map(({ reason }) => reason)).toEqual(['RepairFailed', 'VolumeUnlabelled']);
    expect(sandbox.writes().slice(before)).toMatchObject([{ name, code: 403 }]);
  });
});

describe('the command line', () => {
  it('reports a malformed object, and ends quietly on a closed pipe', async () => {
    await sandbox.apply(
      namespace('argocd'),
      clusterSecret('argocd', 'huge', { namespaces: Array.from({ length: 5001 }, (_, at) => `n${at}`) }),
    );
    expect((await report(sandbox, ['doctor'])).findings.map(label)).toContain('ObjectMalformed Secret huge');
    const piped = await run('sh', ['-c', '"$0" "$1" doctor | true', process.execPath, BUNDLE], {
      env: { KUBECONFIG: sandbox.kubeconfig },
    });
    expect(piped.stderr).not.toMatch(/EPIPE|tenure:/);
  });

  it.each([
    ['tenure ex', ['explain']],
    ['tenure doctor --f', ['--fix', '--fail-on']],
    ['tenure doctor --fail-on = w', ['warning']],
    ['tenure doctor --context s', ['sandbox']],
    ['tenure explain -o json kube-s', ['kube-system']],
    ['tenure leaks -o c', ['csv']],
    ['tenure run watcher pv', ['pv-label']],
  ])('completes in bash: %s', async (line, expected) => {
    const script = `tenure() { "$0" "$BUNDLE" "$@"; }; source <(tenure completion bash)
      COMP_WORDS=(${line}); COMP_CWORD=$((\${#COMP_WORDS[@]} - 1)); _tenure; printf '%s\\n' "\${COMPREPLY[@]}"`;
    const { stdout } = await run('bash', ['-c', script, process.execPath], {
      env: { BUNDLE, KUBECONFIG: sandbox.kubeconfig },
    });
    expect(stdout.trim().split('\n')).toEqual(expected);
  });

  it('loads no service code for help, its version or completion', async () => {
    const loadsServices = async (...args: string[]) => {
      const dir = sandbox.cluster.scratch.path(uniqueName('coverage'));
      await cli(args, { env: { NODE_V8_COVERAGE: dir, KUBECONFIG: sandbox.kubeconfig } });
      const scripts = readdirSync(dir).flatMap((file) => JSON.parse(readFileSync(`${dir}/${file}`, 'utf8')).result);
      const files = scripts.filter(({ url }) => url.startsWith('file:')).map(({ url }) => fileURLToPath(url));
      return files.some((file) => /NestFactory|DanglingReference/.test(readFileSync(file, 'utf8')));
    };
    expect(await loadsServices('explain', 'default')).toBe(true);
    for (const args of [
      ['--help'],
      ['--version'],
      ['doctor', '--help'],
      ['completion', 'zsh'],
      ['__complete', '--', 'explain', ''],
    ])
      expect([args, await loadsServices(...args)]).toEqual([args, false]);
  });
});

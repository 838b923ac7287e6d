import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, existsSync, readFileSync } from 'node:fs';
import { basename, dirname } from 'node:path';
import { pause } from '@tenure/async';
import { resource } from '@tenure/kube';
import { BUNDLE, eventually, freePort, uniqueName, useSandbox } from '../support';
import { selfSigned } from '../support/certificate';
import { onTerminal } from '../support/terminal';
import { startTunnels } from '../support/tunnels';

const sandbox = useSandbox({ controllers: false, crds: false, nats: false });
const NAMESPACES = resource('v1', 'Namespace', 'namespaces', 'cluster');
const V1 = 'client.authentication.k8s.io/v1';
/** No resolver knows this name, so only a proxy can reach it. */
const BEHIND_PROXY = { server: 'https://api.cluster.invalid:6443', 'tls-server-name': 'kubernetes' };

const write = (content: string | object) => sandbox.cluster.scratch.write(uniqueName('file'), content);
const linesOf = (path: string) => (existsSync(path) ? readFileSync(path, 'utf8').trim().split('\n') : []);

function kubeconfigOf({ cluster = {}, user = { token: sandbox.cluster.token }, others = {} }) {
  const { url: server, tls } = sandbox.cluster;
  const { clusters = [], users = [], contexts = [] } = others;
  return write({
    apiVersion: 'v1',
    kind: 'Config',
    clusters: [...clusters, { name: 'a', cluster: { server, 'certificate-authority-data': btoa(tls.ca), ...cluster } }],
    users: [...users, { name: 'a', user }],
    contexts: [...contexts, { name: 'a', context: { cluster: 'a', user: 'a' } }],
    'current-context': 'a',
  });
}

/** A shell script beside the kubeconfig. It notes what it was told, runs `script`, and prints a credential. */
function plugin(script = '', { status = {}, ...exec } = {}) {
  const answer = { apiVersion: V1, kind: 'ExecCredential', status: { token: sandbox.cluster.token, ...status } };
  const path = write(
    `#!/bin/sh\necho "$KUBERNETES_EXEC_INFO" >>"$0.runs"\n${script}\necho '${JSON.stringify(answer)}'`,
  );
  chmodSync(path, 0o755);
  return {
    path,
    user: { exec: { apiVersion: V1, command: `./${basename(path)}`, interactiveMode: 'IfAvailable', ...exec } },
    runs: () => linesOf(`${path}.runs`).flatMap((line) => (line ? JSON.parse(line) : [])),
  };
}

interface Form {
  cluster?: object;
  user?: object;
  others?: object;
  env?: NodeJS.ProcessEnv;
  args?: string[];
  runs?: () => unknown[];
}

type Proxies = { http: string; socks: string; dead: string };
type Outcome = { works: boolean; says?: string[]; via?: string };
const works = { works: true };
const fails = (...says: string[]) => ({ works: false, says });
const via = (route: string) => ({ works: true, via: route });
const admin = (more: object) => ({ user: { token: sandbox.cluster.token, ...more } });

const FORMS: [string, Outcome, (proxies: Proxies) => Form][] = [
  [
    'a plugin that prompts, and waits longer than a request may take',
    { works: true, says: ['enter code ABCD'] },
    () => plugin('echo enter code ABCD >&2; sleep 7.5'),
  ],
  [
    'a plugin that is given arguments, variables and the cluster',
    works,
    () => ({
      ...plugin('[ "$1 $REGION" = "get north" ] || exit 1', {
        args: ['get'],
        env: [{ name: 'REGION', value: 'north' }],
        provideClusterInfo: true,
      }),
      cluster: {
        'tls-server-name': 'kubernetes',
        extensions: [{ name: 'client.authentication.k8s.io/exec', extension: { audience: 'prod' } }],
      },
    }),
  ],
  ['a plugin that needs a terminal', fails('not a terminal'), () => plugin('', { interactiveMode: 'Always' })],
  [
    'a plugin that is not installed',
    fails('Ask the platform team'),
    () => plugin('', { command: 'no-such-plugin', installHint: 'Ask the platform team\nfor it.' }),
  ],
  ['a plugin that fails', fails('session expired'), () => plugin('printf "note\\nsession expired\\n" >&2; exit 3')],
  ['a plugin that prints no JSON', fails(), () => plugin('echo hunter2; exit')],
  ['a plugin that gives no token', fails('token'), () => plugin('', { status: { token: '' } })],
  ['a plugin of another version', fails('v1beta1'), () => plugin('', { apiVersion: `${V1}beta1` })],
  [
    'a token beside a plugin',
    works,
    () => {
      const { user, runs } = plugin('exit 1');
      return { ...admin(user), runs };
    },
  ],
  ['a tokenFile beside a token', works, () => ({ user: { token: 'old', tokenFile: write(sandbox.cluster.token) } })],
  [
    'HTTPS_PROXY with a password',
    via('http me:p@ss@api.cluster.invalid:6443'),
    ({ http }) => ({ cluster: BEHIND_PROXY, env: { HTTPS_PROXY: `http://me:p%40ss@${http}` } }),
  ],
  [
    'https_proxy with no scheme, and a NO_PROXY for others',
    via('http api.cluster.invalid:6443'),
    ({ http }) => ({ cluster: BEHIND_PROXY, env: { https_proxy: http, NO_PROXY: 'luster.invalid,10.0.0.0/8' } }),
  ],
  ['HTTPS_PROXY and a server on loopback', works, ({ dead }) => ({ env: { HTTPS_PROXY: dead } })],
  [
    'a proxy that refuses the password',
    fails(),
    ({ http }) => ({ cluster: BEHIND_PROXY, env: { HTTPS_PROXY: `http://hunter2:wrong@${http}` } }),
  ],
  [
    'proxy-url, which overrides the variables',
    via('http api.cluster.invalid:6443'),
    ({ http, dead }) => ({
      cluster: { ...BEHIND_PROXY, 'proxy-url': `http://${http}` },
      env: { HTTPS_PROXY: dead, NO_PROXY: '*' },
    }),
  ],
  [
    'a SOCKS proxy that resolves the name',
    via('socks api.cluster.invalid:6443'),
    ({ socks }) => ({ cluster: { ...BEHIND_PROXY, 'proxy-url': `socks5://${socks}` } }),
  ],
  [
    'a SOCKS proxy and an IP address',
    via('socks 127.0.0.1:1'),
    ({ socks }) => ({ cluster: { server: 'https://127.0.0.1:1', 'proxy-url': `socks5://${socks}` } }),
  ],
  [
    'a certificate for another name, behind a proxy',
    { ...fails('certificate'), via: 'socks api.cluster.invalid:6443' },
    ({ socks }) => ({ cluster: { server: BEHIND_PROXY.server, 'proxy-url': `socks5://${socks}` } }),
  ],
  [
    'a certificate of another authority',
    fails('certificate'),
    () => ({ cluster: { 'certificate-authority-data': btoa(selfSigned('other').cert) } }),
  ],
  [
    'unrelated entries that are empty',
    works,
    () => ({
      others: {
        clusters: [{ name: 'b', cluster: { server: '' } }, { name: 'c' }],
        users: [{ name: 'b', user: null }],
        contexts: [{ name: 'b', context: { cluster: '', user: '' } }],
      },
    }),
  ],
  ['as-groups without as', fails('user'), () => admin({ 'as-groups': ['system:masters'] })],
];

const reaches = (form: Form) => {
  const env = { KUBECONFIG: kubeconfigOf(form), ...form.env };
  const args = form.args ?? [];
  return {
    kubectl: () => sandbox.kubectl([...args, 'get', '--raw', '/api/v1/namespaces/default'], { env }),
    tenure: () => sandbox.cli(['explain', 'default', ...args], { env }),
  };
};

describe('Tenure does as kubectl does with', () => {
  it.concurrent.each(FORMS)('%s', async (_, outcome, describeForm) => {
    const tunnels = await startTunnels(Number(new URL(sandbox.cluster.url).port));
    sandbox.defer(tunnels.stop);
    const form = describeForm({ ...tunnels, dead: `127.0.0.1:${await freePort()}` });
    const { kubectl, tenure } = reaches(form);
    const routes = () => [...new Set(tunnels.asked.splice(0))];

    const theirs = { ...(await kubectl()), routes: routes() };
    const theirRuns = form.runs?.() ?? [];
    const ours = { ...(await tenure()), routes: routes() };

    const expected = { routes: outcome.via ? [outcome.via] : [] };
    expect(theirs).toMatchObject({ ...expected, code: outcome.works ? 0 : 1 });
    expect(ours).toMatchObject({ ...expected, code: outcome.works ? 0 : 2 });
    for (const words of outcome.says ?? []) for (const { stderr } of [theirs, ours]) expect(stderr).toContain(words);
    expect(ours.stdout + ours.stderr).not.toMatch(new RegExp(`hunter2|${sandbox.cluster.token}`));
    // A plugin runs at most once, and is told what kubectl tells it.
    expect(form.runs?.().slice(theirRuns.length) ?? []).toEqual(theirRuns.slice(0, 1));
  });

  const extra = { 'example.com/scopes': ['read', 'write'] };
  it.concurrent.each([
    [
      'the kubeconfig',
      (as) => admin({ as, 'as-uid': '42', 'as-groups': ['a', 'system:masters'], 'as-user-extra': extra }),
    ],
    [
      'the flags',
      (as) => ({
        ...admin({ as: 'other', 'as-groups': ['other'] }),
        args: ['--as', as, '--as-group', 'a', '--as-group', 'system:masters'],
      }),
    ],
  ])('impersonation in %s', async (_, describeForm) => {
    const name = uniqueName('zoë-李');
    const { kubectl, tenure } = reaches(describeForm(name));
    expect([await kubectl(), await tenure()]).toMatchObject([{ code: 0 }, { code: 0 }]);
    const seenFrom = (agent: string) =>
      sandbox.cluster
        .auditLog()
        .find((event) => event.userAgent?.startsWith(agent) && event.impersonatedUser?.username === name);
    await eventually(() => expect(seenFrom('tenure').impersonatedUser).toEqual(seenFrom('kubectl').impersonatedUser));
    expect(seenFrom('tenure').impersonatedUser.groups).toEqual(expect.arrayContaining(['a', 'system:masters']));
  });
});

// The kubectl of these tests is older than this policy, so it cannot be compared.
describe("kuberc's policy on plugins", () => {
  const kuberc = (credentialPluginPolicy: string, command?: string) =>
    write({
      apiVersion: 'kubectl.config.k8s.io/v1beta1',
      kind: 'Preference',
      credentialPluginPolicy,
      credentialPluginAllowlist: command && [{ command }],
    });
  const explain = (user: object, KUBERC: string, env = {}) => reaches({ user, env: { KUBERC, ...env } }).tenure();

  it.concurrent('lets a plugin run only once it is listed', async () => {
    const { user, runs, path } = plugin();
    for (const policy of [kuberc('DenyAll'), kuberc('Allowlist', 'other')])
      expect(await explain(user, policy)).toMatchObject({
        code: 2,
        stderr: expect.stringContaining(`allowed by ${policy}`),
      });
    expect(runs()).toEqual([]);
    expect(await explain(user, kuberc('Allowlist', path))).toMatchObject({ code: 0 });
  });

  it.concurrent('runs the listed program, whatever PATH the kubeconfig gives it', async () => {
    const { path, runs } = plugin();
    const command = basename(path);
    const { user } = plugin('', { command, env: [{ name: 'PATH', value: '/nowhere' }] });
    expect(await explain(user, kuberc('Allowlist', command), { PATH: dirname(path) })).toMatchObject({ code: 0 });
    expect(runs()).toHaveLength(1);
  });

  it.concurrent.each([
    ['gcp', (path) => ({ 'cmd-path': path })],
    ['exec', (path) => ({ exec: { command: path } })],
  ])('covers the command of the legacy auth-provider %s', async (name, configOf) => {
    const { path } = plugin();
    const { code, stderr } = await explain({ 'auth-provider': { name, config: configOf(path) } }, kuberc('DenyAll'));
    expect([code, stderr]).toEqual([2, expect.stringContaining('its auth-provider runs a command')]);
    expect(existsSync(`${path}.runs`)).toBe(false);
  });

  it.concurrent('does not concern a token', async () => {
    expect(await explain(admin({}).user, kuberc('DenyAll'))).toMatchObject({ code: 0 });
  });
});

describe('a plugin', () => {
  const read = (client) => client.get(NAMESPACES, { name: 'default' });

  it.concurrent('reads its answer from the terminal', async () => {
    const { user, runs } = plugin('printf "Sign in? [y/N] " >&2; read answer; [ "$answer" = y ] || exit 1');
    const { code } = await onTerminal(['explain', 'default'], { KUBECONFIG: kubeconfigOf({ user }) }).answer('y');
    expect([code, runs()]).toMatchObject([0, [{ spec: { interactive: true } }]]);
  });

  it.concurrent('runs once for all clients, and again when its token has expired', async () => {
    const expiresAt = Date.now() + 6000;
    const { user, runs } = plugin('', { status: { expirationTimestamp: new Date(expiresAt).toISOString() } });
    const kubeconfig = kubeconfigOf({ user });
    const client = sandbox.clientFor(kubeconfig);
    await Promise.all([read(client), read(sandbox.clientFor(kubeconfig))]);
    await eventually(async () => (await read(client), runs().length > 1), { interval: 200 });
    expect(Date.now()).toBeGreaterThan(expiresAt);
  });

  it.concurrent('runs again after a 401, and if it then fails its token stays in use', async () => {
    const { user, runs } = plugin('[ -e "$0.done" ] && exit 1; touch "$0.done"');
    const faults = [{ status: 401 }];
    const proxy = await sandbox.startProxy(() => faults.pop());
    const client = sandbox.clientFor(kubeconfigOf({ user, cluster: { server: proxy.url } }));
    await expect(read(client)).rejects.toMatchObject({ reason: 'Unauthorized' });
    while (runs().length < 2) await Promise.all([read(client), pause(200)]);
    expect(await read(client)).toMatchObject({ metadata: { name: 'default' } });
  });

  it.concurrent('that hangs is named, and is not started again', async () => {
    const { user, runs, path } = plugin('until [ -e "$0.go" ]; do sleep 0.1; done');
    const client = sandbox.clientFor(kubeconfigOf({ user }), { credentialTimeoutMs: 1200 });
    for (let count = 0; count < 2; count++) await expect(read(client)).rejects.toThrow('its plugin gave none within');
    sandbox.cluster.scratch.write(`${basename(path)}.go`, '');
    await eventually(() => read(client));
    expect(runs()).toHaveLength(1);
  });

  it.concurrent('that takes long makes a write be decided again', async () => {
    const client = sandbox.clientFor(kubeconfigOf(plugin('sleep 2.2')));
    const write = client.patch(NAMESPACES, { name: 'default' }, {}, { decidedAt: performance.now() });
    await expect(write).rejects.toMatchObject({ errorClass: 'Conflict' });
  });

  it.concurrent('ends with Tenure, and so do its children', async () => {
    const { user, runs } = plugin('sleep 100');
    const child = spawn(process.execPath, [BUNDLE, 'doctor', '--kubeconfig', kubeconfigOf({ user })]);
    // The pipe closes only when every process that shares it has ended.
    const closed = once(child.stderr.resume(), 'close', { signal: AbortSignal.timeout(60_000) });
    await eventually(() => runs().length > 0);
    child.kill('SIGTERM');
    await expect(closed).resolves.toBeDefined();
  });
});

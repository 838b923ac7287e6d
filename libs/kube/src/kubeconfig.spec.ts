import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { UsageError } from '@tenure/errors';
import { Credentials } from './credentials';
import { kubeconfigLoader, loadKubeconfig } from './kubeconfig';

const dir = mkdtempSync(join(tmpdir(), 'tenure-kubeconfig-'));
afterAll(() => rmSync(dir, { recursive: true }));

function write(name, content) {
  writeFileSync(join(dir, name), typeof content === 'string' ? content : JSON.stringify(content));
  return join(dir, name);
}

const config = ({ name = 'a', cluster = {}, user = {}, context = {}, ...rest } = {}) => ({
  clusters: [{ name, cluster: { server: 'https://127.0.0.1:1', ...cluster } }],
  users: [{ name, user: { token: 'hunter2', ...user } }],
  contexts: [{ name, context: { cluster: name, user: name, ...context } }],
  'current-context': name,
  ...rest,
});

it.each([
  ['is not valid YAML (line', 'users:\n- user: {token: hunter2\n  x: ['],
  ['is not a kubeconfig', 'hunter2'],
  ['has no current context; it defines none', ''],
  ['has no context "b"; pass --context with one of: a', config({ 'current-context': 'b' })],
  ['names cluster "b", which is not defined', config({ context: { cluster: 'b' } })],
  ['names user "b", which is not defined', config({ context: { user: 'b' } })],
  ['needs a server that is an https:// URL', config({ cluster: { server: '127.0.0.1:1' } })],
  ['ca.crt, which does not exist', config({ cluster: { 'certificate-authority': 'ca.crt' } })],
  ['no-token', config({ user: { token: undefined, tokenFile: 'no-token' } })],
  ['needs a server', config({ clusters: [{ name: 'a' }] })],
  ['users[0].user.token has the wrong type', config({ user: { token: ['hunter2'] } })],
  ['proxy-url must be an http://', config({ cluster: { 'proxy-url': 'ftp://me:hunter2@proxy' } })],
  ['only together with a user', config({ user: { 'as-groups': ['admins'] } })],
  ['an exec with no command', config({ user: { exec: {} } })],
  ['Never, IfAvailable or Always', config({ user: { exec: { command: 'x', interactiveMode: 'never' } } })],
])('says in one line, without the token: %s', (words, content) => {
  const load = () => loadKubeconfig({ kubeconfig: write('bad', content) });
  expect(load).toThrow(UsageError);
  expect(load).toThrow(words);
  expect(load).not.toThrow(/hunter2|\n/);
});

it('reads a tokenFile that lies beside the kubeconfig', async () => {
  write('token', 'from-file\n');
  const kubeconfig = write('with-file', config({ user: { tokenFile: 'token' } }));
  const { headers } = await new Credentials(() => loadKubeconfig({ kubeconfig })).access();
  expect(headers).toEqual({ authorization: 'Bearer from-file' });
});

it('stays with its context when the current one is switched', () => {
  const [a, b] = [config(), config({ name: 'b', user: { token: 'other' } })];
  const load = kubeconfigLoader({ kubeconfig: write('switched', a) });
  const both = (key) => [key, [...a[key], ...b[key]]];
  write('switched', { ...b, ...Object.fromEntries(['clusters', 'users', 'contexts'].map(both)) });
  expect(load().getCurrentUser().token).toBe('hunter2');
});

it('does not mind the missing tokenFile of a user that is not chosen', () => {
  const users = [
    { name: 'a', user: { token: 'mine' } },
    { name: 'other', user: { tokenFile: 'no-token' } },
  ];
  expect(loadKubeconfig({ kubeconfig: write('two-users', config({ users })) }).getCurrentUser().token).toBe('mine');
});

describe('KUBECONFIG', () => {
  it('is merged as kubectl does: missing files are skipped, and the first to name something wins', () => {
    const files = [
      write('1', config()),
      write('2', config({ user: { token: 'later' } })),
      write('3', config({ name: 'b' })),
    ];
    process.env.KUBECONFIG = [join(dir, 'missing'), ...files].join(':');
    expect(loadKubeconfig({}).getCurrentUser()).toMatchObject({ name: 'a', token: 'hunter2' });
    expect(loadKubeconfig({ context: 'b' }).getCurrentCluster().name).toBe('b');
  });

  it('does not stand in for a --kubeconfig that is missing', () => {
    process.env.KUBECONFIG = write('good', config());
    expect(() => loadKubeconfig({ kubeconfig: join(dir, 'missing') })).toThrow('missing: no such file');
  });

  it('never falls back to another cluster when its files are missing', () => {
    process.env.KUBECONFIG = join(dir, 'missing');
    expect(() => loadKubeconfig({})).toThrow('(from KUBECONFIG): no such file');
  });
});

import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, relative } from 'node:path';
import { permittedProgram } from './plugin-policy';

const HOME = mkdtempSync(join(tmpdir(), 'tenure-kuberc-'));
afterAll(() => rmSync(HOME, { recursive: true }));
for (const folder of ['.kube', 'bin', 'other']) mkdirSync(join(HOME, folder));
const [login, namesake, link] = ['bin/login', 'other/login', 'bin/link'].map((path) => join(HOME, path));
for (const path of [login, namesake]) writeFileSync(path, '', { mode: 0o755 });
symlinkSync(login, link);

const preference = (fields: object) =>
  JSON.stringify({ apiVersion: 'kubectl.config.k8s.io/v1beta1', kind: 'Preference', ...fields });
const DENY = preference({ credentialPluginPolicy: 'DenyAll' });
const allowing = (...entries: object[]) =>
  preference({ credentialPluginPolicy: 'Allowlist', credentialPluginAllowlist: entries });

function under(kuberc: string, command = 'login', env = {}) {
  writeFileSync(join(HOME, '.kube/kuberc'), kuberc);
  return permittedProgram(command, { HOME, PATH: join(HOME, 'bin'), ...env });
}

it.each([
  ['an empty file', '# nothing\n', {}],
  ['a file with only aliases', preference({ aliases: [{ name: 'g', command: 'get' }] }), {}],
  ['AllowAll', preference({ credentialPluginPolicy: 'AllowAll' }), {}],
  ['no file', DENY, { HOME: join(HOME, 'other') }],
  ['KUBERC=off', DENY, { KUBERC: 'off' }],
  ['KUBECTL_KUBERC=false', DENY, { KUBECTL_KUBERC: 'False' }],
])('runs any plugin under %s', (_, kuberc, env) => expect(under(kuberc, 'any', env)).toBe('any'));

it.each([
  ['login', { command: 'login' }],
  ['login', { name: 'login' }],
  ['login', { command: login }],
  [login, { command: 'login', name: 'login' }],
])('runs %s by its full path when %j is listed', (command, entry) => {
  expect(under(allowing({ command: 'missing' }, entry), command)).toBe(login);
});

it.each([
  ['under DenyAll', DENY, 'login', /login is not allowed by .*kuberc: credentialPluginPolicy is DenyAll/],
  ['by the first Preference', `kind: Other\n---\n${DENY}\n---\n${preference({})}`, 'login', /DenyAll/],
  ['of the same name in another folder', allowing({ command: 'login' }), namesake, /is not on the credentialPlugin/],
  ['that only links to a listed one', allowing({ command: 'login' }), 'link', /is not on the credentialPlugin/],
  ['that is not installed', allowing({ command: 'missing' }), 'missing', /is not on PATH/],
])('refuses a plugin %s', (_, kuberc, command, words) => expect(() => under(kuberc, command)).toThrow(words));

it('refuses a plugin that PATH finds in a relative folder', () => {
  const PATH = relative('.', join(HOME, 'bin'));
  expect(() => under(allowing({ command: 'login' }), 'login', { PATH })).toThrow('is not on PATH');
});

it('reads the file that KUBERC names, which must exist', () => {
  const KUBERC = join(HOME, 'named');
  expect(() => under('', 'login', { KUBERC })).toThrow('cannot be read: no such file');
  writeFileSync(KUBERC, DENY);
  expect(() => under('', 'login', { KUBERC })).toThrow('DenyAll');
});

it.each([
  [preference({ credentialPluginPolicy: 'denyall' }), 'credentialPluginPolicy: Invalid option'],
  [preference({ credentialPluginPolicy: 'Allowlist' }), 'must be given if'],
  [preference({ credentialPluginAllowlist: [{ command: 'login' }] }), 'and only then'],
  [allowing(), 'is empty'],
  [allowing({}), 'needs a command'],
  [allowing({ command: './login' }), 'needs a command'],
  [allowing({ command: 'login', name: 'other' }), 'that differ'],
  ['credentialPluginPolicy: DenyAll', 'holds no Preference'],
  ['a: [', 'is not valid YAML'],
])('runs no plugin under the invalid file %s', (kuberc, words) => expect(() => under(kuberc)).toThrow(words));

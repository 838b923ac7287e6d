import { copyFileSync, mkdirSync } from 'node:fs';
import { stripVTControlCharacters } from 'node:util';
import { command } from '@tenure/text';
import { eventually, findProgram, namespace, uniqueName, useSandbox, volume } from '../support';
import { CLEANUP, configMap } from '../support/stuck';
import { terminal } from '../support/terminal';
import { useMachine } from './release';

const sandbox = useSandbox({ nats: false });
const { home, env, install } = useMachine();
beforeAll(install);

const [EXPLAIN, TEARDOWN] = ['Y', 'T'];
const RETURN = 'Press Enter to return to k9s';

/** Opens the real k9s on a list of `type` that shows only `name`, and so has it selected. */
async function k9s(type: string, name: string, ...flags: string[]) {
  const own = uniqueName('home');
  mkdirSync(home.path(`${own}/.config/k9s/plugins`), { recursive: true });
  copyFileSync(home.path('k9s-plugin.yaml'), home.path(`${own}/.config/k9s/plugins/tenure.yaml`));
  // Otherwise k9s asks GitHub for its latest version.
  home.write(`${own}/.config/k9s/config.yaml`, { k9s: { skipLatestRevCheck: true } });
  const args = ['--splashless', `--kubeconfig=${sandbox.kubeconfig}`, `--command=${type} /^${name}\\b`, ...flags];
  const session = terminal(`stty rows 40 cols 250; exec ${command(await findProgram('k9s'), ...args)}`, {
    ...env,
    HOME: home.path(own),
  });
  sandbox.defer(session.stop);
  const screen = () => stripVTControlCharacters(session.output());
  const shows = (text: string | RegExp) => eventually(() => expect(screen()).toMatch(text));
  await shows(/\[1\][^]*NAME/);
  await shows('<shift-y>');
  return { ...session, screen, shows };
}

it.concurrent('explains the selected object in its own namespace', async () => {
  const name = uniqueName();
  const [, held] = await sandbox.apply(namespace(name), configMap(name, name, CLEANUP));
  await sandbox.remove(held);
  const { type, shows, screen } = await k9s('configmaps', `${name}.${name}`, '--all-namespaces');
  type(EXPLAIN);
  await shows(RETURN);
  expect(screen()).toContain(`ConfigMap ${name}/${name}`);
  expect(screen()).toContain(CLEANUP);
});

it.concurrent('explains an object that has no namespace', async () => {
  const name = uniqueName();
  const [held] = await sandbox.apply(volume(name, { finalizers: [CLEANUP] }));
  await sandbox.remove(held);
  const { type, shows, screen } = await k9s('persistentvolumes', name);
  type(EXPLAIN);
  await shows(RETURN);
  expect(screen()).toContain(`PersistentVolume ${name}`);
  expect(screen()).toContain(CLEANUP);
});

it.concurrent('tears the selected namespace down, once the plan is accepted', async () => {
  const name = uniqueName();
  await sandbox.apply(namespace(name));
  const { type, shows } = await k9s('namespaces', name);
  type(TEARDOWN);
  await shows(new RegExp(`Plan for ${name}[^]*\\[y/N\\]`));
  expect((await sandbox.read(namespace(name))).status.phase).toBe('Active');
  type('y\r');
  await shows(RETURN);
  expect(await sandbox.read(namespace(name))).toBeUndefined();
});

it.concurrent('has no key for teardown in read-only mode', async () => {
  const name = uniqueName();
  await sandbox.apply(namespace(name));
  const { type, shows, screen } = await k9s('namespaces', name, '--readonly');
  type(TEARDOWN + EXPLAIN);
  await shows(RETURN);
  expect(screen()).toContain(`amespace ${name}`);
  expect(screen()).not.toMatch(/<shift-t>|\[y\/N\]/);
});

it.concurrent('does not act as the real user when k9s impersonates another', async () => {
  const name = uniqueName();
  await sandbox.apply(namespace(name));
  const { type, shows } = await k9s('namespaces', name, '--as=other', '--as-group=system:masters');
  type(TEARDOWN);
  await shows("k9s is not using its context's own cluster and user");
});

it.concurrent('does not take namespace "t" for namespace "true", as k9s does', async () => {
  await sandbox.apply(namespace('t'), namespace('true'));
  const { type, shows } = await k9s('namespaces', 't');
  type(TEARDOWN);
  await shows('k9s turns names such as');
});

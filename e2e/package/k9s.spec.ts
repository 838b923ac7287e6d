import { copyFileSync, mkdirSync } from 'node:fs';
import { command } from '@tenure/text';
import xterm from '@xterm/headless';
import { eventually, findProgram, namespace, tenant, uniqueName, useSandbox } from '../support';
import { CLEANUP, configMap } from '../support/stuck';
import { terminal } from '../support/terminal';
import { useMachine } from './release';

const sandbox = useSandbox({ nats: false });
const { home, env, install } = useMachine();
beforeAll(install);

const [EXPLAIN, TEARDOWN] = ['Y', 'T'];
const RETURN = 'Press Enter to return to k9s';
const SIZE = { rows: 60, cols: 250 };

/** What a terminal shows after this output. k9s draws only the cells that change, so its output cannot be searched. */
async function screenAfter(output: string) {
  const emulator = new xterm.Terminal({ ...SIZE, allowProposedApi: true });
  await new Promise<void>((resolve) => emulator.write(output, resolve));
  const { active } = emulator.buffer;
  const lines = Array.from({ length: active.length }, (_, row) => active.getLine(row)!.translateToString(true));
  emulator.dispose();
  return lines.join('\n');
}

/** Opens the real k9s on a list of `type` that shows only `name`, and so has it selected. */
async function k9s(type: string, name: string, ...flags: string[]) {
  const own = uniqueName('home');
  mkdirSync(home.path(`${own}/.config/k9s/plugins`), { recursive: true });
  copyFileSync(home.path('k9s-plugin.yaml'), home.path(`${own}/.config/k9s/plugins/tenure.yaml`));
  // Otherwise k9s asks GitHub for its latest version.
  home.write(`${own}/.config/k9s/config.yaml`, { k9s: { skipLatestRevCheck: true } });
  const args = ['--splashless', `--kubeconfig=${sandbox.kubeconfig}`, `--command=${type} /^${name}\\b`, ...flags];
  const session = terminal(
    `stty rows ${SIZE.rows} cols ${SIZE.cols}; exec ${command(await findProgram('k9s'), ...args)}`,
    {
      ...env,
      HOME: home.path(own),
    },
  );
  sandbox.defer(session.stop);
  const screen = () => screenAfter(session.output());
  const shows = (text: string | RegExp) => eventually(async () => expect(await screen()).toMatch(text));
  await shows(/<shift-y> +Explain deletion[^]*\[1\]/);
  return { ...session, screen, shows };
}

it.concurrent('explains the selected object in its own namespace', async () => {
  const name = uniqueName();
  const [, held] = await sandbox.apply(namespace(name), configMap(name, name, CLEANUP));
  await sandbox.remove(held);
  const { type, shows, screen } = await k9s('configmaps', `${name}.${name}`, '--all-namespaces');
  type(EXPLAIN);
  await shows(RETURN);
  expect(await screen()).toContain(`ConfigMap ${name}/${name}`);
  expect(await screen()).toContain(CLEANUP);
});

it.concurrent('explains a custom resource that has no namespace', async () => {
  const name = uniqueName();
  const [held] = await sandbox.apply(tenant(name, { finalizers: [CLEANUP] }));
  await sandbox.remove(held);
  const { type, shows, screen } = await k9s('tenants', name);
  type(EXPLAIN);
  await shows(RETURN);
  expect(await screen()).toContain(`Tenant ${name}`);
  expect(await screen()).toContain(CLEANUP);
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
  expect(await screen()).toContain(`amespace ${name}`);
  expect(await screen()).not.toContain('[y/N]');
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

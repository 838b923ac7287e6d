import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { dirname } from 'node:path';
import { BUNDLE, cacheHome, cli, eventually, findProgram, probe, run, Scratch, step } from '../support';

// Every server's command line names its folder, and all of those are under this one.
const temporary = new Scratch('demo');
const processesLeft = () =>
  execFileSync('ps', ['-eo', 'args'], { encoding: 'utf8' })
    .split('\n')
    .filter((line) => line.includes(`${temporary.dir}/`));

let demo;
let output = '';

beforeAll(async () => {
  const { PATH, TENURE_INSTALL_FROM } = process.env;
  const env = {
    PATH,
    TENURE_INSTALL_FROM,
    XDG_CACHE_HOME: cacheHome(process.env),
    TMPDIR: temporary.dir,
    KUBECONFIG: '/not/to/be/read',
  };
  demo = spawn(process.execPath, [BUNDLE, 'demo', '--jaeger'], { env });
  for (const stream of [demo.stdout, demo.stderr]) stream.on('data', (chunk) => (output += chunk));
  await eventually(() => demo.exitCode !== null || output.includes('Ctrl-C'), { timeout: 200_000 });
}, 240_000);

afterAll(async () => {
  demo.kill('SIGKILL');
  await temporary.remove();
});

const exported = () =>
  Object.fromEntries([...output.matchAll(/export (\w+)=(\S+)/g)].map(([, name, value]) => [name, value]));

it('heals the incidents, can be explored, and stops cleanly', async () => {
  await step('shows each incident broken and then healed, one trace, and why a namespace is stuck', () => {
    expect(output).toMatch(/broken .*lists web,ci-40\n +healed .*lists web +\(namespace, \d+ ms\)/);
    expect(output).toMatch(/broken .*held by deletion.finalizers.temporal.io\n +healed .*and from Temporal/);
    expect(output).toMatch(/broken .*acme-shop,ci-41 \(size 2\)\n +healed .*acme-shop \(size 1\)/);
    expect(output).toMatch(/broken .*no tenant label\n +healed .*labelled for Tenant globex/);
    expect(output).toMatch(
      /tenure-watcher +TemporalNamespace terminating[^]*tenure-finalizer +delete Temporal namespace +█/,
    );
    expect(output).toMatch(/explain ci-42[^]*argocd\/previews[^]*ci-42\/billing[^]*refuses connections/);
    expect(output).toMatch(/teardown pr-43[^]*1\. +TemporalSchedule[^]*2\. +TemporalNamespace[^]*pr-43 is gone/);
    expect(output).toContain('4 of 4 incidents healed.');
  });

  await step("links to each incident's trace, which Jaeger holds across services", async () => {
    const links = [...output.matchAll(/trace +(http:\S+)\/trace\/(\w+)/g)];
    const servicesIn = async ([, url, id]) => {
      const [{ processes }] = JSON.parse((await probe(`${url}/api/traces/${id}`)).body).data;
      return [...new Set(Object.values(processes).map(({ serviceName }) => serviceName))].sort();
    };
    await eventually(async () =>
      // Other services that the same event concerns are in the trace too.
      expect(await Promise.all(links.map(servicesIn))).toEqual(
        ['namespace', 'finalizer', 'tenant-status', 'pv-label'].map((name) =>
          expect.arrayContaining([`tenure-${name}`, 'tenure-watcher']),
        ),
      ),
    );
  });

  await step(
    'lets kubectl show an Event about an object in a Terminating namespace, which itself takes none',
    async () => {
      const env = { ...exported(), HOME: dirname(exported().KUBECONFIG) };
      const args = ['get', 'events.events.k8s.io', '--namespace=default', '--output=json'];
      await eventually(async () => {
        const { items } = JSON.parse((await run(await findProgram('kubectl'), args, { env })).stdout);
        expect(
          items.find(({ reason, type }) => reason === 'DeletionBlocked' && type === 'Warning').regarding,
        ).toMatchObject({ namespace: 'ci-42', name: 'billing' });
      });
    },
  );

  await step('says how to point the commands at it', async () => {
    const env = exported();
    expect((await cli(['status'], { env })).stdout).toMatch(/(1\/1[^]*){5}DeletionBlocked/);
    expect((await cli(['history'], { env })).stdout).toContain('volume labelled');
    expect(await cli(['doctor'], { env })).toMatchObject({ code: 1, stdout: expect.stringContaining('ci-42/billing') });
  });

  await step('leaves no process and no file behind after Ctrl-C', async () => {
    expect(processesLeft().length).toBeGreaterThanOrEqual(10);
    demo.kill('SIGINT');
    expect(await once(demo, 'exit')).toEqual([0, null]);
    await eventually(() => expect([processesLeft(), readdirSync(temporary.dir)]).toEqual([[], []]));
  });
}, 240_000);

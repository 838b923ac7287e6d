import { BusSession, parseBusAddress } from '@tenure/bus';
import { guardedWrite, Pause } from '@tenure/controller';
import { Volumes } from '@tenure/events';
import {
  cli,
  clusterSecret,
  eventually,
  followRemedy,
  namespace,
  readRemedy,
  step,
  tenant,
  TENANT_LABEL,
  tenantStatus,
  uniqueName,
  useSandbox,
  volume,
} from '../support';
import { onTerminal } from '../support/terminal';

const sandbox = useSandbox();

/** A Tenant with one namespace of the same name. */
async function site() {
  const name = uniqueName('pr');
  const [owner] = await sandbox.apply(tenant(name));
  await sandbox.apply(namespace(name, { tenant: owner }));
  return name;
}

async function newVolume(home: string) {
  const name = uniqueName('pv');
  return (await sandbox.apply(volume(name, { claim: { namespace: home, name } })))[0];
}

const labelOf = async (data) => (await sandbox.read(data)).metadata.labels?.[TENANT_LABEL];
const labelled = (data) => eventually(async () => expect(await labelOf(data)).toBeDefined());
const logged = (child, msg: string, fields = {}) =>
  eventually(() => expect(child.logs()).toContainEqual(expect.objectContaining({ msg, ...fields })));
const metrics = async (child) => (await child.get('/metrics')).body;

describe('the pause', () => {
  const own = namespace('tenure-system');
  const setPause = (value: string | null) =>
    sandbox.patch(own, { metadata: { annotations: { 'tenure.dev/paused': value } } });
  const ABOUT_PAUSE = ({ query }) => query.get('fieldSelector') === 'metadata.name=tenure-system';
  const REPAIRING = [{ resources: ['persistentvolumes', 'namespaces', 'tenants'], verbs: ['get', 'list', 'patch'] }];
  const WATCHING = { resources: ['namespaces'], resourceNames: ['tenure-system'], verbs: ['list', 'watch'] };

  it.concurrent('closes its finding that version 0.1.0 stored, once it has ended', async () => {
    // This service is not paused, so in enforce mode it would label the volumes of the test that runs beside it.
    const tenure = await sandbox.startTenure({ services: ['watcher'], mode: 'observe' });
    const object = { apiVersion: 'v1', kind: 'Namespace', name: 'default' };
    const stored = {
      reason: 'RepairsPaused',
      severity: 'warning',
      message: 'Paused.',
      remedy: 'Wait.',
      object,
      causes: [],
    };
    const session = await BusSession.open(parseBusAddress(sandbox.nats.url), tenure.prefix, 'test');
    await session.publish(
      `${tenure.prefix}.state.findings.pv-label.malformed_20RepairsPaused_20Namespace_20default`,
      JSON.stringify({ version: 1, value: { findings: [stored], unchecked: [], tenants: {} } }),
    );
    await session.close();
    expect(await tenure.findings({ reason: 'RepairsPaused' })).toMatchObject([{ object }]);
    const [child] = await tenure.add(['pv-label']);
    await logged(child, 'finding closed', { reason: 'RepairsPaused' });
    expect(await tenure.findings({ reason: 'RepairsPaused' })).toEqual([]);
    await tenure.stop();
  });

  it.concurrent(
    'stops a service whatever its mode says, and whatever else is down',
    async () => {
      await sandbox.apply(own);
      const [home, nats, proxy] = [await site(), await sandbox.startNats(), await sandbox.startProxy()];
      const account = await sandbox.serviceAccount(REPAIRING);
      const config = { namespace: 'tenure-system', services: { 'pv-label': { mode: 'enforce' } } };
      const tenure = await sandbox.startTenure({ services: ['watcher'], nats: nats.url, mode: 'observe', config });
      const [child] = await tenure.add(['pv-label'], {
        kubeconfig: await proxy.kubeconfigFor({ token: account.token }),
      });
      const knows = (paused: number) =>
        eventually(async () => expect(await metrics(child)).toContain(`tenure_paused{service="pv-label"} ${paused}`));
      /** A finding is logged only after the reconcile that would have made the repair. */
      async function onlyReported(data) {
        const object = expect.objectContaining({ name: data.metadata.name });
        await logged(child, 'finding opened', { reason: 'VolumeUnlabelled', object });
        expect(sandbox.writes({ name: data.metadata.name, service: 'pv-label' })).toEqual([]);
      }
      const breakSwitch = (fault) => {
        proxy.intercept = (request) => (ABOUT_PAUSE(request) ? fault : undefined);
        for (const request of proxy.open().filter(ABOUT_PAUSE)) request.reset();
      };

      await step('a role that lacks the right keeps working, says so, and is refused no watch', async () => {
        await logged(child, 'watching for a pause', { namespace: 'tenure-system' });
        await setPause('true');
        await labelled(await newVolume(home));
        await logged(child, 'finding opened', { reason: 'PauseUnavailable' });
        readRemedy(
          'PauseUnavailable',
          (await tenure.findings({ reason: 'PauseUnavailable' }))[0],
          /list and watch namespaces.*\[tenure-system\]/,
        );
        expect(sandbox.requests({ user: account.user, code: 403, resource: 'namespaces' })).toEqual([]);
        await account.grant([...REPAIRING, WATCHING]);
        await logged(child, 'finding closed', { reason: 'PauseUnavailable' });
      });

      let waiting;
      await step('findings go on, and status and the metric show the pause', async () => {
        await knows(1);
        await onlyReported((waiting = await newVolume(home)));
        await eventually(async () =>
          expect((await cli(['status', ...tenure.busArgs])).stdout).toMatch(/enforce \(paused\)[^]*RepairsPaused/),
        );
      });

      await step("it outlasts a restart and an empty NATS, and does not stop a person's command", async () => {
        await nats.kill();
        await child.stop();
        await nats.restart({ emptyStore: true });
        await child.start();
        const data = await newVolume(await site());
        await onlyReported(data);
        await sandbox.cli(['doctor', '--fix', '--yes', '-n', data.spec.claimRef.namespace], {
          env: { TENURE_NAMESPACE: 'tenure-system' },
        });
        expect([await labelOf(data), await labelOf(waiting)]).toEqual([data.spec.claimRef.namespace, undefined]);
      });

      await step('its remedy ends it, and what waited is repaired', async () => {
        const paused = await eventually(async () => (await tenure.findings({ reason: 'RepairsPaused' }))[0] ?? false);
        await followRemedy(sandbox, 'RepairsPaused', paused);
        await labelled(waiting);
      });

      await step('a repair that was decided before the pause is not sent after it', async () => {
        const slow = await site();
        proxy.intercept = async ({ path }) => {
          if (!path.endsWith(`/namespaces/${slow}`)) return;
          await setPause(' True');
          await knows(1);
        };
        await onlyReported((waiting = await newVolume(slow)));
      });

      await step('losing the right does not end it', async () => {
        breakSwitch({ status: 403 });
        const refused = () => proxy.requests.filter(ABOUT_PAUSE).length;
        const before = refused();
        await eventually(() => refused() > before + 1);
        await onlyReported(await newVolume(home));
        proxy.intercept = undefined;
        await setPause('false');
        await labelled(waiting);
      });

      await step('writes wait while it cannot be read', async () => {
        breakSwitch({ status: 500 });
        await eventually(async () => expect((await child.get('/readyz')).body).toContain('the pause cannot be read'));
        await onlyReported((waiting = await newVolume(home)));
        proxy.intercept = undefined;
        await labelled(waiting);
      });

      await step('it is seen with no watcher and no NATS', async () => {
        await tenure.service('watcher').kill();
        await nats.kill();
        await setPause('true');
        await knows(1);
      });
      await tenure.stop();
    },
    300_000,
  );

  it.concurrent('stops a write that was already waiting to be sent, and gets past a silent watch', async () => {
    const name = uniqueName();
    const [own, data] = await sandbox.apply(namespace(name), volume(name));
    let letThrough;
    const held = new Promise<void>((resolve) => (letThrough = resolve));
    const proxy = await sandbox.startProxy(({ path }) => (path.endsWith(`/${name}`) ? held : undefined));
    const client = sandbox.clientFor(proxy.kubeconfig, { concurrency: 1, timeoutMs: 100_000 });
    const service = { report() {}, changed: { notify() {} } };
    const pause = new Pause(
      service,
      client,
      { log: { info() {}, warn() {} }, metrics: { gauge() {} } },
      { namespace: name },
    );
    pause.start();
    sandbox.defer(() => pause.onApplicationShutdown());
    await eventually(() => !pause.stopsRepairs);

    void client.get(Volumes, { name });
    const change = {
      verb: 'patch',
      kind: Volumes,
      object: Volumes.project(data),
      patch: { metadata: { labels: { a: 'b' } } },
    };
    const written = guardedWrite(client, change, { decidedAt: performance.now() });
    await sandbox.patch(own, { metadata: { annotations: { 'tenure.dev/paused': 'true' } } });
    await eventually(() => pause.stopsRepairs);
    letThrough();
    await expect(written).rejects.toMatchObject({ reason: 'RepairsPaused' });
    expect(proxy.requests.filter(({ method }) => method === 'PATCH')).toEqual([]);

    // The connection goes silent, so only the watch that replaces it can bring the end of the pause.
    for (const request of proxy.open()) request.stall();
    await sandbox.patch(own, { metadata: { annotations: null } });
    await eventually(() => !pause.stopsRepairs, { timeout: 90_000 });
    pause.onApplicationShutdown();
    expect(proxy.requests.filter(({ path, watch }) => path === '/api/v1/namespaces' && !watch)).toHaveLength(1);
  });
});

it('reports a stuck preview as configured, and tells what happened to it after it has gone', async () => {
  const [name, argocd] = [uniqueName('pr'), uniqueName('argocd')];
  const [owner] = await sandbox.apply(tenant(name));
  const held = {
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata: { namespace: name, name: 'held', finalizers: ['example.com/hold'] },
  };
  const [preview] = await sandbox.apply(
    namespace(name, { tenant: owner }),
    held,
    namespace(argocd),
    clusterSecret(argocd, 'previews', {
      namespaces: ['default', name],
      annotations: { 'tenure.dev/prune': 'missing' },
    }),
  );
  await sandbox.setStatus(owner, tenantStatus([name]));
  const config = { stuckAfter: '1s', argocd: { namespaces: [argocd] }, tenants: { capsuleGrace: '0s' } };
  const severities = [{ reason: 'NamespaceStuck', namespace: 'pr-*', severity: 'warning' }];

  await sandbox.withTenure({ oneProcess: true, config: { ...config, severities } }, async (tenure) => {
    const history = async (...args: string[]) => (await cli(['history', ...tenure.busArgs, ...args])).stdout;
    const status = (about: string, failOn: string) =>
      cli(['status', ...tenure.busArgs, '-n', about, '--fail-on', failOn]);
    const causes = [
      expect.objectContaining({ reason: 'FinalizerPending', object: expect.objectContaining({ name: 'held' }) }),
    ];
    await sandbox.remove(preview);
    await step('the log carries the cause', () =>
      logged(tenure, expect.stringMatching(/^finding (opened|changed)$/), { reason: 'NamespaceStuck', causes }),
    );

    await step('the Event names the cause, and the metric the Tenant', () =>
      eventually(async () => {
        const events = await sandbox.client.list({ apiVersion: 'events.k8s.io/v1', plural: 'events' });
        const notes = events.filter(({ regarding }) => regarding.name === name).map(({ note }) => note);
        expect(notes.join()).toContain(`Cause: FinalizerPending on ConfigMap ${name}/held.`);
        expect(await metrics(tenure.processes[0])).toContain(
          `reason="NamespaceStuck",severity="warning",tenant="${name}"} 1`,
        );
      }),
    );
    await step('doctor takes the severity from the config too', async () => {
      const env = { TENURE_SEVERITIES: JSON.stringify(severities), TENURE_STUCK_AFTER: '1s' };
      const { findings } = JSON.parse((await sandbox.cli(['doctor', '-n', name, '-o', 'json'], { env })).stdout);
      expect(findings).toContainEqual(expect.objectContaining({ reason: 'NamespaceStuck', severity: 'warning' }));
    });
    await step('status fails for that namespace, and for no other', async () => {
      expect(await status(name, 'warning')).toMatchObject({
        code: 1,
        stdout: expect.stringContaining(`ConfigMap ${name}/held will not finish deleting`),
      });
      await eventually(async () => expect(await status('elsewhere', 'info')).toMatchObject({ code: 0 }));
    });

    await sandbox.patch(held, { metadata: { finalizers: null } });
    await logged(tenure, 'finding closed', { reason: 'NamespaceStuck' });
    for (const done of ['namespace list pruned', 'tenant status pruned']) await logged(tenure, done);
    await step('the timeline has it all, in order', () =>
      eventually(async () => {
        const { timeline, records, recordsSince, timelineSince } = JSON.parse(await history('-n', name, '-o', 'json'));
        const stuck = timeline.filter(({ reason }) => reason === 'NamespaceStuck');
        expect([stuck[0].event, stuck.at(-1).event]).toEqual(['opened', 'cleared']);
        expect(stuck).toContainEqual(expect.objectContaining({ causes }));
        const repairs = timeline.filter(({ event }) => event === 'applied');
        expect(repairs.map(({ message }) => message).sort()).toEqual([
          `namespace list pruned (remove ${name} from its namespace list)`,
          `tenant status pruned (remove ${name} from its status)`,
        ]);
        expect(timeline.indexOf(stuck[0])).toBeLessThan(timeline.indexOf(repairs[0]));
        expect(records.map(({ id }) => id)).toEqual(expect.arrayContaining(repairs.map(({ audit }) => audit)));
        for (const since of [recordsSince, timelineSince]) expect(since <= timeline[0].time).toBe(true);
      }),
    );
    expect(await history('-n', name)).toMatch(
      /opened +NamespaceStuck[^]*because +FinalizerPending +ConfigMap \S+held[^]*cleared +NamespaceStuck[^]*on record since/,
    );
    expect(JSON.parse(await history('--summary', '-o', 'json')).tenants).toContainEqual(
      expect.objectContaining({
        tenant: name,
        repairs: { applied: 1, failed: 0 },
        stuck: [expect.objectContaining({ namespace: name, state: 'cleared' })],
      }),
    );
    expect(await history('-n', 'elsewhere')).toMatch(/^No repairs on record[^]*Repairs are on record since 2/);

    await tenure.stop();
    await step('status fails once the services have stopped', () =>
      eventually(async () =>
        expect(await status('elsewhere', 'error')).toMatchObject({
          code: 1,
          stdout: expect.stringContaining('not running'),
        }),
      ),
    );
  });
});

describe('doctor --fix', () => {
  /** Two volumes to label, and a Tenant whose status lists the same namespace wrongly. */
  async function threeRepairs() {
    const home = await site();
    const volumes = [await newVolume(home), await newVolume(home)];
    const [stale] = await sandbox.apply(tenant(uniqueName(), { status: tenantStatus([home]) }));
    await sandbox.setStatus(tenant(home), tenantStatus([home]));
    const made = async () => [
      (await Promise.all(volumes.map(labelOf))).filter(Boolean).length,
      (await sandbox.read(stale)).status.size === 0,
    ];
    return { home, stale, made, args: ['doctor', '--fix', '-n', home] };
  }
  const env = () => ({ KUBECONFIG: sandbox.kubeconfig, TENURE_TENANTS_CAPSULE_GRACE: '0s', NO_COLOR: '1' });

  it.concurrent('asks about each change in words, makes only those taken, and prints no JSON', async () => {
    const { home, stale, made, args } = await threeRepairs();
    await onTerminal(args, env()).answer('y\n\x03');
    expect(await made()).toEqual([0, false]);

    const { output } = await onTerminal(args, env()).answer('n\ny\nq');
    expect(await made()).toEqual([1, false]);
    expect(output).toContain(`1/3  Tenant ${stale.metadata.name}: remove ${home} from its status? [y/N]`);
    expect(output).toMatch(/volume labelled: PersistentVolume pv-[^]*Made 1 change. Skipped 2 changes/);
    expect(output).not.toContain('{"');
  });

  it.concurrent('chooses by reason in a script, and refuses a reason that does not exist', async () => {
    const { made, args } = await threeRepairs();
    const fix = (reason: string) => cli([...args, '--yes', '--reason', reason, '-o', 'json'], { env: env() });
    expect(await fix('TenantStatusStal')).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('"TenantStatusStale"?'),
    });
    const { stdout, stderr } = await fix('DeletionPending,TenantStatusStale');
    expect(await made()).toEqual([0, true]);
    expect(JSON.parse(stdout)).toMatchObject({ applied: [{ subresource: 'status' }], skipped: [{}, {}] });
    expect(stderr.match(/(?<="outcome":")\w+/g)).toEqual(['intended', 'applied']);
  });
});

// The chart is installed on the API server, and each sweep's command runs as its CronJob would, with that account.
import {
  eventually,
  followRemedy,
  namespace,
  readRemedy,
  step,
  temporalCluster,
  temporalNamespace,
  useSandbox,
} from '../support';
import { CHART, helm } from '../support/helm';
import { configMap, createNamespaces, object, report } from '../support/stuck';
import { held, KEEP_UNTIL, outcomesOf, sparedOf, stagingOn, withClockOff } from './staging';

const sandbox = useSandbox();
const { annotate, release, untilDeleting, expectLive, expectGone } = stagingOn(sandbox);
const USUAL = { olderThan: '1s', schedule: '0 3 * * *', mode: 'enforce', notice: '1s' };

async function install(home: string, ...sweeps: object[]) {
  const values = { nats: { persistence: { enabled: false } }, rights: { followLeaks: false }, sweeps };
  const args = ['upgrade', '--install', 'tenure', CHART, `--namespace=${home}`, '--create-namespace'];
  await helm(args, values, { KUBECONFIG: sandbox.kubeconfig });
}

async function sweepOf(home: string, name: string) {
  const id = { namespace: home, name: `tenure-sweep-${name}` };
  const { spec } = (await sandbox.read(object('batch/v1', 'CronJob', id))).spec.jobTemplate.spec.template;
  const { data } = await sandbox.read(configMap(home, 'tenure'));
  const env = {
    KUBECONFIG: await sandbox.cluster.kubeconfigFor({ namespace: home, serviceAccount: spec.serviceAccountName }),
    TENURE_CONFIG: sandbox.cluster.scratch.write(`${home}-${name}.yaml`, data['tenure.yaml']),
  };
  const run = (more = {}) => report(sandbox, spec.containers[0].args, { ...env, ...more });
  const noticeOn = async (each) => (await sandbox.read(each)).metadata.annotations?.[`sweep.tenure.dev/${name}`];
  /** Waits, by the API server's clock, until the time that a notice names has surely passed. */
  async function untilRunOut(each) {
    const [time] = /\d{4}-\S+Z/.exec(await noticeOn(each));
    const { givenAt } = (await record()).notices.find(({ text }) => text.includes(` ${each.metadata.name} `));
    await eventually(() => sandbox.client.clock.now() > Math.max(Date.parse(time), Date.parse(givenAt) + 1000) + 2000);
  }
  const record = async () =>
    JSON.parse((await sandbox.read(configMap(home, `${id.name}-enforce`))).data['record.json']);
  const kubectl = (...args: string[]) => sandbox.kubectl(args, { env });
  return { run, noticeOn, untilRunOut, kubectl, user: `system:serviceaccount:${home}:${id.name}` };
}

const untilOldEnough = (...objects) =>
  eventually(() =>
    objects.every(({ metadata }) => sandbox.client.clock.now() > Date.parse(metadata.creationTimestamp) + 2000),
  );

const doctor = async (home: string) =>
  (await report(sandbox, ['doctor', `--installation=${home}`])).findings.filter(({ reason }) =>
    reason.startsWith('Sweep'),
  );

beforeAll(async () => {
  await install(
    'c-home',
    { ...USUAL, match: 'a-*', timeout: '2s' },
    { ...USUAL, match: 'b-*', notice: '1h' },
    { ...USUAL, match: 'b-*', name: 'quick' },
    { ...USUAL, match: 'c-*' },
    { ...USUAL, match: 'e-*', max: 1 },
  );
  // The authorizer and the policies take effect a moment after they are stored.
  for (const name of ['a', 'b', 'quick', 'c', 'e']) {
    const { kubectl } = await sweepOf('c-home', name);
    await eventually(async () =>
      expect((await kubectl('delete', 'serviceaccount/default', '--dry-run=server')).stderr).toContain('may act only'),
    );
  }
}, 240_000);

it.concurrent(
  'gives notice, then deletes, and reports what it deleted, refused and found stuck',
  async () => {
    const [goes, hangs, server, kept, typo] = await sandbox.apply(
      ...['a-goes', 'a-hangs', 'a-server', 'a-kept'].map((name) => namespace(name)),
      namespace('a-typo', { annotations: { [KEEP_UNTIL]: 'soon' } }),
    );
    await createNamespaces(sandbox, 'production');
    await sandbox.apply(
      held('a-hangs'),
      temporalCluster('a-server', 'own'),
      temporalNamespace('production', 'flows', { cluster: { namespace: 'a-server', name: 'own' } }),
    );
    const config = {
      namespace: 'c-home',
      stuckAfter: '8s',
      sweeps: [{ name: 'a', match: 'a-*', olderThan: '1s', mode: 'enforce' }],
    };
    const sweep = await sweepOf('c-home', 'a');
    const tenure = await sandbox.startTenure({
      services: ['watcher', 'namespace'],
      config: { ...config, mode: 'observe' as const, bus: { prefix: 'tenure' } },
    });
    const open = (reason: string, name: string) =>
      eventually(async () => (await tenure.findings({ reason, name }))[0] ?? false);
    await untilOldEnough(typo);

    await step('the first run only gives notice, and its command keeps a namespace', async () => {
      const first = await sweep.run();
      expect(first).toMatchObject({ code: 0, namespaces: [] });
      expect(await sweep.noticeOn(goes)).toMatch(/will delete this namespace.* after 20.*kubectl annotate/s);
      await followRemedy(sandbox, 'SweepDue', await open('SweepDue', 'a-kept'));
      await sweep.untilRunOut(server);
    });
    await step('the second run deletes', async () => {
      const second = await sweep.run();
      expect(outcomesOf(second)).toMatchObject({ 'a-hangs': 'Stuck', 'a-server': 'Refused' });
      expect(sparedOf(second)).toEqual({ 'a-kept': 'Kept', 'a-typo': 'KeepUntilUnreadable' });
      expect(await sweep.noticeOn(kept)).toBeUndefined();
      await expectLive(hangs, server, kept, typo);
      await eventually(() => expectGone(goes));
    });
    await step('status has it all, and each remedy works', async () => {
      const refused = await open('SweepRefused', 'a-server');
      expect(refused.message).toContain('would break what relies on TemporalCluster a-server/own');
      await followRemedy(sandbox, 'SweepRefused', refused, { only: /annotate/ });
      await followRemedy(sandbox, 'SweepRefused', await open('SweepRefused', 'a-typo'));
      const stuck = await open('SweepStuck', 'a-hangs');
      await release(held('a-hangs'));
      await followRemedy(sandbox, 'SweepStuck', stuck, { only: /teardown/, answer: 'y' });
      expect(await sweep.run()).toMatchObject({ code: 0 });
      readRemedy('SweepDeleted', await open('SweepDeleted', 'a-goes'), /Nothing needs to be done/);
      await eventually(async () => expect(await tenure.findings({ reason: 'SweepStuck' })).toEqual([]));
      const history = () => sandbox.cli(['history', '-n', 'a-goes', ...tenure.busArgs]);
      await eventually(async () => expect((await history()).stdout).toContain('SweepDeleted'));
    });
  },
  300_000,
);

it.concurrent('trusts no notice but its own, whatever the annotations or its own clock say', async () => {
  const [slow, quick] = [await sweepOf('c-home', 'b'), await sweepOf('c-home', 'quick')];
  const forged =
    'Tenure will delete this namespace, with everything in it, at its first sweep after 2020-01-01T00:00:00Z.';
  const [target] = await sandbox.apply(
    namespace('b-1', { annotations: { 'sweep.tenure.dev/b': forged, 'sweep.tenure.dev/quick': forged } }),
  );
  await untilOldEnough(target);
  expect(sparedOf(await quick.run())).toEqual({ 'b-1': 'Noticed' });
  await quick.untilRunOut(target);

  // The other sweep's notice has run out, and is copied to this sweep's key.
  await annotate(target, { 'sweep.tenure.dev/b': await quick.noticeOn(target) });
  expect(sparedOf(await slow.run())).toEqual({ 'b-1': 'Noticed' });
  const given = await slow.noticeOn(target);
  expect(sparedOf(await slow.run(withClockOff(30)))).toEqual({ 'b-1': 'Noticed' });
  expect(await slow.noticeOn(target)).toBe(given);

  // The quick sweep's own notice has run out, but the other has promised the owner an hour.
  expect(sparedOf(await quick.run())).toEqual({ 'b-1': 'Noticed' });

  // A notice that someone has hidden from the owner starts again.
  await annotate(target, { 'sweep.tenure.dev/b': null, 'sweep.tenure.dev/quick': null });
  expect(sparedOf(await quick.run())).toEqual({ 'b-1': 'Noticed' });
  await expectLive(target);
});

it.concurrent('is confined by its admission policy to the names that match', async () => {
  const { kubectl } = await sweepOf('c-home', 'c');
  await createNamespaces(sandbox, 'c-1', 'not-c-1');
  await sandbox.apply(configMap('c-1', 'one'), configMap('not-c-1', 'one'), temporalCluster('not-c-1', 'own'));
  const policy = 'tenure-sweep-c.c-home.tenure.dev';
  for (const [line, refusal] of [
    ['delete namespace/not-c-1', /may act only/],
    ['delete namespace/c-home', /may act only/],
    ['delete configmap/one -n not-c-1', /may act only/],
    ['delete temporalcluster/own -n not-c-1', /may act only/],
    ['delete clusterrole/view', /may act only/],
    ['annotate namespace/not-c-1 sweep.tenure.dev/c=x', /may act only/],
    ['annotate namespace/c-home tenure.dev/paused=false', /may act only/],
    ['annotate namespace/c-1 tenure.dev/keep-until=2020-01-01', /nothing in a namespace but/],
    ['label namespace/c-1 team=other', /nothing in a namespace but/],
    [`delete validatingadmissionpolicybinding/${policy}`, /cannot delete/],
    [`delete validatingadmissionpolicy/${policy}`, /cannot delete/],
    ['annotate namespace/c-1 sweep.tenure.dev/c=x', /^$/],
    ['delete configmap/one -n c-1', /^$/],
    ['delete namespace/c-1', /^$/],
  ] as const) {
    const { stderr } = await kubectl(...line.split(' '), '--dry-run=server');
    expect({ line, stderr }).toEqual({ line, stderr: expect.stringMatching(refusal) });
  }
  const asService = ['auth', 'can-i', 'delete', 'namespaces', '--as=system:serviceaccount:c-home:tenure-namespace'];
  expect((await sandbox.kubectl(asService)).stdout).toBe('no\n');
});

it.concurrent('fails, and gives no notice, if more than `max` match', async () => {
  const sweep = await sweepOf('c-home', 'e');
  const both = await sandbox.apply(namespace('e-1'), namespace('e-2'));
  await untilOldEnough(...both);
  expect(await sweep.run()).toMatchObject({ code: 1, namespaces: [] });
  expect(await sweep.noticeOn(both[0])).toBeUndefined();
  const failed = (await doctor('c-home')).find(({ object }) => object.name === 'tenure-sweep-e');
  expect(failed.message).toContain('the limit is 1');
  await followRemedy(sandbox, 'SweepFailed', failed);
});

it.concurrent(
  'only reports until it is switched on, and then obeys the pause',
  async () => {
    const { mode: _, ...reporting } = { ...USUAL, match: 'd-*' };
    await install('home', reporting);
    const [target, hold] = await sandbox.apply(namespace('d-1'), held('d-1'));
    const pause = (value: string | null) => annotate(namespace('home'), { 'tenure.dev/paused': value });
    let sweep = await sweepOf('home', 'd');
    await untilOldEnough(target);

    await step('in observe mode it has no right to delete or to give notice', async () => {
      expect(outcomesOf(await eventually(() => sweep.run()))).toEqual({ 'd-1': 'Planned' });
      expect(new Set(sandbox.writes({ user: sweep.user }).map(({ name }) => name))).toEqual(
        new Set(['tenure-sweep-d-observe']),
      );
      expect((await sweep.kubectl('auth', 'can-i', '--list')).stdout).not.toMatch(/delete|namespaces .*patch/);
      expect(await doctor('home')).toMatchObject([{ reason: 'SweepDue', title: 'Sweep d would delete namespace d-1' }]);
    });
    await step('switched on, it gives no notice while paused, and deletes nothing at once', async () => {
      await install('home', { ...reporting, mode: 'enforce' });
      sweep = await sweepOf('home', 'd');
      await eventually(async () => (await sweep.kubectl('auth', 'can-i', 'delete', 'namespaces')).code === 0);
      await pause('true');
      expect(await eventually(() => sweep.run())).toMatchObject({
        code: 0,
        selection: { note: expect.stringContaining('paused') },
      });
      expect(await sweep.noticeOn(target)).toBeUndefined();
      await pause(null);
      expect(sparedOf(await sweep.run())).toEqual({ 'd-1': 'Noticed' });
      await sweep.untilRunOut(target);
    });
    await step('a pause stops a run that has begun', async () => {
      const running = sweep.run();
      await untilDeleting(hold);
      await pause('true');
      await release(hold);
      expect(await running).toMatchObject({ code: 1, namespaces: [{ message: expect.stringContaining('paused') }] });
      await expectLive(target);
      await pause(null);
      expect(outcomesOf(await sweep.run())).toEqual({ 'd-1': 'Gone' });
      expect(await doctor('home')).toMatchObject([{ reason: 'SweepDeleted' }]);
    });
  },
  300_000,
);

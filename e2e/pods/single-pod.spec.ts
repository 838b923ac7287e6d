import { eventually, namespace, stageIncidents } from '../support';
import { expectAllFourRepairs, expectKept } from './support/history';
import { strikeAndHeal } from './support/incidents';
import { useNode } from './support/node';
import { CURRENT, imagesFor, ON_CALL, Release } from './support/release';

const sandbox = useNode(() => imagesFor(CURRENT));
const release = new Release(sandbox);

it(
  'heals the four incidents in one pod, reaching Temporal by its Service name',
  sandbox.explained(async () => {
    await sandbox.apply(namespace('argocd'));
    await sandbox.startTemporal();
    const [incidents] = await Promise.all([
      stageIncidents(sandbox.client, sandbox.temporal),
      release.deploy(CURRENT, { mode: 'enforce', singlePod: { enabled: true }, ...ON_CALL }),
    ]);
    expect(await release.pods()).toHaveLength(1);
    await release.expectNoRestart(3);

    await strikeAndHeal(incidents);
    await eventually(async () => expectAllFourRepairs(await release.onCall('history')));
    expect(release.refusals()).toEqual([]);
  }),
  300_000,
);

it(
  "keeps a tenant's Pod from NATS' monitoring port",
  sandbox.explained(async () => expect(await release.monitoringSeenByTenant('all')).toMatch(/Connection refused/)),
);

it(
  'keeps its history when the pod is deleted',
  sandbox.explained(async () => {
    const history = () => release.onCall('history');
    const [before, [pod]] = [await history(), await release.pods()];
    await sandbox.remove(pod);
    await eventually(async () => (await sandbox.read(pod)) === undefined);
    expectKept(before, await eventually(history, { interval: 1000 }));
  }),
);

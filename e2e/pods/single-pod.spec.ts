import { eventually, namespace, stageIncidents } from '../support';
import { appliedReasons, strikeAndHeal } from './support/incidents';
import { useNode } from './support/node';
import { CURRENT, imagesFor, Release } from './support/release';

const sandbox = useNode(() => imagesFor(CURRENT));
const release = new Release(sandbox);

it(
  'heals the four incidents in one pod, reaching Temporal by its Service name',
  sandbox.explained(async () => {
    await sandbox.apply(namespace('argocd'));
    await sandbox.startTemporal();
    const [incidents] = await Promise.all([
      stageIncidents(sandbox.client, sandbox.temporal),
      release.deploy(CURRENT, { mode: 'enforce', singlePod: { enabled: true } }),
    ]);
    expect(await release.pods()).toHaveLength(1);
    expect(await release.containers()).toMatchObject(Array(2).fill({ ready: true, restartCount: 0 }));

    await strikeAndHeal(incidents);
    const reasons = incidents.map(({ reason }) => reason).sort();
    await eventually(async () => expect(appliedReasons(await release.exec('all', 'history'))).toEqual(reasons));
    expect(release.refusals()).toEqual([]);
  }),
  300_000,
);

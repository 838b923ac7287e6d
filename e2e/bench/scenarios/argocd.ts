import { apply, namespace, patch, read, remove, startArgoCd } from '@tenure/sandbox';
import { eventually } from '../../support/waiting';
import { range } from '../population';
import { duration, type Scenario } from '../report/rows';
import { Rig } from '../rig';
import { median } from '../statistics';
import { elapsed } from '../timing';

const WAITING = { timeout: 45_000, interval: 25 };

export const argoCd: Scenario = async (scaled) => {
  const rig = await Rig.start({ controllers: true });
  const argo = await startArgoCd(rig.cluster);
  const doomed = range(scaled(3)).map((index) => `ci-${index}`);
  const names = ['shop', 'billing', ...doomed];
  await argo.admit(...names);
  const secret = await argo.register(names, { annotations: { 'tenure.dev/prune': 'missing' } });
  const deployed = (text: string) => eventually(async () => (await argo.deployed('shop')) === text, WAITING);
  await argo.commit('first');
  const [app] = await apply(rig.client, argo.application('shop', 'shop'));
  await deployed('first');
  // Each deletion stands for the first in a while, which the default interval would not hold back either.
  await rig.startTenure({ config: { argocd: { minEditInterval: '5s' } } });

  const [terminating, healing]: [number[], number[]] = [[], []];
  for (const name of doomed) {
    await argo.commit(name);
    terminating.push(
      await elapsed(async () => {
        await remove(rig.client, namespace(name));
        await eventually(async () => !(await read(rig.client, namespace(name))), WAITING);
      }),
    );
    if ((await argo.deployed('shop')) === name) throw new Error('the commit was deployed before the namespace went');
    healing.push(
      await elapsed(async () => {
        // The worst moment for the full sync that a dead namespace breaks, and for a push.
        const now = new Date().toISOString().replace(/\.\d+/, '');
        await patch(rig.client, secret, { metadata: { annotations: { 'argocd.argoproj.io/refresh': now } } });
        await argo.refresh(app);
        await deployed(name);
      }),
    );
  }
  const failures = argo.cacheSyncs().filter((outcome) => outcome === 'failed').length;
  return {
    rows: [
      {
        measure: `Delete to the next commit deployed, median of ${doomed.length}`,
        figure: `**${duration(median(terminating.map((ms, index) => ms + healing[index]!)))}**`,
      },
      { measure: 'Of that, after the namespace had gone', figure: duration(median(healing)) },
      { measure: "Syncs of Argo CD's cache that failed meanwhile", figure: String(failures) },
    ],
  };
};

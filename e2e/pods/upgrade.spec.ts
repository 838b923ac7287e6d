import { eventually, namespace } from '../support';
import { Churn, PROMPT } from './support/churn';
import { appliedReasons } from './support/incidents';
import { useNode } from './support/node';
import { CURRENT, imageOf, imagesFor, Release, RELEASED } from './support/release';

const sandbox = useNode(() => imagesFor(RELEASED, CURRENT));
const release = new Release(sandbox);

const history = () => release.exec('watcher', 'history', '--limit=10000');
const images = async () =>
  (await release.containers()).map(({ image }) => image).filter((image) => image.includes('tenure'));

it(
  'upgrades from the last release during churn, and loses no repair and no history',
  sandbox.explained(async () => {
    await sandbox.apply(namespace('argocd'));
    await Promise.all([sandbox.startTemporal(), release.deploy(RELEASED, { mode: 'enforce', config: PROMPT })]);
    expect(await images()).toEqual(Array(6).fill(imageOf(RELEASED)));

    const churn = new Churn(sandbox);
    let before: { records: object[] };
    await churn.around(async () => {
      await eventually(async () => expect(appliedReasons((before = await history()))).toHaveLength(4), {
        interval: 2000,
      });
      await release.deploy(CURRENT, {}, '--reset-then-reuse-values');
      await eventually(async () => expect(await images()).toEqual(Array(6).fill(imageOf(CURRENT))));
      await churn.nextRound();
    });

    expect((await history()).records).toEqual(expect.arrayContaining(before.records));
    expect(await release.containers()).toMatchObject(Array(7).fill({ ready: true, restartCount: 0 }));
    await eventually(async () => expect(await release.exec('watcher', 'status')).toMatchObject({ findings: [] }));
  }),
  420_000,
);

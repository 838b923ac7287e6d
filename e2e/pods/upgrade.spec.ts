import { claim, eventually, namespace } from '../support';
import { Churn, PROMPT } from './support/churn';
import { expectAllFourRepairs, expectKept, type History } from './support/history';
import { useNode } from './support/node';
import { CURRENT, HOME, imageOf, imagesFor, ON_CALL, Release, RELEASED } from './support/release';

const sandbox = useNode(() => imagesFor(RELEASED, CURRENT));
const release = new Release(sandbox);

const history = () => release.exec('watcher', 'history', '--limit=10000');
const expectNoProblem = ({ findings }) => expect(findings.filter(({ severity }) => severity !== 'info')).toEqual([]);
const images = async () =>
  (await release.containers()).map(({ image }) => image).filter((image) => image.includes('tenure'));

it(
  'upgrades from the last release during churn, and loses no repair and no history',
  sandbox.explained(async () => {
    await sandbox.apply(namespace('argocd'));
    await Promise.all([sandbox.startTemporal(), release.deploy(RELEASED, { mode: 'enforce', config: PROMPT })]);
    expect(await images()).toEqual(Array(6).fill(imageOf(RELEASED)));

    const churn = new Churn(sandbox);
    let before: History;
    await churn.around(async () => {
      await eventually(async () => expectAllFourRepairs((before = await history())), { interval: 2000 });
      expect(await release.deploy(CURRENT, ON_CALL, '--reset-then-reuse-values')).toContain('Move the history');
      await eventually(async () => expect(await images()).toEqual(Array(6).fill(imageOf(CURRENT))));
      await churn.nextRound();
    });

    expectKept(before, await history());
    await release.expectNoRestart(7);
    await eventually(async () => expectNoProblem(await release.exec('watcher', 'status')));
  }),
  420_000,
);

it(
  "moves the history to a volume by the manual's steps, which also close NATS' monitoring port",
  sandbox.explained(async () => {
    const before = await history();
    expect(await release.monitoringSeenByTenant()).toContain('tenure_audit');

    await release.moveHistory('statefulset/tenure-nats');

    expectKept(before, await eventually(() => release.onCall('history', '--limit=10000'), { interval: 1000 }));
    expect(await sandbox.read(claim(HOME, 'data-tenure-nats-0'))).toMatchObject({ status: { phase: 'Bound' } });
    expect(await release.monitoringSeenByTenant()).toMatch(/Connection refused/);
    await eventually(async () => expectNoProblem(await release.onCall('status')), { interval: 1000 });
  }),
  240_000,
);

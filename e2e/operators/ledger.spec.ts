// Deletes things in many ways under the real Capsule, and compares the ledger with what each operator's cloud still has.
import { writeFileSync } from 'node:fs';
import { pause } from '@tenure/async';
import { clusterShelf, type LedgerEntry } from '@tenure/ledger';
import * as real from '@tenure/sandbox';
import pLimit from 'p-limit';
import { Random } from '../faults/random';
import { eventually, namespace, tenant, TENANT_LABEL, testCrds, useSandbox } from '../support';
import { pod } from '../support/stuck';
import type { Health, Operator } from './ledger/operator';
import { BROKER, PLAYED_KINDS, playedCrds } from './ledger/played-kinds';
import { credentialsIn, playOperator } from './ledger/played-operator';
import { hasProvider, providerCrds, startProvider } from './ledger/provider-kubernetes';
import { COUNTS, tally, type Outcome } from './ledger/tally';
import { remaining, WAYS, type Case } from './ledger/ways';
import { startCapsule } from './support/capsule';
import { HOME, refusedRequests, startFromChart } from './support/tenure';

/** For each operator in each case. The last of them is retained. */
const OBJECTS = 4;
const HEALTHS: Health[] = ['healthy', 'slow', 'failing', 'stopped'];
const SLOW = { timeout: 90_000, interval: 1000 };

const random = new Random(process.env.TENURE_TEST_SEED ?? '1');
const sandbox = useSandbox({ crds: [...testCrds(), ...playedCrds(), ...providerCrds()] });
const operators: Operator[] = [];
let asOwner, ledger;
/** The cases that did not run to their end. The figures of the others are still printed. */
const broken = new Map<Case, string>();
const noteBroken = (test: Case) => (error) => void broken.set(test, broken.get(test) ?? `${test.name}: ${error}`);

interface Staged extends Case {
  way: string;
  health: Health;
}

async function stage(name: string, way: string, health: Health): Promise<Staged> {
  const { inTenant, withPod } = WAYS[way];
  if (inTenant) {
    await sandbox.apply(tenant(name));
    await eventually(() => real.apply(asOwner, namespace(name, { labels: { [TENANT_LABEL]: name } })));
    await eventually(async () => expect((await sandbox.read(tenant(name))).status).toMatchObject({ size: 1 }));
  } else await sandbox.apply(namespace(name));
  await sandbox.apply(credentialsIn(name));
  if (withPod) await eventually(() => sandbox.apply(pod(name, 'worker', { grace: 30 })));
  const items = await Promise.all(
    operators.flatMap((operator, kind) =>
      Array.from({ length: OBJECTS }, async (_, index) => {
        const id = { namespace: name, name: `${name}-${kind}-${index}` };
        const thing = { ...id, health, retained: index === OBJECTS - 1, ownCredentials: index === 0 };
        return { operator, thing, object: await operator.create(thing) };
      }),
    ),
  );
  const recover = () => Promise.all(items.map(({ operator, thing }) => operator.heal(thing)));
  return { sandbox, random: random.fork(name), name, items, way, health, recover };
}

const setRunning = (running: boolean) => Promise.all(operators.map((operator) => operator.setRunning(running)));
const untilGone = (cases: Case[]) =>
  Promise.all(
    cases.map((each) =>
      eventually(async () => expect((await remaining(each)).map(({ thing }) => thing)).toEqual([]), SLOW).catch(
        noteBroken(each),
      ),
    ),
  );

/** The cases overlap. Those in a Tenant begin further apart, because Capsule has one worker. */
async function runAll(cases: Staged[]) {
  const startsAt = { inTenant: 0, outside: 0 };
  await Promise.all(
    random.shuffle(cases).map(async (each) => {
      const { inTenant, run } = WAYS[each.way];
      await pause(inTenant ? (startsAt.inTenant += 4000) : (startsAt.outside += 1000));
      await run(each).catch(noteBroken(each));
    }),
  );
}

/** Strips one more object of each kind, and waits for those entries. Tenure has then judged all the earlier objects. */
async function untilJudged() {
  const last = await stage('last', 'tenure release', 'failing');
  await WAYS[last.way].run(last);
  const names = last.items.filter(({ thing }) => !thing.retained).map(({ thing }) => thing.name);
  return eventually(async () => {
    const { entries, unchecked } = await ledger.read();
    expect(entries.map(({ object }) => object.name)).toEqual(expect.arrayContaining(names));
    expect(unchecked).toEqual([]);
    return entries;
  }, SLOW);
}

async function outcomesOf(cases: Staged[], entries: LedgerEntry[]): Promise<Outcome[]> {
  const writes = sandbox
    .requests({ verb: ['patch', 'update'], code: 200 })
    .filter(({ subresource, namespace, name }) => !subresource && name?.startsWith(`${namespace}-`));
  const lastWriter = new Map(writes.map(({ name, user }) => [name, user]));
  return Promise.all(
    cases.flatMap(({ items, way, health }) =>
      items.map(async ({ operator, thing }) => ({
        ...{ name: thing.name, operator: operator.title, way, health, retained: thing.retained },
        stripped: lastWriter.get(thing.name) !== operator.user,
        left: await operator.isLeft(thing),
        entry: entries.find(({ object }) => object.name === thing.name),
      })),
    ),
  );
}

it('records what deletions leak, and not what they clean up', async () => {
  // Its webhooks call the API server for each write in a Tenant. At its default of 20 a second, the cases would starve it.
  const capsule = await startCapsule(sandbox, ['--client-connection-qps=300', '--client-connection-burst=300']);
  asOwner = sandbox.clientFor(capsule.owner);
  for (const kind of PLAYED_KINDS) operators.push(await playOperator(sandbox, kind, random.fork(kind.title)));
  if (hasProvider) operators.push(await startProvider(sandbox, random.fork('provider')));
  await sandbox.apply(BROKER);
  await setRunning(true);
  const tenure = await startFromChart(sandbox, {
    services: ['watcher', 'finalizer'],
    online: true,
    values: { nats: { persistence: { enabled: false } } },
  });
  ledger = clusterShelf(sandbox.client, { namespace: HOME, prefix: tenure.prefix });

  const limit = pLimit(8);
  const plans = Object.entries(WAYS).flatMap(([way, { healths = HEALTHS }]) =>
    healths.map((health) => ({ way, health })),
  );
  const cases = await Promise.all(plans.map(({ way, health }, index) => limit(stage, `case-${index}`, way, health)));

  const running = cases.filter(({ health }) => health !== 'stopped');
  await runAll(running);
  await untilGone(running);

  const stopped = cases.filter(({ health }) => health === 'stopped');
  await setRunning(false);
  await runAll(stopped);
  await untilGone(stopped.filter(({ way }) => way !== 'the object'));
  await pause(5000);
  await setRunning(true);
  await untilGone(stopped);

  const entries = await untilJudged();
  const outcomes = await outcomesOf(
    cases.filter((each) => !broken.has(each)),
    entries,
  );
  process.stdout.write(`\nCapsule ${capsule.version}\n${tally(outcomes)}\n\n`);
  if (process.env.TENURE_TEST_OUTCOMES) writeFileSync(process.env.TENURE_TEST_OUTCOMES, JSON.stringify(outcomes));
  expect([...broken.values()]).toEqual([]);
  // Nothing but the test's own objects guards anything.
  expect(entries.filter(({ object }) => !/-\d-\d$/.test(object.name))).toEqual([]);
  expect(refusedRequests(sandbox)).toEqual([]);
  expect(outcomes.filter(COUNTS.leaked).length).toBeGreaterThanOrEqual(100);
  expect(outcomes.filter(COUNTS['wrongly "is left"'])).toEqual([]);
  expect(outcomes.filter(COUNTS['retained, entered'])).toEqual([]);
  // A patch that comes before the operator has reported any failure looks exactly like a clean deletion.
  expect(outcomes.filter(COUNTS.silent).filter(({ way }) => way !== 'the object, then a patch at once')).toEqual([]);
  // A clean-up that is slow, or that Capsule could have cut short, looks exactly like a leak.
  const isBeyondDoubt = ({ health, way }: Outcome) =>
    health === 'healthy' && (!WAYS[way].inTenant || way === 'tenure teardown');
  expect(outcomes.filter(COUNTS.false).filter(isBeyondDoubt)).toEqual([]);
}, 900_000);

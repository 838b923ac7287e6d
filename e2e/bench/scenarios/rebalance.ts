import { pause } from '@tenure/async';
import type { KubeObject } from '@tenure/kube';
import { createMember, createTenant, memberName } from '../population';
import { duration, number, timeRow, type Scenario } from '../report/rows';
import { Rig } from '../rig';
import { POD_LIMIT, quotaIn, QUOTAS, STANDALONE, untilSize, withQuota } from '../standalone';
import { median } from '../statistics';
import { alternate, atRate, elapsed, Observer } from '../timing';
import { peakMiB } from '../usage';

type Quota = KubeObject & { spec: { hard: { pods: string } } };

/** Longer than the pause that follows a rebalance. */
const REST_MS = 11_000;

export const rebalance: Scenario = async (scaled) => {
  const rig = await Rig.start();
  let size = scaled(3000);
  const { owner, members } = await createTenant(rig, 'team', size, withQuota('Tenant'));
  const service = (await rig.startTenure(STANDALONE)).service('tenant-status');
  await untilSize(rig, 'team', size);
  const quotas = await Observer.start<Quota>(rig, QUOTAS, ({ namespace }) => namespace!);
  let pods = 0;

  function newcomer() {
    const name = memberName('team', size++);
    return quotas.time(name, Boolean, () => createMember(rig, owner, name));
  }

  /** One more Pod in the first namespace changes the share of every other. */
  async function round() {
    await pause(REST_MS);
    const status = { used: { pods: String(++pods) } };
    const shares = members
      .slice(1)
      .map((name) => quotas.when(name, ({ spec }) => spec.hard.pods === String(POD_LIMIT - pods)));
    let [rebalancing, settled] = [true, false];
    const probing = atRate(
      10,
      () => !settled,
      () => elapsed(() => service.get('/healthz')),
    );
    const [ms, newcomers] = await Promise.all([
      elapsed(async () => {
        await rig.client.patch(QUOTAS, quotaIn(members[0]!, 'team'), { status }, { subresource: 'status' });
        await Promise.all(shares);
        rebalancing = false;
      }),
      atRate(1, () => rebalancing, newcomer),
    ]);
    await untilSize(rig, 'team', size);
    settled = true;
    const probes = await probing;
    return { ms, newcomer: Math.max(...newcomers), probe: Math.max(...probes) };
  }

  const { rounds } = await alternate(5, { rounds: round });
  return {
    rows: [
      timeRow(
        'New namespace to its quota, the slowest of a round',
        rounds.map(({ newcomer }) => newcomer),
        2000,
      ),
      timeRow(
        '`/healthz`, the slowest of a round',
        rounds.map(({ probe }) => probe),
        1000,
      ),
      { measure: 'One more Pod to every share right', figure: duration(median(rounds.map(({ ms }) => ms))) },
      { measure: 'Peak memory of `tenant-status`', figure: `${number(peakMiB(service))} MiB` },
    ],
  };
};

import { pause } from '@tenure/async';
import { Namespaces, Tenants, type RawTenant } from '@tenure/events';
import { pathOf } from '@tenure/kube';
import { condition, type Applied } from '@tenure/sandbox';
import { WRITES } from '../../support/audit';
import { eventually } from '../../support/waiting';
import { createMember, createTenant, memberName } from '../population';
import { duration, limitRow, ratioRow, type Scenario } from '../report/rows';
import { Rig } from '../rig';
import { POD_LIMIT, quotaIn, QUOTAS, STANDALONE, untilSize, withQuota } from '../standalone';
import { median } from '../statistics';
import { alternate, atRate, elapsed, Observer } from '../timing';

const lists = (name: string) => (tenant: RawTenant) => tenant.status?.namespaces?.includes(name) ?? false;

const startFloor = (rig: Rig) =>
  rig.startBaseline('status-floor', { ENTRY_CONDITIONS: JSON.stringify([condition('Ready', true, 'Succeeded')]) });

/** Times changes to a Tenant of 100, one at a time, for the floor and for Tenure on a control plane each. */
async function compare(
  count: number,
  target: { atMost?: number },
  stage: (rig: Rig, isFloor: boolean) => Promise<() => Promise<number>>,
) {
  const turn = async (isFloor: boolean) => {
    const one = await stage(await Rig.start(), isFloor);
    return async () => {
      const samples: number[] = [];
      while (samples.length < count) samples.push(await one().finally(() => pause(50)));
      return median(samples);
    };
  };
  const [floor, tenure] = await Promise.all([turn(true), turn(false)]);
  await alternate(1, { floor, tenure });
  const medians = await alternate(5, { floor, tenure });
  return [ratioRow('p50 against floor', medians.tenure, medians.floor, target)];
}

/** It has no target, because by default Tenure waits for Capsule first. With that wait off, this is its own time. */
export const prune: Scenario = async (scaled) => ({
  rows: await compare(scaled(8), {}, async (rig, isFloor) => {
    // It shrinks from 125 to 77.
    const { members } = await createTenant(rig, 'team', 125);
    await (isFloor ? startFloor(rig) : rig.startTenure({ config: { tenants: { capsuleGrace: '0s' } } }));
    const tenants = await Observer.start<RawTenant>(rig, Tenants);
    return async () => {
      const name = members.pop()!;
      await rig.client.delete(Namespaces, { name });
      await pause(50);
      // The namespace controller's last step, without the five seconds that it waits first.
      const path = pathOf(Namespaces, { name }, 'finalize');
      const body = { ...(await rig.client.get(Namespaces, { name })), spec: { finalizers: [] } };
      const finalize = () => rig.client.request('update', { action: `finalize ${name}`, method: 'PUT', path, body });
      return tenants.time('team', (tenant) => !lists(name)(tenant), finalize);
    };
  }),
});

export const newNamespaces: Scenario = async (scaled) => ({
  rows: await compare(scaled(8), { atMost: 10 }, async (rig, isFloor) => {
    // It grows from 75 to 123.
    let size = 75;
    const { owner } = await createTenant(rig, 'team', size, { ...withQuota('Namespace'), listed: isFloor });
    await (isFloor ? startFloor(rig) : rig.startTenure(STANDALONE));
    await untilSize(rig, 'team', size);
    const tenants = await Observer.start<RawTenant>(rig, Tenants);
    return async () => {
      const name = memberName('team', size++);
      const ms = await tenants.time('team', lists(name), () => createMember(rig, owner, name));
      // The quota is made before the namespace is listed. This throws if it was not.
      if (!isFloor) await rig.client.get(QUOTAS, quotaIn(name, 'team'));
      return ms;
    };
  }),
});

/** Tenure's requests from now until `work` has ended and a whole `quietMs` has passed without one. */
async function requestsFor(rig: Rig, quietMs: number, work: () => Promise<unknown>) {
  const since = rig.recordRequests();
  const read = () => since({ service: 'tenant-status' }).filter(({ verb }) => verb !== 'watch');
  await work();
  for (let seen = -1; seen !== (seen = read().length);) await pause(quietMs);
  return read();
}

export const quotaRequests: Scenario = async (scaled) => {
  const rig = await Rig.start({ audit: true });
  const [small, large, shared] = [
    await createTenant(rig, 'small', 10, withQuota('Namespace')),
    await createTenant(rig, 'large', scaled(1000), withQuota('Namespace')),
    await createTenant(rig, 'shared', 100, withQuota('Tenant')),
  ];
  await requestsFor(rig, 1000, async () => {
    await rig.startTenure(STANDALONE);
    for (const { owner, members } of [small, large, shared]) await untilSize(rig, owner.metadata.name, members.length);
  });

  const tenants = await Observer.start<RawTenant>(rig, Tenants);
  const join = async ({ owner }: { owner: Applied }) => {
    const name = `${owner.metadata.name}-newcomer`;
    let ms = 0;
    const requests = await requestsFor(rig, 1500, async () => {
      ms = await tenants.time(owner.metadata.name, lists(name), () => createMember(rig, owner, name));
    });
    // Kubernetes Events are limited by rate, so their number does not depend on the Tenant's size.
    return { ms, count: requests.filter(({ resource }) => resource !== 'events').length };
  };
  const [few, many] = [await join(small), await join(large)];

  const usePod = (index: number) =>
    rig.client.patch(
      QUOTAS,
      quotaIn(shared.members[index]!, 'shared'),
      { status: { used: { pods: '1' } } },
      { subresource: 'status' },
    );
  const isBalanced = async () => {
    const labelSelector = 'projectcapsule.dev/tenant=shared';
    const quotas = await rig.client.list<{ spec: { hard: { pods: string } } }>(QUOTAS, { labelSelector });
    return quotas.filter(({ spec }) => spec.hard.pods === String(POD_LIMIT - 99)).length === 100;
  };
  let settledMs = 0;
  const burst = await requestsFor(rig, 3000, async () => {
    await atRate(50, (index) => index < 100, usePod);
    settledMs = await elapsed(() => eventually(isBalanced));
  });
  const writes = burst.filter(({ verb, resource }) => resource === 'resourcequotas' && WRITES.includes(verb));

  return {
    rows: [
      {
        measure: `Namespace scope: requests for a new namespace, in a Tenant of 10 and of ${large.members.length}`,
        figure: `**${few.count}** and **${many.count}** (${duration(few.ms)} and ${duration(many.ms)})`,
        target: 'the same number',
        metByRound: [few.count === many.count],
      },
      limitRow('Tenant scope: quota writes for 100 usage changes in 2 s, in a Tenant of 100', writes.length, 500),
      { measure: 'Tenant scope: last change to every share right', figure: duration(settledMs) },
    ],
  };
};

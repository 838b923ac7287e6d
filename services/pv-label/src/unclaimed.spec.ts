import { absent, found } from '@tenure/errors';
import { TENANT_LABEL, Volumes } from '@tenure/events';
import { unclaimed } from './unclaimed';

const createdAt = '2026-01-01T00:00:00Z';
const tenant = { name: 'acme', uid: 'acme-uid' };
const namespace = { name: 'shop', tenantOwners: [tenant] };
const [restored, chosen] = [{ 'velero.io/dynamic-pv-restore': 'shop.data.x1' }, { tier: 'fast' }];

it.each([
  ['warns at once of a restored volume', { labels: restored, minutes: 0 }, ['warning'], 1],
  ['mentions a volume with labels of its own that has waited long', { labels: chosen }, ['info'], 1],
  ['says nothing if the claim exists', { labels: restored, claim: found({}) }, [], 1],
  ['reads nothing while the claim may be about to be made', { labels: chosen, minutes: 9 }, [], 0],
  ['reads nothing for a volume with no other label', { labels: {} }, [], 0],
  ["reads nothing for Kubernetes' own labels", { labels: { 'topology.kubernetes.io/zone': 'a' } }, [], 0],
  ['reads nothing for a bound volume', { labels: restored, uid: 'claim-uid' }, [], 0],
])('%s', async (_, { labels, minutes = 11, claim = absent, uid }, severities, expectedReads) => {
  const volume = Volumes.project({
    metadata: {
      name: 'data',
      uid: 'volume-uid',
      resourceVersion: '1',
      creationTimestamp: createdAt,
      labels: { ...labels, [TENANT_LABEL]: 'acme' },
    },
    spec: { claimRef: { namespace: 'shop', name: 'data', uid } },
  });
  let reads = 0;
  const context = { now: () => Date.parse(createdAt) + minutes * 60_000, confirm: () => (reads++, claim) };
  const { findings = [] } = await unclaimed({ volume, namespace, tenant }, context);
  expect([findings.map(({ severity }) => severity), reads]).toEqual([severities, expectedReads]);
});

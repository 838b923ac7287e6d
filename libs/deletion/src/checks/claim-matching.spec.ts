import { TENANT_LABEL } from '@tenure/events';
import { heirOf, ownershipOf, waitOf } from './claim-matching';

const [EARLY, LATE] = ['2026-01-01T00:00:00Z', '2026-06-01T00:00:00Z'];
const volume = ({ from = 'shop', label = undefined, phase = 'Released', created = EARLY, ...spec } = {}) => ({
  metadata: { name: 'disk', creationTimestamp: created, labels: label && { [TENANT_LABEL]: label } },
  spec: {
    ...{ capacity: { storage: '1Gi' }, persistentVolumeReclaimPolicy: 'Retain' },
    ...{ claimRef: { namespace: from, name: 'data', uid: 'old' }, ...spec },
  },
  status: { phase },
});
const claim = (spec = {}) => ({
  metadata: { namespace: 'shop', name: 'data', uid: 'new' },
  spec: { resources: { requests: { storage: '1024Mi' } }, ...spec },
});
const namespace = (name: string, tenant?: string, createdAt = LATE) => ({
  ...{ name, createdAt },
  tenantOwners: tenant ? [{ name: tenant, uid: tenant }] : [],
});

it.each([
  ['a volume with its name', claim(), [volume()], false, 'reserved'],
  ['nothing, if a provisioner will serve it', claim(), [volume()], true, undefined],
  ['a volume that it names, whatever its class', claim({ volumeName: 'disk' }), [volume()], true, 'names'],
  [
    'nothing, if a volume is free',
    claim(),
    [volume(), volume({ phase: 'Available', claimRef: null })],
    false,
    undefined,
  ],
  ['nothing that is too small', claim(), [volume({ capacity: { storage: '1G' } })], false, undefined],
  ['the only volume that fits it', claim(), [volume({ from: 'other' })], false, 'suits'],
  ['nothing of another class', claim(), [volume({ from: 'other', storageClassName: 'fast' })], false, undefined],
  [
    'nothing, once the old UID has been removed',
    claim({ volumeName: 'disk' }),
    [volume({ claimRef: { namespace: 'shop', name: 'data' } })],
    false,
    undefined,
  ],
  [
    'nothing that its selector misses',
    claim({ selector: { matchLabels: { a: 'b' } } }),
    [volume({ from: 'other' })],
    false,
    undefined,
  ],
])('a claim waits for %s', (_, waiting, volumes, hasProvisioner, how) => {
  expect(waitOf(waiting, volumes, hasProvisioner)?.how).toBe(how);
});

it.each([
  ['names the volume', { volumeName: 'disk' }, true],
  ['fits the volume', {}, true],
  ['names another volume', { volumeName: 'other' }, false],
])("a claim that has the old claim's name and %s", (_, spec, comesFirst) => {
  const namesake = claim(spec);
  const stranger = { metadata: { namespace: 'other', name: 'data', uid: 'stranger' }, spec: { volumeName: 'disk' } };
  expect(heirOf(volume(), stranger, [stranger, namesake])).toBe(comesFirst ? namesake : undefined);
  expect(heirOf(volume(), namesake, [stranger, namesake])).toBeUndefined();
});

it.each([
  ['own', { created: LATE }, namespace('shop', 'a', EARLY), undefined],
  ['may', { label: 'a' }, namespace('shop', 'a'), undefined],
  ['may', { from: 'other' }, namespace('shop'), undefined],
  ['may', { from: 'other' }, namespace('shop', 'a'), namespace('other', 'a')],
  ['foreign', { label: 'b', created: LATE }, namespace('shop', 'a', EARLY), undefined],
  ['foreign', { label: 'b' }, namespace('shop'), undefined],
  ['foreign', { from: 'other' }, namespace('shop', 'a'), undefined],
  ['foreign', { from: 'other', label: 'a' }, namespace('shop', 'a'), namespace('other', 'b')],
])('the data is %s for %j in %j', (verdict, fields, home, former) => {
  expect(ownershipOf(volume(fields), home, former).verdict).toBe(verdict);
});

// What a restore or a reinstall of Capsule leaves. The controller manager is off, which holds open the moment before it acts.
import { TENANT_CRD } from '@tenure/sandbox';
import {
  claim,
  eventually,
  followRemedy,
  namespace,
  readRemedy,
  tenant,
  TENANT_LABEL,
  useSandbox,
  volume,
} from '../support';

const sandbox = useSandbox({ nats: false, controllers: false });

async function doctor(reason: string, ...args: string[]) {
  const { findings } = JSON.parse((await sandbox.cli(['doctor', ...args, '-o', 'json'])).stdout);
  return findings.filter((each) => each.reason === reason);
}

it('says that a restored volume waits for a claim that Capsule may have refused, though it is labelled', async () => {
  const [owner] = await sandbox.apply(tenant('restoring'));
  const reserved = (name: string, labels = {}) =>
    volume(name, { claim: { namespace: 'db', name }, labels: { [TENANT_LABEL]: 'restoring', ...labels } });
  await sandbox.apply(
    namespace('db', { tenant: owner }),
    reserved('restored', { 'velero.io/dynamic-pv-restore': 'db.restored.x1' }),
    reserved('plain'),
  );

  const findings = await doctor('VolumeUnclaimed', '-n', 'db');
  expect(findings).toMatchObject([{ severity: 'warning', object: { name: 'restored' } }]);
  expect(findings[0].message).toMatch(/db\/restored, which does not exist.*selector, and no label/);
  expect(await sandbox.requests({ resource: 'persistentvolumeclaims', name: 'plain' })).toEqual([]);

  readRemedy('VolumeUnclaimed', findings[0], /volumeName restored and no selector/);
  await sandbox.apply(claim('db', 'restored', { volume: 'restored' }));
  expect(await doctor('VolumeUnclaimed', '-n', 'db')).toEqual([]);
});

it('reports each stage of reinstalling the Tenant CRD as an error, and its remedies save the namespace', async () => {
  const [owner] = await sandbox.apply(tenant('acme'));
  const [unlinked, relinked, lost] = await sandbox.apply(
    ...['unlinked', 'relinked', 'lost'].map((name) => namespace(name, { tenant: owner })),
  );
  async function errorOn({ metadata: { name } }, words: RegExp) {
    const findings = await doctor('TenantMembershipBroken', '-n', name);
    expect(findings).toMatchObject([{ severity: 'error', message: expect.stringMatching(words) }]);
    return findings[0];
  }

  await sandbox.remove(TENANT_CRD);
  await eventually(
    async () => (await sandbox.kubectl(['get', '--raw', '/apis/capsule.clastix.io/v1beta2'])).code === 1,
  );
  const whileGone = await errorOn(
    unlinked,
    /CRD is not installed. Once the CRD is installed, the garbage collector deletes/,
  );
  await followRemedy(sandbox, 'TenantMembershipBroken', whileGone);

  await eventually(async () => !(await sandbox.read(TENANT_CRD)));
  await sandbox.cluster.installCrds(TENANT_CRD);
  await errorOn(relinked, /does not exist.*garbage collector is about to delete it/);

  await sandbox.apply(tenant('acme'));
  const stale = await errorOn(relinked, /UID of an earlier Tenant.*garbage collector is about to delete it/);
  await followRemedy(sandbox, 'TenantMembershipBroken', stale);

  await sandbox.cluster.controllerManager.start();
  const isGoing = async (object) => {
    const live = await sandbox.read(object);
    return !live || live.metadata.deletionTimestamp !== undefined;
  };
  await eventually(() => isGoing(lost));
  expect([await isGoing(unlinked), await isGoing(relinked)]).toEqual([false, false]);
  await sandbox.cluster.controllerManager.stop();
});

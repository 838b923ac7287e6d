// Volumes of other namespaces that would stop working, because their driver, Secret or server is in this one.
import { Namespaces } from '@tenure/events';
import { next, refTo } from '@tenure/findings';
import { keyOf } from '@tenure/kube';
import { command, someOf } from '@tenure/text';
import { groupBy } from '../../read/group-by';
import { refOf } from '../../read/item';
import { workloadsOfDriver } from '../drivers';
import type { NamespaceFacts, StoredVolume } from '../facts';
import { allNamespaces } from '../marks';
import type { Risk } from '../types';

export function storageBreaks(facts: NamespaceFacts): Risk[] {
  const { name } = facts.namespace.metadata;
  const ofOthers = facts.volumes.filter(({ volume }) => volume.claim && volume.claim.namespace !== name);
  const claims = (volumes: StoredVolume[]): string =>
    someOf(
      volumes.flatMap(({ volume }) => (volume.claim ? keyOf(volume.claim) : [])),
      5,
    );
  // A retained volume outlives its namespace, and still needs its driver.
  const reliersOf = (volumes: StoredVolume[]): string[] | undefined =>
    allNamespaces(volumes.map((each) => (each.awaitsProvisioner ? each.volume.claim?.namespace : undefined)));
  const steps = [
    next.reads(
      `Keep namespace ${name} while those volumes are needed. See the volumes.`,
      command('kubectl', 'get', 'persistentvolumes'),
    ),
  ];
  const drivers = [...groupBy(ofOthers, ({ driver }) => (driver ? [driver] : []))].flatMap(([driver, volumes]) =>
    workloadsOfDriver(driver, facts).map((item) => ({
      object: refOf(item),
      message: `This workload may run storage driver ${driver}, whose volumes other namespaces use: claim ${claims(volumes)}. Those could no longer be mounted or deleted.`,
      steps,
      reliers: reliersOf(volumes),
    })),
  );
  const relying = ofOthers.filter(({ reliesOn }) => reliesOn.includes(name));
  const message = `Volumes of other namespaces need a Secret or a server in this namespace: claim ${claims(relying)}.`;
  return [
    ...drivers,
    ...(relying.length > 0
      ? [{ object: refTo(Namespaces, { name }), message, steps, reliers: reliersOf(relying) }]
      : []),
  ];
}

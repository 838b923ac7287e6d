// Volumes of other namespaces that would stop working, because their driver, Secret or server is in this one.
import { Namespaces } from '@tenure/events';
import { next, refTo } from '@tenure/findings';
import { keyOf } from '@tenure/kube';
import { command, someOf } from '@tenure/text';
import { areAkin, wordsOf } from '../../controllers/clues';
import { groupBy } from '../../read/group-by';
import { refOf, type Item } from '../../read/item';
import type { NamespaceFacts, StoredVolume } from '../facts';
import type { Risk } from '../types';
import { accountOf, podSpecOf } from '../workloads';

/** A driver's own Pods carry its name in a flag, a variable or the path of its socket. Its users' Pods do not. */
function namesDriver(item: Item, driver: string): boolean {
  const { containers = [], volumes } = podSpecOf(item) ?? {};
  return [
    ...containers.flatMap(({ args, command, env }) => [
      ...(args ?? []),
      ...(command ?? []),
      ...(env ?? []).map(({ value }) => value),
    ]),
    ...(volumes ?? []).map(({ hostPath }) => hostPath?.path),
  ].some((text) => text?.includes(driver));
}

/** An account that may provision volumes serves a driver that it is named after, and any driver that no account is. */
function provisions(item: Item, driver: string, { provisioners, namespace }: NamespaceFacts): boolean {
  const account = keyOf({ namespace: namespace.metadata.name, name: accountOf(item) });
  const resembles = (...names: string[]): boolean =>
    wordsOf(...names).some((word) => wordsOf(driver).some((each) => areAkin(word, each)));
  return (
    provisioners.includes(account) &&
    (resembles(account, item.object.metadata.name) || !provisioners.some((each) => resembles(each)))
  );
}

export function storageBreaks(facts: NamespaceFacts): Risk[] {
  const { name } = facts.namespace.metadata;
  const ofOthers = facts.volumes.filter(({ volume }) => volume.claim && volume.claim.namespace !== name);
  const claims = (volumes: StoredVolume[]): string =>
    someOf(
      volumes.flatMap(({ volume }) => (volume.claim ? keyOf(volume.claim) : [])),
      5,
    );
  const steps = [
    next.reads(
      `Keep ${name} while those volumes are needed. See the volumes.`,
      command('kubectl', 'get', 'persistentvolumes'),
    ),
  ];
  const uids = new Set(facts.items.filter(podSpecOf).map(({ object }) => object.metadata.uid));
  const workloads = facts.items.filter(
    (item) => podSpecOf(item) && !item.object.metadata.ownerReferences?.some(({ uid }) => uids.has(uid)),
  );
  const drivers = [...groupBy(ofOthers, ({ driver }) => (driver ? [driver] : []))].flatMap(([driver, volumes]) =>
    workloads
      .filter((item) => namesDriver(item, driver) || provisions(item, driver, facts))
      .map((item) => ({
        object: refOf(item),
        message: `This workload may run storage driver ${driver}, whose volumes other namespaces use: claim ${claims(volumes)}. Those could no longer be mounted or deleted.`,
        steps,
      })),
  );
  const relying = ofOthers.filter(({ reliesOn }) => reliesOn.includes(name));
  const message = `Volumes of other namespaces need a Secret or a server in it: claim ${claims(relying)}.`;
  return [...drivers, ...(relying.length > 0 ? [{ object: refTo(Namespaces, { name }), message, steps }] : [])];
}

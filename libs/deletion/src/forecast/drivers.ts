// Which workloads of a namespace run a storage driver, and which volumes a driver deletes after it.
import { keyOf } from '@tenure/kube';
import { areAkin, wordsOf } from '../controllers/clues';
import type { Item } from '../read/item';
import type { NamespaceFacts, StoredVolume } from './facts';
import { accountOf, podSpecOf } from './workloads';

const DRIVER_SETTING = /provisioner|driver|plugins/i;

/**
 * A driver's own Pods carry its name in a flag, a variable or the path of its socket. Its users' Pods do not. A name with
 * no domain, such as `nfs`, is an ordinary word, so it counts only in a setting that is about a driver.
 */
function namesDriver(item: Item, driver: string): boolean {
  const { containers = [], volumes = [] } = podSpecOf(item) ?? {};
  return [
    ...containers.flatMap(({ args, command, env }) => [
      [...command, ...args].join(' '),
      ...env.map(({ name, value = '' }) => `${name}=${value}`),
    ]),
    ...volumes.map(({ hostPath }) => hostPath.path),
  ].some((setting) => setting.includes(driver) && (driver.includes('.') || DRIVER_SETTING.test(setting)));
}

/** An account that may provision volumes serves a driver that it is named after, and any driver that no account is. */
function provisions(item: Item, driver: string, provisioners: string[]): boolean {
  const { namespace, name } = item.object.metadata;
  const account = keyOf({ namespace, name: accountOf(item) });
  const resembles = (...names: string[]): boolean =>
    wordsOf(...names).some((word) => wordsOf(driver).some((each) => areAkin(word, each)));
  return provisioners.includes(account) && (resembles(account, name) || !provisioners.some((each) => resembles(each)));
}

/** Whether a provisioner deletes the volume once this namespace's claim has gone. */
export const goesAfter = (namespace: string, { volume: { claim }, awaitsProvisioner }: StoredVolume): boolean =>
  awaitsProvisioner && claim?.namespace === namespace && claim.uid !== undefined;

/** The workloads that may run this driver, without the Pods and ReplicaSets that they own. */
export function workloadsOfDriver(
  driver: string,
  { items, provisioners }: Pick<NamespaceFacts, 'items' | 'provisioners'>,
): Item[] {
  const workloads = items.filter(podSpecOf);
  const uids = new Set(workloads.map(({ object }) => object.metadata.uid));
  return workloads
    .filter(({ object }) => !object.metadata.ownerReferences?.some(({ uid }) => uids.has(uid)))
    .filter((item) => namesDriver(item, driver) || provisions(item, driver, provisioners));
}

import { pause } from '@tenure/async';
import { tenant, tenantStatus } from '@tenure/sandbox';
import { spacesOf } from '../world/fields';
import type { Stored } from '../world/history';
import type { World } from '../world/world';

/** The Tenant that Capsule keeps up with. In the others it is as slow as in the incident, and takes no entry out. */
export const HEALTHY_TENANT = 'fir';
/** Under the five seconds that Tenure gives it. */
const KEEPING_UP_MS = 3000;

const ownerOf = (namespace?: Stored) => namespace?.metadata.ownerReferences?.[0];

const membersOf = (world: World, { metadata }: Stored): string[] =>
  world.history
    .all('namespaces')
    .filter((each) => ownerOf(each)?.uid === metadata.uid)
    .map((each) => each.metadata.name);

/** Adds to the status the namespaces that it lacks, and `also`. */
function add(world: World, name: string, also: string[] = []) {
  const addMissing = (live: Stored) => {
    const listed = [...new Set([...spacesOf(live), ...membersOf(world, live), ...also])];
    return listed.length > spacesOf(live).length ? { status: tenantStatus(listed) } : undefined;
  };
  return world.update(tenant(name), addMissing, 'status');
}

async function rebuild(world: World) {
  const startedAt = Date.now();
  // Long enough for a Tenure that did not wait to get there first.
  await pause(300);
  await world.update(tenant(HEALTHY_TENANT), (live) => ({ status: tenantStatus(membersOf(world, live)) }), 'status');
  if (Date.now() - startedAt > KEEPING_UP_MS) world.neglected.add(HEALTHY_TENANT);
}

/** Capsule looks when a namespace joins or goes and when the Tenant's annotations change, never at a write to the status. */
export function playCapsule(world: World) {
  const writtenBack = new Set<string>();
  world.history.listeners.push(({ plural, key, before, after }) => {
    const annotations = (object?: Stored) => JSON.stringify(object?.metadata.annotations);
    const owner = plural === 'namespaces' ? ownerOf(after ?? before)?.name : undefined;
    if (owner === HEALTHY_TENANT && !(before && after)) void rebuild(world);
    else if (owner && after && !ownerOf(before)) void add(world, owner);
    if (plural !== 'tenants' || !after) return;
    if (annotations(after) !== annotations(before)) void add(world, key);

    // A slow reconcile writes back, from the snapshot that it began with, what was pruned meanwhile. Here once a Tenant.
    const pruned = before ? spacesOf(before).filter((name) => !spacesOf(after).includes(name)) : [];
    if (key === HEALTHY_TENANT || pruned.length === 0 || writtenBack.has(after.metadata.uid)) return;
    writtenBack.add(after.metadata.uid);
    void add(world, key, pruned);
  });
}

import type { BusSession, Cache } from '@tenure/bus';
import { decodeEvent, Namespaces, soleTenantOwner, Tenants, type Namespace } from '@tenure/events';
import { homeOf, type Finding } from '@tenure/findings';
import { isNamespaceName } from '@tenure/kube';

/** Not every service caches namespaces. The stream has them all, and for five minutes also those that have gone. */
async function lastSeen(name: string, cache: Cache, session: BusSession): Promise<Namespace | undefined> {
  const cached = cache.holds(Namespaces) ? cache.get(Namespaces, { name }) : undefined;
  if (cached?.state === 'found') return cached.value;
  const subject = session.subjects.object(Namespaces, name);
  const message = await session.lastMessage('events', subject);
  const event = message && decodeEvent(session.subjects, Namespaces, subject, message.data).event;
  return event?.type === 'updated' || event?.type === 'deleted' ? (event.object as Namespace | undefined) : undefined;
}

/**
 * The Tenant that a finding's object is, or that owns its namespace. An object in no namespace, such as a volume, counts
 * as in the one that its finding is about. An Argo CD Secret has no Tenant, whoever owns the namespaces that it lists.
 */
export async function tenantOf(finding: Finding, cache: Cache, session: BusSession): Promise<string | undefined> {
  const { object, namespaces = [] } = finding;
  if (object.kind === Tenants.kind) return object.name;
  const name = homeOf(object) ?? (namespaces.length === 1 ? namespaces[0] : undefined);
  const home = name !== undefined && isNamespaceName(name) ? await lastSeen(name, cache, session) : undefined;
  return home && soleTenantOwner(home)?.name;
}

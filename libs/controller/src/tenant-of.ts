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
 * An object in no namespace, such as a volume, counts as in the one that its finding is about. An Argo CD Secret counts
 * as in its own, whoever owns the namespaces that it lists.
 */
function homeOfFinding({ object, namespaces = [] }: Finding): string | undefined {
  const name = homeOf(object) ?? (namespaces.length === 1 ? namespaces[0] : undefined);
  return name !== undefined && isNamespaceName(name) ? name : undefined;
}

const tenantIn = ({ object }: Finding, home: Namespace | undefined): string | undefined =>
  object.kind === Tenants.kind ? object.name : home && soleTenantOwner(home)?.name;

/** The Tenant that a finding's object is, or that owns its namespace. */
export async function tenantOf(finding: Finding, cache: Cache, session: BusSession): Promise<string | undefined> {
  const name = finding.object.kind === Tenants.kind ? undefined : homeOfFinding(finding);
  return tenantIn(finding, name === undefined ? undefined : await lastSeen(name, cache, session));
}

/** The same for a command, whose cache has every namespace that its user may read. */
export function cachedTenantOf(finding: Finding, cache: Cache): string | undefined {
  const home = cache.get(Namespaces, { name: homeOfFinding(finding) ?? '' });
  return tenantIn(finding, home.state === 'found' ? home.value : undefined);
}

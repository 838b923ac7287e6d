import { Injectable } from '@nestjs/common';
import { digestOf, type Namespace, type Tenant } from '@tenure/events';
import { LRUCache } from 'lru-cache';

const MOST_REMEMBERED = 10_000;

/**
 * The last resourceVersion of each namespace that changed lately, deleted ones included. A status entry may have no UID,
 * so only this can tell a namespace that came and went again from a stale entry that someone wrote back.
 */
@Injectable()
export class NamespaceVersions {
  private readonly versions = new LRUCache<string, string>({ max: MOST_REMEMBERED });

  note({ name, resourceVersion }: Namespace): void {
    this.versions.set(name, resourceVersion);
  }

  /** Two repairs of these entries get the same key only if none of their namespaces has changed in between. */
  undoKey(tenant: Tenant, names: readonly string[]): string {
    const uids = new Map(tenant.spaces.map(({ name, uid }) => [name, uid]));
    return digestOf(names.toSorted().map((name) => [name, uids.get(name), this.versions.peek(name)]));
  }
}

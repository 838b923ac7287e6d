import type { Tenant } from '@tenure/events';
import { LRUCache } from 'lru-cache';
import type { QuotaChange } from './quota-changes';
import { showsFailure } from './wanted-status';

const COOLDOWN_PER_QUOTA_MS = 20;
const LONGEST_COOLDOWN_MS = 10_000;
const MOST_TENANTS = 10_000;

/** The rebalancing that one reconcile does. */
export interface Batch {
  /** Zero unless the reconcile began during a cooldown. */
  cooldownUntil: number;
  /** The most quotas that any of its inspections has rebalanced. */
  size: number;
}

/**
 * At Tenant scope one new Pod changes every namespace's share. So a batch of rebalancing is followed by a cooldown in
 * proportion to its size, and all changes in usage meanwhile share the next batch. Other quota writes do not wait.
 */
export class Rebalancing {
  /** When each Tenant's cooldown ends, by UID. The entry expires at that time. */
  private readonly cooldowns = new LRUCache<string, number>({ max: MOST_TENANTS, ttl: LONGEST_COOLDOWN_MS });

  begin(tenant: Tenant): Batch {
    return { cooldownUntil: this.cooldowns.get(tenant.uid) ?? 0, size: 0 };
  }

  /**
   * The changes to make in this reconcile. A namespace that refuses writes is always tried, or it would seem to have
   * recovered.
   */
  admit(tenant: Tenant, changes: QuotaChange[], batch: Batch): QuotaChange[] {
    if (batch.cooldownUntil === 0) return changes;
    const refusing = new Set(tenant.spaces.filter(showsFailure).map(({ name }) => name));
    return changes.filter(({ purpose, namespace }) => purpose !== 'rebalance' || refusing.has(namespace));
  }

  /**
   * Call this in every inspection. The last one follows the batch's last write, and the cooldown is counted from there.
   */
  record(tenant: Tenant, changes: QuotaChange[], batch: Batch, now: number): void {
    if (batch.cooldownUntil > 0) return;
    batch.size = Math.max(batch.size, changes.filter(({ purpose }) => purpose === 'rebalance').length);
    const ttl = Math.min(batch.size * COOLDOWN_PER_QUOTA_MS, LONGEST_COOLDOWN_MS);
    if (ttl > 0) this.cooldowns.set(tenant.uid, now + ttl, { ttl });
  }
}

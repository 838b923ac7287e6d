import { asksTheSame, type Context, type Verdict } from '@tenure/controller';
import { found } from '@tenure/errors';
import { TenantIdentities, type Quota } from '@tenure/events';
import { confirmed, namespacesByOwner, type NamespaceLookups } from './namespace-lookups';
import { reliedOn, type QuotaChange } from './quota-changes';
import { quotasIn, type TenantSnapshot } from './snapshot';
import { quotaRepair } from './standalone-verdicts';

/** A new namespace waits for at most one step. */
export const NAMESPACES_PER_STEP = 100;

type ChangesIn = (lookups: NamespaceLookups, quotas: Quota[]) => QuotaChange[];

/**
 * Spreads quota writes in many namespaces over the inspections of one reconcile. A new namespace has no limits until its
 * quota is made, so each step also takes the namespaces that have joined since the last one.
 */
export class QuotaRollout {
  /** The namespaces as the steps have acted on them, and the others as they were at the start. */
  readonly lookups;
  private readonly waiting: string[];
  /** The namespaces that have had a write in some step. */
  private readonly tried = new Set<string>();

  constructor(
    private readonly start: TenantSnapshot,
    private readonly changesIn: ChangesIn,
  ) {
    this.lookups = new Map(start.lookups);
    this.waiting = [...new Set(changesIn(start.lookups, start.quotas).map(({ namespace }) => namespace))];
  }

  /**
   * Decides the next step afresh. After the last there is no verdict. Each verdict holds a repair that has not been tried,
   * so another inspection follows it, and it is never the one that is stored.
   */
  async next(context: Context): Promise<Verdict | undefined> {
    while (this.waiting.length > 0) {
      const names = new Set(this.waiting.splice(0, NAMESPACES_PER_STEP));
      const seen = new Map([
        ...(await this.joined(context)),
        ...[...this.start.lookups].filter(([name]) => names.has(name)),
      ]);
      // The quotas are taken once. One that changed during the live reads could make a write due that they do not cover.
      const quotas = quotasIn(seen, context);
      const step = await confirmed(seen, reliedOn(this.changesIn(seen, quotas)), context);
      for (const [name, lookup] of step) this.lookups.set(name, lookup);
      const changes = this.changesIn(step, quotas);
      if (changes.every(({ namespace }) => this.tried.has(namespace))) continue;
      for (const { namespace } of changes) this.tried.add(namespace);
      return { repairs: changes.map((change) => quotaRepair(this.start.tenant, change, step)) };
    }
    return undefined;
  }

  /**
   * The namespaces that have joined since the start, if any of them needs a write. The Tenant was read before they joined,
   * so they are left to the next reconcile unless it is still the same.
   */
  private async joined(context: Context): Promise<NamespaceLookups> {
    const { tenant, lookups } = this.start;
    const members = context.find(namespacesByOwner, tenant.name).filter(({ name }) => !lookups.has(name));
    const joined = new Map(members.map((each) => [each.name, found(each)]));
    if (this.changesIn(joined, quotasIn(joined, context)).length === 0) return new Map();
    const live = await context.confirm(TenantIdentities, tenant);
    return live.state === 'found' && asksTheSame(live.value, tenant) ? joined : new Map();
  }
}

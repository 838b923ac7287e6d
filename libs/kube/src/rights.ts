import { TenureError } from '@tenure/errors';
import { LRUCache } from 'lru-cache';
import type { KubeReader } from './reader';
import { groupOf, qualifiedPlural, type ObjectId, type Resource } from './resources';

const GRANTED_MS = 5 * 60_000;

/** Checks a right that an installation may withhold before it is used, so that lacking it causes no 403. */
export class OptionalRights {
  private readonly answers = new LRUCache<string, boolean>({ max: 10_000, ttl: GRANTED_MS });

  /** A refusal is remembered for `refusedMs`, which must be above 0. */
  constructor(private readonly refusedMs: number) {}

  /** Throws a Denied error that names the right, unless Tenure has it. */
  async require(
    api: KubeReader,
    verb: string,
    target: Pick<Resource, 'apiVersion' | 'plural'>,
    { namespace, name }: Partial<ObjectId> = {},
  ): Promise<void> {
    const right = [verb, qualifiedPlural(target), name, namespace && `in ${namespace}`].filter(Boolean).join(' ');
    let allowed = this.answers.get(right);
    if (allowed === undefined) {
      const asked = { verb, group: groupOf(target.apiVersion), resource: target.plural, namespace, name };
      ({ allowed } = await api.accessReview(asked));
      this.answers.set(right, allowed, { ttl: allowed ? GRANTED_MS : this.refusedMs });
    }
    if (!allowed) throw new TenureError('Denied', 'Forbidden', `Tenure lacks the right to ${right}`);
  }
}

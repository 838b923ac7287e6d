import type { Type } from '@nestjs/common';
import { on, type Context, type Reconciler, type Verdict } from '@tenure/controller';
import { known, TenureError } from '@tenure/errors';
import { Namespaces, type Identity } from '@tenure/events';
import { refTo } from '@tenure/findings';
import { isNamespaceName, type ObjectId } from '@tenure/kube';
import { someOf } from '@tenure/text';
import { Evidence } from '../evidence/evidence';
import { finding } from '../manifest';
import { describeReferences, REFERRERS, type Referrer } from './references';

/** Time for one kind's watch to catch up with another's, and for an installer to get to its next manifest. */
const SETTLE_MS = 5000;

interface Suspicion {
  names: string;
  since: number;
  confirmed?: boolean;
}

/** Reports objects of one kind that point into a namespace that does not exist. */
export class DanglingReferences implements Reconciler {
  readonly name;
  readonly kind;
  readonly triggers;
  private readonly suspicions = new WeakMap<Identity, Suspicion>();

  constructor(private readonly referrer: Referrer) {
    this.name = `references-${referrer.kind.token}`;
    this.kind = referrer.kind;
    this.triggers = [on(Namespaces, ({ name }, cache) => cache.find(referrer.byNamespace, name))];
  }

  isHealthy(object: Identity): boolean {
    return this.referrer.references(object).every(({ onlyAsRisk }) => onlyAsRisk);
  }

  async inspect(id: ObjectId, context: Context): Promise<Verdict> {
    const { referrer, kind } = this;
    const object = known(context.get(kind, id));
    if (!object || object.deletedAt) return {};
    const dangling = referrer
      .references(object)
      .filter(({ namespace: name, onlyAsRisk }) => !onlyAsRisk && !known(context.get(Namespaces, { name })));
    const namespaces = [...new Set(dangling.map(({ namespace }) => namespace))];
    if (namespaces.length === 0) {
      this.suspicions.delete(object);
      return {};
    }
    if (!(await this.areGone(object, namespaces, context))) return { requeueAfterMs: SETTLE_MS };
    const found = finding('DanglingReference', refTo(kind, object), {
      severity: object.ignored ? 'info' : referrer.severity,
      message: describeReferences(dangling, `There is no namespace ${someOf(namespaces)}.`),
      remedy: referrer.remedy(object, namespaces, `If ${someOf(namespaces)} will not come back`),
      namespaces,
    });
    return { findings: [found] };
  }

  /** The cache may hold an object and not yet its new namespace, so absence must last, and is then read live, once. */
  private async areGone(object: Identity, namespaces: string[], context: Context): Promise<boolean> {
    const names = namespaces.join();
    const earlier = this.suspicions.get(object);
    const suspicion = earlier?.names === names ? earlier : { names, since: performance.now() };
    this.suspicions.set(object, suspicion);
    const retryAfterMs = suspicion.since + SETTLE_MS - performance.now();
    // An error, unlike an empty verdict, leaves open a finding that another replica has stored.
    if (!context.survey && retryAfterMs > 0)
      throw new TenureError('Pending', 'Settling', `waiting to see whether ${names} stays absent`, { retryAfterMs });
    // Released volumes can be as many as the namespaces that ever were, and are not worth a request each.
    if (suspicion.confirmed || this.referrer.severity === 'info') return true;
    const evidence = new Evidence(context, SETTLE_MS);
    const live = await Promise.all(
      namespaces.filter(isNamespaceName).map((name) => evidence.get(Namespaces, { name })),
    );
    return (suspicion.confirmed = !live.map(known).some(Boolean));
  }
}

/** One reconciler for each kind, since a reconciler has one subject. */
export const DANGLING_REFERENCES: Type<Reconciler>[] = REFERRERS.map(
  (referrer) =>
    class extends DanglingReferences {
      constructor() {
        super(referrer);
      }
    },
);

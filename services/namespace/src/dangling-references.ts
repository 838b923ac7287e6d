import type { Type } from '@nestjs/common';
import { on, type Context, type Reconciler, type Verdict } from '@tenure/controller';
import { describeReferences, Evidence, OUTLIVING, type Referrer } from '@tenure/deletion';
import { known, TenureError } from '@tenure/errors';
import { Namespaces, type Identity } from '@tenure/events';
import { describeRef, refTo } from '@tenure/findings';
import { isNamespaceName, keyOf, type ObjectId } from '@tenure/kube';
import { someOf } from '@tenure/text';
import { LRUCache } from 'lru-cache';
import { finding } from './manifest';

/** Time for one kind's watch to catch up with another's, and for an installer to get to its next manifest. */
const SETTLE_MS = 5000;

const MOST_TRACKED = 100_000;

/** Since when the namespaces that one object points into have been missing from the cache. */
interface Absence {
  /** The object's version and the missing names. The wait begins again if either changes. */
  about: string;
  since: number;
  /** The API server has confirmed that they do not exist. */
  confirmed?: boolean;
}

/** Reports objects of one kind that point into a namespace that does not exist. */
export class DanglingReferences implements Reconciler {
  readonly name;
  readonly kind;
  readonly triggers;
  /**
   * By object. `Verdict.memory` cannot hold this, because `areGone` waits by throwing. The bound is a `maxSize`,
   * because a `max` would be allocated at once.
   */
  private readonly absences = new LRUCache<string, Absence>({ maxSize: MOST_TRACKED, sizeCalculation: () => 1 });

  constructor(private readonly referrer: Referrer) {
    this.name = `references-${referrer.kind.kind.toLowerCase()}`;
    this.kind = referrer.kind;
    this.triggers = [on(Namespaces, ({ name }, cache) => cache.find(referrer.byNamespace, name))];
  }

  isHealthy(object: Identity): boolean {
    return this.referrer.references(object).length === 0;
  }

  async inspect(id: ObjectId, context: Context): Promise<Verdict> {
    const { referrer, kind } = this;
    const object = known(context.get(kind, id));
    if (!object || object.deletedAt) {
      this.absences.delete(keyOf(id));
      return {};
    }
    const dangling = referrer
      .references(object)
      .filter(({ namespace: name }) => !known(context.get(Namespaces, { name })));
    const namespaces = [...new Set(dangling.map(({ namespace }) => namespace))];
    if (namespaces.length === 0) {
      this.absences.delete(keyOf(id));
      return {};
    }
    if (!(await this.areGone(object, namespaces, context))) return { requeueAfterMs: SETTLE_MS };
    const found = finding('DanglingReference', refTo(kind, object), {
      severity: object.ignored ? 'info' : referrer.severity,
      title: `${describeRef(refTo(kind, object))} refers to namespace ${someOf(namespaces, 2)}, which is gone`,
      evidence: describeReferences(dangling),
      steps: [
        referrer.removal(
          object,
          namespaces,
        )(`If ${namespaces.length > 1 ? 'namespaces' : 'namespace'} ${someOf(namespaces)} will not come back`),
      ],
      namespaces,
    });
    return { findings: [found] };
  }

  /**
   * The cache may get an object before its new namespace. So the namespace must stay absent for a while, and is then
   * read live, once.
   */
  private async areGone(object: Identity, namespaces: string[], context: Context): Promise<boolean> {
    const names = namespaces.join();
    const about = `${object.uid} ${object.resourceVersion} ${names}`;
    const earlier = this.absences.get(keyOf(object));
    const absence = earlier?.about === about ? earlier : { about, since: performance.now() };
    this.absences.set(keyOf(object), absence);
    const retryAfterMs = absence.since + SETTLE_MS - performance.now();
    // An error, unlike an empty verdict, leaves open a finding that another replica has stored.
    if (!context.policy.looksOnce && retryAfterMs > 0)
      throw new TenureError('Pending', 'Settling', `waiting to see whether ${names} stays absent`, { retryAfterMs });
    // There can be a Released volume for every namespace that ever existed, so these are not confirmed by a request
    // each.
    if (absence.confirmed || this.referrer.severity === 'info') return true;
    const evidence = new Evidence(context, SETTLE_MS);
    const live = await Promise.all(
      namespaces.filter(isNamespaceName).map((name) => evidence.get(Namespaces, { name })),
    );
    return (absence.confirmed = !live.map(known).some(Boolean));
  }
}

/** A reconciler handles one kind, so each kind gets its own. */
export const DANGLING_REFERENCES: Type<Reconciler>[] = OUTLIVING.map(
  (referrer) =>
    class extends DanglingReferences {
      constructor() {
        super(referrer);
      }
    },
);

import type { V1SubjectRulesReviewStatus } from '@kubernetes/client-node';
import type { KubeReader } from '@tenure/kube';

/** The latest review of Tenure's rights in each namespace, for the preconditions to share. */
export class RulesReviews {
  private readonly latest = new Map<string, { at: number; review: Promise<V1SubjectRulesReviewStatus> }>();

  constructor(private readonly api: KubeReader) {}

  of(namespace: string, maxAgeMs: number): Promise<V1SubjectRulesReviewStatus> {
    const held = this.latest.get(namespace);
    if (held && performance.now() - held.at < maxAgeMs) return held.review;
    const review = this.api.rulesReview(namespace);
    this.latest.set(namespace, { at: performance.now(), review });
    return review;
  }
}

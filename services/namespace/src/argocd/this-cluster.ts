import type { Context } from '@tenure/controller';
import { known, TenureError } from '@tenure/errors';
import { Namespaces, type ClusterSecret } from '@tenure/events';
import type { OptionalRights } from '@tenure/kube';
import { clusterRights, hasAccess, type Review } from './access';
import { controllerAccount } from './controller-account';
import {
  healthOf,
  type ClusterRights,
  type Destination,
  type HealthQuery,
  type NamespaceHealth,
} from './namespace-health';
import type { TimedChecks } from './timed-checks';

const REVIEWS = { apiVersion: 'authorization.k8s.io/v1', plural: 'subjectaccessreviews' };
const RETRY_MS = { Denied: 30_000, other: 3000 };

export const retryAfterMs = ({ errorClass }: TenureError): number =>
  RETRY_MS[errorClass === 'Denied' ? errorClass : 'other'];

/** Reviews Argo CD's access, or says why its account was not found. */
type Reviewer = { review: Review } | { missing: string };

/** The cluster that Tenure watches. The cache tells what exists, and reviews tell what Argo CD may read. */
export class ThisCluster implements Destination {
  private reviewer: Promise<Reviewer> | undefined;

  constructor(
    private readonly secret: ClusterSecret,
    private readonly context: Context,
    private readonly checks: TimedChecks,
    private readonly rights: OptionalRights,
    private readonly configuredAccount: string,
  ) {}

  async check(query: HealthQuery): Promise<NamespaceHealth> {
    const { name, bypassCache } = query;
    const seen = this.context.get(Namespaces, { name });
    const lookup = bypassCache ? await this.context.confirm(Namespaces, { name }) : seen;
    if (lookup.state === 'unknown') {
      const before: NamespaceHealth = seen.state === 'unknown' ? { state: 'unknown' } : healthOf(known(seen));
      return { ...before, checkError: lookup.error, recheckAt: this.context.now() + retryAfterMs(lookup.error) };
    }
    const namespace = known(lookup);
    const health = healthOf(namespace);
    if (!namespace || health.state !== 'open') return health;
    const access = await this.checks.ask(namespace.uid, bypassCache, async () => {
      const reviewer = await (this.reviewer ??= this.findReviewer());
      if ('missing' in reviewer) return { state: 'open', unreviewed: reviewer.missing };
      return { state: (await hasAccess(reviewer.review, query)) ? 'open' : 'forbidden' };
    });
    return { ...health, ...access };
  }

  async clusterRights(): Promise<ClusterRights> {
    const reviewer = await (this.reviewer ??= this.findReviewer());
    if ('missing' in reviewer) throw new TenureError('Pending', 'AccountMissing', reviewer.missing);
    return clusterRights(reviewer.review);
  }

  private async findReviewer(): Promise<Reviewer> {
    const { api } = this.context;
    const { ownLogin, namespace = '' } = this.secret;
    let account = ownLogin?.account;
    if (account === undefined) {
      const controller = await controllerAccount(api, this.rights, this.secret, this.configuredAccount);
      const opaque =
        "the Secret's own credential names no ServiceAccount, so Tenure cannot tell whose access to review";
      if ('missing' in controller) return ownLogin ? { missing: opaque } : controller;
      if (ownLogin) throw new TenureError('Denied', 'OwnCredential', opaque);
      account = `${namespace}:${controller.name}`;
    }
    await this.rights.require(api, 'create', REVIEWS);
    const subject = {
      user: `system:serviceaccount:${account}`,
      groups: [
        'system:authenticated',
        'system:serviceaccounts',
        `system:serviceaccounts:${account.replace(/:.*/, '')}`,
      ],
    };
    return { review: (attributes) => api.accessReview(attributes, subject) };
  }
}

import type { Context } from '@tenure/controller';
import { clusterRights, findReviewer, hasAccess, type ClusterRights, type Reviewer } from '@tenure/deletion';
import { known, type TenureError } from '@tenure/errors';
import { Namespaces, type ClusterSecret } from '@tenure/events';
import type { OptionalRights } from '@tenure/kube';
import { healthOf, type Destination, type HealthQuery, type NamespaceHealth } from './namespace-health';
import type { TimedChecks } from './timed-checks';

const RETRY_MS = { Denied: 30_000, other: 3000 };

export const retryAfterMs = ({ errorClass }: TenureError): number =>
  RETRY_MS[errorClass === 'Denied' ? errorClass : 'other'];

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
      const reviewer = await this.findReviewer();
      if ('missing' in reviewer) return { state: 'open', unreviewed: reviewer.missing };
      return { state: (await hasAccess(reviewer.review, query)) ? 'open' : 'forbidden' };
    });
    return { ...health, ...access };
  }

  async clusterRights(): Promise<ClusterRights> {
    return clusterRights(await this.findReviewer());
  }

  private findReviewer(): Promise<Reviewer> {
    return (this.reviewer ??= findReviewer(this.context.api, this.rights, this.secret, this.configuredAccount));
  }
}

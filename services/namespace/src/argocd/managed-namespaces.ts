import { Inject, Injectable } from '@nestjs/common';
import { indexOn } from '@tenure/bus';
import { CONFIG } from '@tenure/config';
import { on, type Context, type Reconciler, type Verdict } from '@tenure/controller';
import { known, lookUp } from '@tenure/errors';
import {
  ClusterSecrets,
  isClusterSecret,
  meansThisCluster,
  Namespaces,
  secretText,
  splitNamespaces,
  type ClusterSecret,
  type RawSecret,
} from '@tenure/events';
import { keyOf, OptionalRights, type ObjectId } from '@tenure/kube';
import type { Config } from '../manifest';
import { ApplicationRefresh } from './application-refresh';
import { impactOf, readRespectRbac, type Impact } from './impact';
import { nextEditAt, planEdit, removableAt, type Situation, type Timing } from './list-edit';
import { doubts, invalidFinding, isTroubled, listFindings, notChecked } from './list-findings';
import { listRepair } from './list-repair';
import { RemoteCluster } from './remote-cluster';
import type { Destination } from './standing';
import { survey } from './survey';
import { readSuspensions } from './suspensions';
import { retryAfterMs, ThisCluster } from './this-cluster';
import { SOONEST_RECHECK_MS, TimedChecks } from './timed-checks';

const LONGEST_CHECK_INTERVAL_MS = 30_000;

const byNamespace = indexOn(ClusterSecrets, (secret) => [
  ...secret.namespaces,
  // The index must not depend on the clock, so expired names count too.
  ...readSuspensions(secret, 0).current.map(({ name }) => name),
]);

interface Memory {
  /** What the answers are about. They are void once it changes. */
  about: string;
  checks: TimedChecks;
  refresh: ApplicationRefresh;
}

/** Keeps dead namespaces in an Argo CD cluster Secret from stopping every deployment to that cluster. */
@Injectable()
export class ManagedNamespaces implements Reconciler {
  readonly name = 'argocd';
  readonly kind = ClusterSecrets;
  readonly triggers = [on(Namespaces, ({ name }, cache) => cache.find(byNamespace, name))];
  readonly delayMs = 1000;

  private readonly memories = new Map<string, Memory>();
  private readonly timing: Timing;
  private readonly checkIntervalMs: number;
  private readonly rights: OptionalRights;

  constructor(@Inject(CONFIG) private readonly config: Config) {
    const { stuckAfter, argocd } = config;
    this.timing = { stuckAfter, minEditInterval: argocd.minEditInterval };
    // A name is refused several times running before it counts as staying forbidden.
    this.checkIntervalMs = Math.min(Math.max(stuckAfter / 4, SOONEST_RECHECK_MS), LONGEST_CHECK_INTERVAL_MS);
    this.rights = new OptionalRights(this.checkIntervalMs);
  }

  async inspect(id: ObjectId, context: Context): Promise<Verdict> {
    const secret = known(context.get(ClusterSecrets, id));
    if (!secret || secret.deletedAt) {
      this.memories.delete(keyOf(id));
      return {};
    }
    const seen = await this.situationOf(secret, context);
    if (!seen) return outOfReach(secret);
    const verdict = await this.verdict(seen, context);
    // A refresh of an Application depends on the Secret as much as an edit of the list does.
    const writing = context.acting && !secret.ignored && (verdict.repairs ?? []).length > 0;
    return writing ? this.confirm(seen, context) : verdict;
  }

  /** Decides again from nothing but the live Secret, and from checks that begin after it was read. */
  private async confirm(seen: Situation, context: Context): Promise<Verdict> {
    const lookup = await context.read<ClusterSecret, RawSecret>(ClusterSecrets, seen.secret);
    if (lookup.state === 'unknown') {
      const unchecked = [...doubts(seen), notChecked(seen.secret, 'the live list', lookup.error.message)];
      return { findings: listFindings(seen), unchecked, requeueAfterMs: retryAfterMs(lookup.error) };
    }
    const live = known(lookup);
    if (!live || !isClusterSecret(live.raw) || live.object.deletedAt) return {};
    // The projection cuts overlong entries short, and they must be written back whole.
    const secret = { ...live.object, namespaces: splitNamespaces(secretText(live.raw, 'namespaces')) };
    const confirmed = await this.situationOf(secret, context, this.timing);
    return confirmed ? this.verdict(confirmed, context) : outOfReach(secret);
  }

  /** Nothing if the Secret means a cluster that Tenure cannot ask. */
  private async situationOf(
    secret: ClusterSecret,
    context: Context,
    confirming?: Timing,
  ): Promise<Situation | undefined> {
    const destination = this.destinationOf(secret, context);
    if (!destination) return undefined;
    try {
      const situation = await survey(secret, destination, context, confirming);
      const impact = isTroubled(situation) ? await this.impact(situation, destination, context) : undefined;
      return { ...situation, impact, local: destination instanceof ThisCluster };
    } finally {
      destination.close?.();
    }
  }

  /** Only findings depend on this, so its reads may be a little old. */
  private async impact({ secret, standings }: Situation, destination: Destination, context: Context): Promise<Impact> {
    const { namespace = '', namespaces } = secret;
    const shared = <T>(key: string, read: () => Promise<T>) =>
      lookUp(context.lists.once(key, this.checkIntervalMs, read));
    const [rights, respectRbac] = await Promise.all([
      shared(`Argo CD's rights ${this.memoryOf(secret).about}`, () => destination.clusterRights()),
      shared(`respectRBAC ${namespace}`, () => readRespectRbac(context.api, this.rights, namespace)),
    ]);
    return impactOf(rights, respectRbac, standings.get(namespaces[0] ?? '')?.state === 'open');
  }

  private async verdict(situation: Situation, context: Context): Promise<Verdict> {
    const { secret, standings, now } = situation;
    const edit = planEdit(situation, this.timing);
    const repair = edit && listRepair(situation, edit);
    // Applications wait for an edit that is due, unless that has just failed or been held back.
    const editFirst = repair && !context.failure(repair);
    const refresh = editFirst ? {} : await this.memoryOf(secret).refresh.inspect(situation, context);

    const moments = [...standings.values()].flatMap((standing) => [
      Math.max(standing.recheckAt ?? Infinity, now + 1),
      removableAt(secret, standing, this.timing),
    ]);
    moments.push(nextEditAt(situation, this.timing), now + (refresh.requeueAfterMs ?? Infinity));
    const next = moments.reduce((soonest, at) => (at > now && at < soonest ? at : soonest), Infinity);
    return {
      findings: [...listFindings(situation), ...(refresh.findings ?? [])],
      repairs: [...(repair ? [repair] : []), ...(refresh.repairs ?? [])],
      unchecked: doubts(situation),
      requeueAfterMs: next < Infinity ? next - context.now() : undefined,
    };
  }

  private destinationOf(secret: ClusterSecret, context: Context): Destination | undefined {
    const { serviceAccount, useClusterCredentials } = this.config.argocd;
    const { checks } = this.memoryOf(secret);
    checks.forgetOld(context);
    if (meansThisCluster(secret, context.api.server))
      return new ThisCluster(secret, context, checks, this.rights, serviceAccount);
    return useClusterCredentials && secret.server ? new RemoteCluster(secret, context, checks) : undefined;
  }

  private memoryOf(secret: ClusterSecret): Memory {
    const about = JSON.stringify([secret.uid, secret.server, secret.ownLogin]);
    let memory = this.memories.get(keyOf(secret));
    if (memory?.about !== about) {
      memory = { about, checks: new TimedChecks(this.checkIntervalMs), refresh: new ApplicationRefresh(this.rights) };
      this.memories.set(keyOf(secret), memory);
    }
    return memory;
  }
}

/** This cluster's namespaces say nothing of another's. */
function outOfReach(secret: ClusterSecret): Verdict {
  if (secret.namespaces.length === 0) return {};
  const why = secret.server
    ? `it means another cluster, ${secret.server}, and argocd.useClusterCredentials is off`
    : 'its server is missing, or is not an address';
  const invalid = invalidFinding(secret);
  return { findings: invalid ? [invalid] : [], unchecked: [notChecked(secret, 'the namespaces', why)] };
}

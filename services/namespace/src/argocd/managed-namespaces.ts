import { Inject, Injectable } from '@nestjs/common';
import { indexOn } from '@tenure/bus';
import { CONFIG } from '@tenure/config';
import { on, type Context, type Reconciler, type Verdict } from '@tenure/controller';
import { credentialKey, readImpact } from '@tenure/deletion';
import { known } from '@tenure/errors';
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
import { ApplicationRefresh, type RefreshState } from './application-refresh';
import { failingApplications } from './applications';
import { nextEditAt, planEdit, removableAt, type ListFacts, type Timing } from './list-edit';
import { invalidFinding, isTroubled, listFindings, notChecked, uncheckedParts } from './list-findings';
import { listRepair } from './list-repair';
import { RemoteCluster } from './remote-cluster';
import { type Destination } from './namespace-health';
import { gatherFacts } from './list-facts';
import { readSuspensions } from './suspensions';
import { retryAfterMs, ThisCluster } from './this-cluster';
import { SOONEST_RECHECK_MS, TimedChecks } from './timed-checks';

const LONGEST_CHECK_INTERVAL_MS = 30_000;

const byNamespace = indexOn(ClusterSecrets, (secret) => [
  ...secret.namespaces,
  // The index must not depend on the clock, so expired names count too.
  ...readSuspensions(secret, 0).current.map(({ name }) => name),
]);

/** What this replica keeps about one Secret between reconciles. */
interface SecretCache {
  /** The Secret's `credentialKey`. The entry is replaced when that changes. */
  credential: string;
  checks: TimedChecks;
  refresh: ApplicationRefresh;
}

/** Keeps dead namespaces in an Argo CD cluster Secret from stopping every deployment to that cluster. */
@Injectable()
export class ManagedNamespaces implements Reconciler<RefreshState> {
  readonly name = 'argocd';
  readonly kind = ClusterSecrets;
  readonly triggers = [on(Namespaces, ({ name }, cache) => cache.find(byNamespace, name))];
  readonly delayMs = 1000;

  /** One entry for each cluster Secret, removed when that Secret is deleted. */
  private readonly caches = new Map<string, SecretCache>();
  private readonly timing: Timing;
  private readonly checkIntervalMs: number;
  private readonly rights: OptionalRights;

  constructor(@Inject(CONFIG) private readonly config: Config) {
    const { stuckAfter, argocd } = config;
    this.timing = { stuckAfter, minEditInterval: argocd.minEditInterval };
    // Several reviews fit into `stuckAfter`, so a name is refused several times in a row before it is removed.
    this.checkIntervalMs = Math.min(Math.max(stuckAfter / 4, SOONEST_RECHECK_MS), LONGEST_CHECK_INTERVAL_MS);
    this.rights = new OptionalRights(this.checkIntervalMs);
  }

  newState(): RefreshState {
    return {};
  }

  async inspect(id: ObjectId, context: Context, state: RefreshState): Promise<Verdict> {
    const secret = known(context.get(ClusterSecrets, id));
    if (!secret || secret.deletedAt) {
      this.caches.delete(keyOf(id));
      return {};
    }
    const seen = await this.factsOf(secret, context);
    if (!seen) return uncheckedCluster(secret);
    const verdict = await this.verdict(seen, context, state);
    // A refresh of an Application depends on the Secret as much as an edit of the list does.
    const writing = context.acting && !secret.ignored && (verdict.repairs ?? []).length > 0;
    return writing ? this.confirm(seen, context, state) : verdict;
  }

  /** Decides again from the live Secret, and from checks that begin after it was read. */
  private async confirm(seen: ListFacts, context: Context, state: RefreshState): Promise<Verdict> {
    const lookup = await context.read<ClusterSecret, RawSecret>(ClusterSecrets, seen.secret);
    if (lookup.state === 'unknown') {
      const unchecked = [...uncheckedParts(seen), notChecked(seen.secret, 'the live list', lookup.error.message)];
      return { findings: listFindings(seen), unchecked, requeueAfterMs: retryAfterMs(lookup.error) };
    }
    const live = known(lookup);
    if (!live || !isClusterSecret(live.raw) || live.object.deletedAt) return {};
    // The projection cuts overlong entries short, and they must be written back whole.
    const secret = { ...live.object, namespaces: splitNamespaces(secretText(live.raw, 'namespaces')) };
    const confirmed = await this.factsOf(secret, context, this.timing);
    return confirmed ? this.verdict({ ...confirmed, asRead: live.object }, context, state) : uncheckedCluster(secret);
  }

  /** Returns nothing if the Secret points at a cluster that Tenure cannot query. */
  private async factsOf(secret: ClusterSecret, context: Context, confirming?: Timing): Promise<ListFacts | undefined> {
    const destination = this.destinationOf(secret, context);
    if (!destination) return undefined;
    try {
      const facts = await gatherFacts(secret, destination, context, confirming);
      const firstIsUsable = facts.healthByName.get(secret.namespaces[0] ?? '')?.state === 'open';
      const sources = { context, destination, rights: this.rights, maxAgeMs: this.checkIntervalMs };
      const impact = isTroubled(facts) ? await readImpact(secret, firstIsUsable, sources) : undefined;
      const dying = secret.namespaces.filter((name) => facts.healthByName.get(name)?.state === 'terminating');
      // An edit is made without waiting for a list of the Applications, which only a finding needs.
      const editing = context.acting && !secret.ignored && planEdit(facts, this.timing)?.remove.length;
      const failing = editing ? [] : await failingApplications(secret, dying, sources);
      return { ...facts, impact, failing, local: destination instanceof ThisCluster };
    } finally {
      destination.close?.();
    }
  }

  private async verdict(facts: ListFacts, context: Context, state: RefreshState): Promise<Verdict> {
    const { secret, healthByName, now } = facts;
    const edit = planEdit(facts, this.timing);
    const repair = edit && listRepair(facts, edit);
    // Applications are refreshed only after a due edit is made, unless that edit has just failed or been held back.
    const editFirst = repair && !context.failure(repair);
    const refresh = editFirst ? {} : await this.cacheOf(secret, context).refresh.inspect(facts, context, state);

    const moments = [...healthByName.values()].flatMap((health) => [
      Math.max(health.recheckAt ?? Infinity, now + 1),
      removableAt(secret, health, this.timing),
    ]);
    moments.push(nextEditAt(facts, this.timing), now + (refresh.requeueAfterMs ?? Infinity));
    const next = moments.reduce((soonest, at) => (at > now && at < soonest ? at : soonest), Infinity);
    return {
      findings: [...listFindings(facts), ...(refresh.findings ?? [])],
      repairs: [...(repair ? [repair] : []), ...(refresh.repairs ?? [])],
      unchecked: uncheckedParts(facts),
      requeueAfterMs: next < Infinity ? next - context.now() : undefined,
    };
  }

  private destinationOf(secret: ClusterSecret, context: Context): Destination | undefined {
    const { serviceAccount, useClusterCredentials } = this.config.argocd;
    const { checks } = this.cacheOf(secret, context);
    if (meansThisCluster(secret, context.api.server))
      return new ThisCluster(secret, context, checks, this.rights, serviceAccount);
    return useClusterCredentials && secret.server ? new RemoteCluster(secret, context, checks) : undefined;
  }

  private cacheOf(secret: ClusterSecret, context: Context): SecretCache {
    const credential = credentialKey(secret);
    let cache = this.caches.get(keyOf(secret));
    if (cache?.credential !== credential) {
      const checks = new TimedChecks(this.checkIntervalMs, context.api);
      cache = { credential, checks, refresh: new ApplicationRefresh(this.rights) };
      this.caches.set(keyOf(secret), cache);
    }
    return cache;
  }
}

/** The verdict for a cluster that Tenure cannot query. Only the syntax of its list is checked. */
function uncheckedCluster(secret: ClusterSecret): Verdict {
  if (secret.namespaces.length === 0) return {};
  const why = secret.server
    ? `it points to another cluster, ${secret.server}, and argocd.useClusterCredentials is off`
    : 'its server is missing, or is not an address';
  const invalid = invalidFinding(secret);
  return { findings: invalid ? [invalid] : [], unchecked: [notChecked(secret, 'the namespaces', why)] };
}

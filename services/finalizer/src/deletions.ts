import { Inject, Injectable } from '@nestjs/common';
import { CONFIG } from '@tenure/config';
import { Withheld, type Context, type Reconciler, type Repair, type Trigger, type Verdict } from '@tenure/controller';
import { absent, known } from '@tenure/errors';
import type { Kind, TemporalCluster, TemporalResource } from '@tenure/events';
import { keyOf, type ObjectId } from '@tenure/kube';
import type { Config } from './manifest';
import * as verdicts from './verdicts';
import { blockedReason, markBlocked, unmarkBlocked, type WithConditions } from './condition';
import { diagnose, RECHECK_MS } from './diagnosis';
import type { Read } from './home';
import { Obstacle } from './obstacle';
import { HEAD_START_MS } from './operator';
import {
  NAMESPACE_IGNORED,
  refuseDuringUninstall,
  refuseInIgnoredNamespace,
  refuseUnprovenSchedule,
} from './protections';
import { deleteOnServer, refuseOverlap } from './server-deletion';
import { Crowded } from './server/bulkhead';
import { frontendOf, type Frontend } from './server/frontend-address';
import { Frontends } from './server/frontends';
import { OUTAGE_REASONS } from './server/refusals';
import { TargetReader } from './target-reader';
import { describeResource, isHeld, isSchedule, needsRelease, serverResourceOf, type Target } from './target';
import { isLive } from './twins';

interface State {
  /** This reconcile has read the object live, so a later inspection can see its conditions at no cost. */
  readLive: boolean;
}

/** Finishes the deletions that the operator will not: deletes on the Temporal server where that is right, then releases. */
@Injectable()
export abstract class Deletions implements Reconciler<State> {
  abstract readonly name: string;
  abstract readonly kind: Kind<TemporalResource>;
  abstract readonly triggers: readonly Trigger[];
  /** The UID of each schedule that was deleted by name, until it is known that no successor was hit. */
  private readonly deletedByName = new Map<string, string>();

  constructor(
    @Inject(CONFIG) protected readonly config: Config,
    private readonly frontends: Frontends,
  ) {}

  newState(): State {
    return { readLive: false };
  }

  async inspect(id: ObjectId, context: Context, state: State): Promise<Verdict> {
    let object = known(context.get(this.kind, id));
    let raw: WithConditions | undefined;
    const busy = object && (needsRelease(object) || state.readLive || this.deletedByName.has(keyOf(id)));
    if (busy && context.acting && !object?.ignored) {
      ({ object, raw } = known(await context.read<TemporalResource, WithConditions>(this.kind, id)) ?? {});
      state.readLive = true;
    }
    const nudges = this.nudges(id, object, raw);
    if (nudges.length > 0) return { repairs: nudges };
    if (!object) return {};

    const target = { kind: this.kind, object };
    if (!needsRelease(object))
      return {
        findings: isExplained(object, context) ? [verdicts.deletionDestroysData(target)] : undefined,
        repairs: raw && object.finalizers.length > 0 ? unmarkBlocked(target, raw) : undefined,
      };
    if (!object.allowDeletion) return mismatch(target, raw, context);
    if (object.forced) return { repairs: [verdicts.releaseForced(target, context.policy.looksOnce)] };

    const failure = context.failure(verdicts.releaseAfterDeletion(target));
    if (failure instanceof Obstacle) return blocked(target, raw, failure);
    try {
      const verdict = await this.decide(new TargetReader(target, context, this.config.temporal), raw);
      // The budget is asked only once the server has answered.
      if (raw && failure?.reason === 'RepairBudgetExhausted') verdict.repairs?.push(...unmarkBlocked(target, raw));
      return verdict;
    } catch (error) {
      if (!(error instanceof Obstacle)) throw error;
      return {
        ...blocked(target, raw, error),
        requeueAfterMs: error.errorClass === 'Denied' ? RECHECK_MS : undefined,
      };
    }
  }

  private async decide(reader: TargetReader, raw: WithConditions | undefined): Promise<Verdict> {
    const { target, context } = reader;
    // Someone who only looks may lack the right to read these, and that does not block the deletion.
    const forgiving = (read: Read): Read =>
      context.acting
        ? read
        : (kind, id) => read(kind, id).then((lookup) => (lookup.state === 'unknown' ? absent : lookup));
    await Promise.all([
      refuseDuringUninstall(forgiving(reader.cheap)),
      refuseInIgnoredNamespace(target, forgiving(reader.confirmed)),
    ]);
    const home = await reader.home(context.acting ? reader.confirmed : reader.cheap);
    const twin = 'cluster' in home && reader.mayHaveTwin() && (await reader.liveTwin(home.cluster));
    if (twin) return { repairs: [verdicts.releaseShared(target, twin)] };
    if ('cluster' in home) refuseUnprovenSchedule(target);

    const waitMs = reader.operatorWaitMs(home);
    if (waitMs > 0)
      return context.policy.looksOnce ? { findings: [verdicts.leftToOperator(target)] } : { requeueAfterMs: waitMs };
    if ('missing' in home)
      return { repairs: [verdicts.releaseHomeless(target, home.missing, context.policy.looksOnce)] };

    const frontend = frontendOf(home.cluster, reader.settings.addresses);
    const repairs = [this.deletion(reader, home.cluster, frontend, OUTAGE_REASONS.includes(blockedReason(raw) ?? ''))];
    if (context.acting || target.object.ignored) return { repairs };
    return { repairs, ...(await this.lookAtServer(reader, frontend)) };
  }

  private deletion(reader: TargetReader, cluster: TemporalCluster, frontend: Frontend, afterOutage: boolean): Repair {
    const { target, context } = reader;
    const { ready, uid: clusterUid } = cluster;
    const { operatorFailed } = target.object;
    const evidence = { cluster: frontend.cluster, clusterUid, clusterReady: ready, operatorFailed };
    const repair = verdicts.releaseAfterDeletion(target, evidence);
    const onDeleteSchedule = (): void => void this.deletedByName.set(keyOf(target.object), target.object.uid);
    return {
      ...repair,
      first: {
        description: `delete ${describeResource(serverResourceOf(target))} at ${frontend.address}`,
        run: ({ signal, ...tools }) =>
          this.frontends
            .visit(frontend, { api: context.api, signal }, (server) =>
              deleteOnServer(server, reader, cluster, { ...tools, afterOutage, onDeleteSchedule }),
            )
            .catch((error: unknown) => {
              // A call that the bulkhead rejected was never made, so it is not a failure.
              throw error instanceof Crowded
                ? new Withheld('DeletionPending', repair.finding, error.retryAfterMs ?? 0)
                : error;
            }),
      },
    };
  }

  /** Says why a deletion would be blocked, when none is made. */
  private async lookAtServer({ target, context }: TargetReader, frontend: Frontend): Promise<Verdict> {
    const { namespace } = serverResourceOf(target);
    try {
      await this.frontends.visit(frontend, context, async (server) => {
        await server.namespaceId(namespace);
        if (isSchedule(target)) return;
        await refuseOverlap(server, namespace, { now: context.now() }).catch((error: unknown) => {
          if (!(error instanceof Crowded)) throw error;
        });
      });
      return { requeueAfterMs: RECHECK_MS };
    } catch (error) {
      return diagnose(target, error, process.env.KUBERNETES_SERVICE_HOST !== undefined);
    }
  }

  /** A schedule has no id, so its deletion may have hit that of an object which has taken the name. */
  private nudges(id: ObjectId, object: TemporalResource | undefined, raw: WithConditions | undefined): Repair[] {
    const uid = this.deletedByName.get(keyOf(id));
    if (uid === undefined || (object?.uid === uid && isHeld(object))) return [];
    const isSuccessor = object && object.uid !== uid && isLive(object);
    if (isSuccessor && raw && raw.metadata.annotations?.[verdicts.NUDGE_ANNOTATION] !== uid)
      return [verdicts.nudge({ kind: this.kind, object }, uid)];
    this.deletedByName.delete(keyOf(id));
    return [];
  }
}

const isExplained = (object: TemporalResource, { focus }: Context): boolean =>
  focus.explaining === true && focus.namespace === object.namespace && isLive(object) && object.allowDeletion;

/** The operator itself takes the finalizer off a live schedule that no longer allows deletion, so it gets a head start. */
function mismatch(target: Target, raw: WithConditions | undefined, context: Context): Verdict {
  const { object } = target;
  const writtenAt = Math.max(...(raw?.metadata.managedFields ?? []).map(({ time }) => Date.parse(time ?? '') || 0));
  const waitMs = writtenAt + HEAD_START_MS - context.now();
  const isOperators = isSchedule(target) && isLive(object) && object.provisioned && !context.policy.looksOnce;
  if (isOperators && waitMs > 0 && waitMs <= HEAD_START_MS) return { requeueAfterMs: waitMs };
  return { repairs: [verdicts.releaseMismatched(target, raw?.metadata.generation)] };
}

function blocked(target: Target, raw: WithConditions | undefined, obstacle: Obstacle): Verdict {
  const finding = verdicts.deletionBlocked(target, obstacle);
  if (target.object.ignored || obstacle.reason === NAMESPACE_IGNORED)
    return { findings: [{ ...finding, severity: 'info' }] };
  return { findings: [finding], repairs: raw ? markBlocked(target, raw, obstacle.reason, finding) : [] };
}

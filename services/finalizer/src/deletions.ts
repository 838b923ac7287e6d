import { Inject, Injectable } from '@nestjs/common';
import { absent, known } from '@tenure/errors';
import { type Kind, type TemporalCluster, type TemporalResource } from '@tenure/events';
import { keyOf, type ObjectId } from '@tenure/kube';
import {
  CONFIG,
  Held,
  type Config,
  type Inspection,
  type Reconciler,
  type Repair,
  type Trigger,
  type Verdict,
} from '@tenure/runtime';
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
import { frontendOf, type Frontend } from './server/frontend-address';
import { Frontends } from './server/frontends';
import { OUTAGE_REASONS } from './server/refusals';
import { Crowded } from './server/turnstile';
import { describeResource, isHeld, isSchedule, needsRelease, serverResourceOf, type Subject } from './subject';
import { Surroundings } from './surroundings';
import { isLive } from './twins';
import * as verdicts from './verdicts';

/** Finishes the deletions that the operator will not: deletes on the Temporal server where that is right, then releases. */
@Injectable()
export abstract class Deletions implements Reconciler {
  abstract readonly name: string;
  abstract readonly subject: Kind<TemporalResource>;
  abstract readonly triggers: readonly Trigger[];
  /** The UID of each schedule that was deleted by name, until it is known that no successor was hit. */
  private readonly deletedByName = new Map<string, string>();
  /** The runs that have read their subject live, and so can look at it again for nothing. */
  private readonly reading = new WeakSet<Inspection>();

  constructor(
    @Inject(CONFIG) protected readonly config: Config,
    private readonly frontends: Frontends,
  ) {}

  async inspect(id: ObjectId, cluster: Inspection): Promise<Verdict> {
    let object = known(cluster.get(this.subject, id));
    let raw: WithConditions | undefined;
    const busy = object && (needsRelease(object) || this.reading.has(cluster) || this.deletedByName.has(keyOf(id)));
    if (busy && cluster.acting && !object?.ignored) {
      ({ object, raw } = known(await cluster.read<TemporalResource, WithConditions>(this.subject, id)) ?? {});
      this.reading.add(cluster);
    }
    const nudges = this.nudges(id, object, raw);
    if (nudges.length > 0) return { repairs: nudges };
    if (!object) return {};

    const subject = { kind: this.subject, object };
    if (!needsRelease(object))
      return {
        findings: isExplained(object, cluster) ? [verdicts.deletionDestroysData(subject)] : undefined,
        repairs: raw && object.finalizers.length > 0 ? unmarkBlocked(subject, raw) : undefined,
      };
    if (!object.allowDeletion) return mismatch(subject, raw, cluster);
    if (object.forced) return { repairs: [verdicts.releaseForced(subject, cluster.survey !== undefined)] };

    const failure = cluster.failure(verdicts.releaseAfterDeletion(subject));
    if (failure instanceof Obstacle) return blocked(subject, raw, failure);
    try {
      const verdict = await this.decide(new Surroundings(subject, cluster, this.config.temporal), raw);
      // The budget is asked only once the server has answered.
      if (raw && failure?.reason === 'RepairBudgetExhausted') verdict.repairs?.push(...unmarkBlocked(subject, raw));
      return verdict;
    } catch (error) {
      if (!(error instanceof Obstacle)) throw error;
      return {
        ...blocked(subject, raw, error),
        recheckAfterMs: error.errorClass === 'Denied' ? RECHECK_MS : undefined,
      };
    }
  }

  private async decide(around: Surroundings, raw: WithConditions | undefined): Promise<Verdict> {
    const { subject, view } = around;
    // Someone who only looks may lack the right to read these, and that does not block the deletion.
    const forgiving = (read: Read): Read =>
      view.acting
        ? read
        : (kind, id) => read(kind, id).then((lookup) => (lookup.state === 'unknown' ? absent : lookup));
    await Promise.all([
      refuseDuringUninstall(forgiving(around.cheap)),
      refuseInIgnoredNamespace(subject, forgiving(around.confirmed)),
    ]);
    const home = await around.home(view.acting ? around.confirmed : around.cheap);
    const twin = 'cluster' in home && around.mayHaveTwin() && (await around.liveTwin(home.cluster));
    if (twin) return { repairs: [verdicts.releaseShared(subject, twin)] };
    if ('cluster' in home) refuseUnprovenSchedule(subject);

    const waitMs = around.operatorWaitMs(home);
    if (waitMs > 0) return view.survey ? { findings: [verdicts.leftToOperator(subject)] } : { recheckAfterMs: waitMs };
    if ('missing' in home)
      return { repairs: [verdicts.releaseHomeless(subject, home.missing, view.survey !== undefined)] };

    const frontend = frontendOf(home.cluster, around.settings.addresses);
    const repairs = [this.deletion(around, home.cluster, frontend, OUTAGE_REASONS.includes(blockedReason(raw) ?? ''))];
    if (view.acting || subject.object.ignored) return { repairs };
    return { repairs, ...(await this.lookAtServer(around, frontend)) };
  }

  private deletion(around: Surroundings, cluster: TemporalCluster, frontend: Frontend, afterOutage: boolean): Repair {
    const { subject, view } = around;
    const { ready, uid: clusterUid } = cluster;
    const { operatorFailed } = subject.object;
    const evidence = { cluster: frontend.cluster, clusterUid, clusterReady: ready, operatorFailed };
    const repair = verdicts.releaseAfterDeletion(subject, evidence);
    const onDeleteSchedule = (): void => void this.deletedByName.set(keyOf(subject.object), subject.object.uid);
    return {
      ...repair,
      first: {
        description: `delete ${describeResource(serverResourceOf(subject))} at ${frontend.address}`,
        run: ({ signal, reserve }) =>
          this.frontends
            .visit(frontend, { api: view.api, signal }, (server) =>
              deleteOnServer(server, around, cluster, { reserve, afterOutage, onDeleteSchedule }),
            )
            .catch((error: unknown) => {
              // Waiting for a turn is no failure.
              throw error instanceof Crowded ? new Held(repair.finding, error.retryAfterMs ?? 0) : error;
            }),
      },
    };
  }

  /** Says why a deletion would be blocked, when none is made. */
  private async lookAtServer({ subject, view }: Surroundings, frontend: Frontend): Promise<Verdict> {
    const { namespace } = serverResourceOf(subject);
    try {
      await this.frontends.visit(frontend, view, async (server) => {
        await server.namespaceId(namespace);
        if (isSchedule(subject)) return;
        await refuseOverlap(server, namespace, { now: view.now() }).catch((error: unknown) => {
          if (!(error instanceof Crowded)) throw error;
        });
      });
      return { recheckAfterMs: RECHECK_MS };
    } catch (error) {
      return diagnose(subject, error, process.env.KUBERNETES_SERVICE_HOST !== undefined);
    }
  }

  /** A schedule has no id, so its deletion may have hit that of an object which has taken the name. */
  private nudges(id: ObjectId, object: TemporalResource | undefined, raw: WithConditions | undefined): Repair[] {
    const uid = this.deletedByName.get(keyOf(id));
    if (uid === undefined || (object?.uid === uid && isHeld(object))) return [];
    const isSuccessor = object && object.uid !== uid && isLive(object);
    if (isSuccessor && raw && raw.metadata.annotations?.[verdicts.NUDGE_ANNOTATION] !== uid)
      return [verdicts.nudge({ kind: this.subject, object }, uid)];
    this.deletedByName.delete(keyOf(id));
    return [];
  }
}

const isExplained = (object: TemporalResource, { survey }: Inspection): boolean =>
  survey?.explaining === true && survey.namespace === object.namespace && isLive(object) && object.allowDeletion;

/** The operator itself takes the finalizer off a live schedule that no longer allows deletion, so it gets a head start. */
function mismatch(subject: Subject, raw: WithConditions | undefined, cluster: Inspection): Verdict {
  const { object } = subject;
  const writtenAt = Math.max(...(raw?.metadata.managedFields ?? []).map(({ time }) => Date.parse(time ?? '') || 0));
  const waitMs = writtenAt + HEAD_START_MS - cluster.now();
  const isOperators = isSchedule(subject) && isLive(object) && object.provisioned && !cluster.survey;
  if (isOperators && waitMs > 0 && waitMs <= HEAD_START_MS) return { recheckAfterMs: waitMs };
  return { repairs: [verdicts.releaseMismatched(subject, raw?.metadata.generation)] };
}

function blocked(subject: Subject, raw: WithConditions | undefined, obstacle: Obstacle): Verdict {
  const finding = verdicts.deletionBlocked(subject, obstacle);
  if (subject.object.ignored || obstacle.reason === NAMESPACE_IGNORED)
    return { findings: [{ ...finding, severity: 'info' }] };
  return { findings: [finding], repairs: raw ? markBlocked(subject, raw, obstacle.reason, finding) : [] };
}

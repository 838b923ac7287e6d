import { Inject, Injectable } from '@nestjs/common';
import { CONFIG } from '@tenure/config';
import {
  stepToDelete,
  type Context,
  type LeftBehind,
  type Reconciler,
  type Trigger,
  type Verdict,
} from '@tenure/controller';
import { parentOf } from '@tenure/deletion/temporal';
import { classify, known } from '@tenure/errors';
import { TemporalNamespaces, type Kind, type TemporalResource } from '@tenure/events';
import { describeRef, fact, next, type Finding } from '@tenure/findings';
import { keyOf, type ObjectId } from '@tenure/kube';
import { command } from '@tenure/text';
import * as z from 'zod';
import { clusterIdOf } from './home';
import { finding, type Config } from './manifest';
import { isUnprovenSchedule } from './protections';
import { Frontends } from './server/frontends';
import { presenceOf, type Presence } from './server/presence';
import { isHeld, isSchedule, serverResourceOf, type Target } from './target';
import { findTwin, listByName } from './twins';
import { deleteCommand, refOf, resourceOf } from './verdicts';

const RECHECK_MS = { least: 1000, most: 60_000 };

const lastSeen = z.object({
  object: TemporalNamespaces.schema,
  /** Not known for a schedule whose TemporalNamespace had already gone. */
  cluster: z.object({ name: z.string(), namespace: z.string().optional() }).optional(),
});
const goneObject = lastSeen.extend({ goneAt: z.number(), reported: z.boolean() });
const memorySchema = z.object({ last: lastSeen.optional(), left: z.array(goneObject) });

type GoneObject = z.infer<typeof goneObject>;
type Memory = z.infer<typeof memorySchema>;

/** An object that the operator never took up has nothing on the server, and must not be taken for its owner. */
function asksForDeletion(target: Target): boolean {
  const { object } = target;
  return object.allowDeletion && (isHeld(object) || object.provisioned === true) && !isUnprovenSchedule(target);
}

function describe(target: Target, presence: Presence): LeftBehind {
  const what = resourceOf(target);
  const message =
    presence.state === 'unknown'
      ? `The object had allowDeletion set and is gone, but ${what} may be left. The server has not confirmed its deletion: ${presence.why}.`
      : `The object had allowDeletion set and is gone, but the server still has ${what}.`;
  return { object: refOf(target), message, remedy: deleteCommand(target, presence.address) };
}

/** Keeping the data comes first, because the object may have gone with its CRD, or been forced in order to spare it. */
function leftFinding({ object, message, remedy }: LeftBehind): Finding {
  const dismiss = command('tenure', 'dismiss', `${object.kind}/${object.name}`, '-n', object.namespace ?? '');
  return finding('ExternalResourceLeft', object, {
    title: `${describeRef(object)} is gone, but its data may still be on the Temporal server`,
    evidence: [fact('why', message)],
    steps: [next.leaves('Keep the data, and close this finding.', dismiss), stepToDelete(remedy)],
  });
}

/**
 * Reports data that stays on a server after its object has gone, whoever took the finalizer off. It never deletes any.
 * The cluster no longer knows of such an object, so it is kept in the key's memory.
 */
@Injectable()
export abstract class LeftData implements Reconciler {
  abstract readonly name: string;
  abstract readonly kind: Kind<TemporalResource>;
  abstract readonly triggers: readonly Trigger[];

  constructor(
    @Inject(CONFIG) private readonly config: Config,
    private readonly frontends: Frontends,
  ) {}

  async inspect(id: ObjectId, context: Context): Promise<Verdict> {
    const seen = context.get(this.kind, id);
    const object = seen.state === 'unknown' && seen.error.reason === 'KindMissing' ? undefined : known(seen);
    const { last, left } = this.remember(object, context);
    const verdict = { findings: [] as Finding[], leftBehind: [] as LeftBehind[], requeueAfterMs: RECHECK_MS.most };
    const still: GoneObject[] = [];
    for (const each of left) {
      const target = { kind: this.kind, object: each.object };
      const presence = await this.ask(target, each, context);
      if (presence.state === 'absent') continue;
      const reported = each.reported || !presence.unsettled;
      const description = describe(target, presence);
      if (reported) verdict.findings.push(leftFinding(description));
      if (reported && !each.reported) verdict.leftBehind.push(description);
      still.push({ ...each, reported });
      const ageMs = context.now() - each.goneAt;
      verdict.requeueAfterMs = Math.min(verdict.requeueAfterMs, Math.max(RECHECK_MS.least, ageMs / 2));
    }
    if (still.length > 0) return { ...verdict, memory: { last, left: still } satisfies Memory };
    return last ? { memory: { last, left: [] } satisfies Memory } : {};
  }

  /** Brings the memory up to date with the object that is there now, and the one that has just gone. */
  private remember(object: TemporalResource | undefined, context: Context): Memory {
    const { last, left } = context.recall(memorySchema) ?? { left: [] };
    const withCluster = (of: TemporalResource) => ({
      object: of,
      cluster:
        clusterIdOf({ kind: this.kind, object: of }, context) ??
        (last?.object.uid === of.uid ? last.cluster : undefined),
    });
    // A tombstone can be missed. An object that was last seen live may have forbidden deletion since, so it does not count.
    const missed = last?.object.deletedAt && last.object.uid !== object?.uid ? last.object : undefined;
    const gone = context.tombstone(this.kind) ?? missed;
    const isNew = gone && !left.some((each) => each.object.uid === gone.uid);
    if (isNew && asksForDeletion({ kind: this.kind, object: gone }))
      left.push({ ...withCluster(gone), goneAt: context.now(), reported: false });

    // A live schedule is remembered too, because only its TemporalNamespace names its cluster, and that may go first.
    const target = object && { kind: this.kind, object };
    const worthKeeping = target && asksForDeletion(target) && (isSchedule(target) || object.deletedAt);
    return { last: worthKeeping ? withCluster(object) : undefined, left };
  }

  /** `absent` also means that an object has claimed the resource, so that it is not left behind. */
  private async ask(target: Target, { cluster, goneAt }: GoneObject, context: Context): Promise<Presence> {
    const { addresses } = this.config.temporal;
    const presence: Presence = cluster
      ? await presenceOf(
          { resource: serverResourceOf(target), cluster, goneAt },
          { frontends: this.frontends, addresses, context },
        )
      : { state: 'unknown', why: `TemporalNamespace ${keyOf(parentOf(target.object))} is gone`, unsettled: false };
    if (presence.state === 'absent' || context.gap(this.kind, target.object.namespace)?.reason === 'KindMissing')
      return presence;
    try {
      const namesakes = await listByName(target, context.api);
      const claimant = await findTwin(target, cluster, namesakes, (kind, id) => context.confirm(kind, id), addresses);
      return claimant ? { state: 'absent', unsettled: false } : presence;
    } catch (error) {
      const why = `Tenure cannot tell whether another object uses the name: ${classify(error).message}`;
      return { ...presence, state: 'unknown', why };
    }
  }
}

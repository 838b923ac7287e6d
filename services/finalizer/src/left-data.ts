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
import { TEMPORAL_FINALIZER, TemporalNamespaces, type Kind, type TemporalResource } from '@tenure/events';
import { describeRef, fact, next, uniqueBy, type Finding } from '@tenure/findings';
import { keyOf, qualifiedPlural, type ObjectId } from '@tenure/kube';
import { entryId } from '@tenure/ledger';
import { command } from '@tenure/text';
import * as z from 'zod';
import { clusterIdOf } from './home';
import { Ledger, type Draft } from './ledger/ledger';
import { Roster, tenantIn } from './ledger/roster';
import { mayLeaveData } from './left-data-rules';
import { finding, type Config } from './manifest';
import { Frontends } from './server/frontends';
import { presenceOf, type Presence } from './server/presence';
import { isSchedule, serverResourceOf, type Target } from './target';
import { findTwin, listByName } from './twins';
import { deleteCommand, refOf, resourceOf } from './verdicts';

const RECHECK_MS = { least: 1000, most: 60_000 };

const lastSeen = z.object({
  object: TemporalNamespaces.schema,
  /** Not known for a schedule whose TemporalNamespace had already gone. */
  cluster: z.object({ name: z.string(), namespace: z.string().optional() }).optional(),
});
const goneObject = lastSeen.extend({ goneAt: z.number(), reported: z.boolean(), tenant: z.string().optional() });
const memorySchema = z.object({ last: lastSeen.optional(), left: z.array(goneObject) });

type GoneObject = z.infer<typeof goneObject>;
type Memory = z.infer<typeof memorySchema>;

const idOf = ({ uid }: TemporalResource): string => entryId(uid, TEMPORAL_FINALIZER);

type Description = LeftBehind & { remedy: string };

function describe(target: Target, presence: Presence): Description {
  const what = resourceOf(target);
  const message =
    presence.state === 'unknown'
      ? `The object had allowDeletion set and is gone, but ${what} may be left. The server has not confirmed its deletion: ${presence.why}.`
      : `The object had allowDeletion set and is gone, but the server still has ${what}.`;
  return { object: refOf(target), message, remedy: deleteCommand(target, presence.address) };
}

/** Keeping the data comes first, because the object may have gone with its CRD, or been forced in order to spare it. */
function leftFinding({ object, message, remedy }: Description): Finding {
  const dismiss = command('tenure', 'dismiss', `${object.kind}/${object.name}`, '-n', object.namespace ?? '');
  return finding('ExternalResourceLeft', object, {
    title: `${describeRef(object)} is gone, but its data may still be on the Temporal server`,
    evidence: [fact('why', message)],
    steps: [next.leaves('Keep the data, and close this finding.', dismiss), stepToDelete(remedy)],
  });
}

function draftOf(target: Target, gone: GoneObject, presence: Presence): Draft {
  const { object, message, remedy } = describe(target, presence);
  return {
    ...{ id: idOf(target.object), object, remedy, why: message, namespace: object.namespace, tenant: gone.tenant },
    goneAt: new Date(gone.goneAt).toISOString(),
    state: presence.state === 'present' ? 'confirmed' : 'unconfirmed',
    things: [resourceOf(target)],
    resource: qualifiedPlural(target.kind),
    finalizer: TEMPORAL_FINALIZER,
    claim: claimOf(target.kind, target.object),
    detail: { ...gone, reported: true },
  };
}

/** No other kind of object claims Temporal's data, so this only serves to find a key's entries. */
const claimOf = ({ token }: Kind, id: ObjectId): string => `${token} ${keyOf(id)}`;

/**
 * Reports data that stays on a server after its object has gone, whoever took the finalizer off. It never deletes any.
 * The cluster no longer knows of such an object, so it is kept in the key's memory, and once reported in the ledger.
 */
@Injectable()
export abstract class LeftData implements Reconciler {
  abstract readonly name: string;
  abstract readonly kind: Kind<TemporalResource>;
  abstract readonly triggers: readonly Trigger[];

  constructor(
    @Inject(CONFIG) private readonly config: Config,
    private readonly frontends: Frontends,
    private readonly ledger: Ledger,
    private readonly roster: Roster,
  ) {}

  async inspect(id: ObjectId, context: Context): Promise<Verdict> {
    const seen = context.get(this.kind, id);
    const object = seen.state === 'unknown' && seen.error.reason === 'KindMissing' ? undefined : known(seen);
    const { last, left } = this.remember(id, object, context);
    const verdict = { findings: [] as Finding[], leftBehind: [] as LeftBehind[], requeueAfterMs: RECHECK_MS.most };
    const still: GoneObject[] = [];
    for (const each of left) {
      const target = { kind: this.kind, object: each.object };
      const presence = await this.ask(target, each, context);
      if (presence.state === 'absent') {
        await this.ledger.close(idOf(each.object), presence.claimed ? 'claimed' : 'gone', context.now());
        continue;
      }
      const reported = each.reported || !presence.unsettled;
      const description = describe(target, presence);
      if (reported) await this.ledger.record(draftOf(target, each, presence), context.now());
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
  private remember(id: ObjectId, object: TemporalResource | undefined, context: Context): Memory {
    const { last, left: remembered } = context.recall(memorySchema) ?? { left: [] };
    const kept = this.ledger
      .claimedBy(claimOf(this.kind, id))
      .flatMap(({ detail }) => goneObject.safeParse(detail).data ?? []);
    const left = uniqueBy([...remembered, ...kept], (each) => each.object.uid);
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
    if (isNew && mayLeaveData({ kind: this.kind, object: gone }))
      left.push({ ...withCluster(gone), goneAt: context.now(), reported: false, tenant: this.tenantOf(gone, context) });

    // A live schedule is remembered too, because only its TemporalNamespace names its cluster, and that may go first.
    const target = object && { kind: this.kind, object };
    const worthKeeping = target && mayLeaveData(target) && (isSchedule(target) || object.deletedAt);
    return {
      last: worthKeeping ? withCluster(object) : undefined,
      left: left.filter((each) => !this.ledger.get(idOf(each.object))?.closed),
    };
  }

  private tenantOf(object: TemporalResource, context: Context): string | undefined {
    return this.roster.tenantOf(idOf(object)) ?? tenantIn(context, object.namespace);
  }

  /** The resource is also `absent` if an object has `claimed` it, because it is then not left behind. */
  private async ask(
    target: Target,
    { cluster, goneAt }: GoneObject,
    context: Context,
  ): Promise<Presence & { claimed?: boolean }> {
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
      return claimant ? { state: 'absent', unsettled: false, claimed: true } : presence;
    } catch (error) {
      const why = `Tenure cannot tell whether another object uses the name: ${classify(error).message}`;
      return { ...presence, state: 'unknown', why };
    }
  }
}

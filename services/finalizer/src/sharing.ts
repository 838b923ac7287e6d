import { Inject, Injectable } from '@nestjs/common';
import { CONFIG } from '@tenure/config';
import type { Context, Reconciler, Trigger, Verdict } from '@tenure/controller';
import { known } from '@tenure/errors';
import { NUDGED_AT_ANNOTATION, type Kind, type TemporalResource } from '@tenure/events';
import { kubectl, type Finding } from '@tenure/findings';
import { keyOf, type ObjectId } from '@tenure/kube';
import * as z from 'zod';
import { clusterIdOf } from './home';
import { finding, type Config } from './manifest';
import { Frontends } from './server/frontends';
import { presenceOf } from './server/presence';
import { isHeld, serverResourceOf, type Target } from './target';
import { isLive, twinsIn } from './twins';
import { keepDataCommand, refOf, resourceOf } from './verdicts';

const RECHECK_MS = { unsettled: 1000, other: 15_000 };

/** The object with this UID has had a twin. `goneAt` is when the last one went. */
const memorySchema = z.object({ uid: z.string(), goneAt: z.number().optional() });

function shared(target: Target, twin: TemporalResource): Finding {
  return finding('ExternalResourceShared', refOf(target), {
    namespaces: [twin.namespace ?? ''],
    message: `${target.kind.kind} ${keyOf(twin)} also stands for ${resourceOf(target)}. When this object is deleted, a running temporal-operator destroys the data of both.`,
    remedy: `Stop this object from deleting it, and set spec.allowDeletion to false wherever the object is defined: ${keepDataCommand(target)}`,
  });
}

function missing(target: Target, noticedAt: number): Finding {
  const nudge = `${NUDGED_AT_ANNOTATION}=${new Date(noticedAt).toISOString()}`;
  return finding('ExternalResourceMissing', refOf(target), {
    message: `It is marked Ready, but the server no longer has ${resourceOf(target)}. Deleting another object of this name does that.`,
    remedy: `The data is lost unless you have a backup. To have the operator make it again, empty: ${kubectl('annotate', target.kind, target.object, nudge, '--overwrite')}`,
  });
}

/** Warns while two live objects stand for one thing on a server, and checks what is left to the survivor afterwards. */
@Injectable()
export abstract class Sharing implements Reconciler {
  abstract readonly name: string;
  abstract readonly kind: Kind<TemporalResource>;
  abstract readonly triggers: readonly Trigger[];

  constructor(
    @Inject(CONFIG) protected readonly config: Config,
    private readonly frontends: Frontends,
  ) {}

  async inspect(id: ObjectId, context: Context): Promise<Verdict> {
    const object = known(context.get(this.kind, id));
    if (!object || !isLive(object)) return {};
    const target = { kind: this.kind, object };
    const cluster = clusterIdOf(target, context);
    if (!cluster) return {};
    const { addresses } = this.config.temporal;
    const twins = twinsIn(context, target, addresses);
    const [twin] = twins.filter(isLive).sort((a, b) => (keyOf(a) < keyOf(b) ? -1 : 1));
    if (twins.length > 0)
      return { findings: twin && isHeld(object) ? [shared(target, twin)] : [], memory: { uid: object.uid } };

    const memory = context.recall(memorySchema);
    // A command has no memory of twins, so it asks about every object whose server it was given an address for.
    const suspect = context.policy.looksOnce ? keyOf(cluster) in addresses : memory?.uid === object.uid;
    if (!suspect || !object.provisioned) return {};
    const goneAt = memory?.goneAt ?? context.now();
    const presence = await presenceOf(
      { resource: serverResourceOf(target), cluster, goneAt },
      { frontends: this.frontends, addresses, context },
    );
    if (presence.state === 'present' && !presence.unsettled) return {};
    const what = `whether the server still has ${resourceOf(target)}`;
    return {
      findings: presence.state === 'absent' ? [missing(target, goneAt)] : [],
      unchecked: presence.state === 'unknown' ? [{ what, why: presence.why }] : [],
      memory: { uid: object.uid, goneAt },
      requeueAfterMs: RECHECK_MS[presence.unsettled ? 'unsettled' : 'other'],
    };
  }
}

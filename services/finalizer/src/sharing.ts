import { Inject, Injectable } from '@nestjs/common';
import { CONFIG } from '@tenure/config';
import type { Context, Reconciler, Trigger, Verdict } from '@tenure/controller';
import { known } from '@tenure/errors';
import { NUDGED_AT_ANNOTATION, type Kind, type TemporalResource } from '@tenure/events';
import { fact, kubectl, next, type Finding } from '@tenure/findings';
import { keyOf, type ObjectId } from '@tenure/kube';
import * as z from 'zod';
import { clusterIdOf } from './home';
import { finding, type Config } from './manifest';
import { Frontends } from './server/frontends';
import { presenceOf } from './server/presence';
import { isHeld, serverResourceOf, type Target } from './target';
import { isLive, twinsIn } from './twins';
import { keepDataCommand, nameOf, refOf, resourceOf } from './verdicts';

const RECHECK_MS = { unsettled: 1000, other: 15_000 };

/** The object with this UID has had a twin. `goneAt` is when the last one went. */
const memorySchema = z.object({ uid: z.string(), goneAt: z.number().optional() });

function shared(target: Target, twin: TemporalResource): Finding {
  return finding('ExternalResourceShared', refOf(target), {
    namespaces: [twin.namespace ?? ''],
    title: `${nameOf(target)} shares its Temporal data with another object`,
    evidence: [
      fact('twin', `${target.kind.kind} ${keyOf(twin)} also uses ${resourceOf(target)}.`),
      fact('effect', 'When this object is deleted, a running temporal-operator destroys the data of both.'),
    ],
    steps: [
      next.repairs(
        'Set spec.allowDeletion to false wherever this object is defined, and stop it from deleting the data.',
        keepDataCommand(target),
      ),
    ],
  });
}

function missing(target: Target, noticedAt: number): Finding {
  const nudge = `${NUDGED_AT_ANNOTATION}=${new Date(noticedAt).toISOString()}`;
  return finding('ExternalResourceMissing', refOf(target), {
    title: `${nameOf(target)} is Ready, but its data is gone from the Temporal server`,
    evidence: [
      fact(
        'why',
        `The server no longer has ${resourceOf(target)}. That happens when another object of the same name is deleted.`,
      ),
      fact('effect', 'The data is lost unless you have a backup.'),
    ],
    steps: [
      next.repairs(
        'Have the operator create it again on the server, without its old data.',
        kubectl('annotate', target.kind, target.object, nudge, '--overwrite'),
      ),
    ],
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

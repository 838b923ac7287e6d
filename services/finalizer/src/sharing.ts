import { Inject, Injectable } from '@nestjs/common';
import { known } from '@tenure/errors';
import { NUDGED_AT_ANNOTATION, type Kind, type TemporalResource } from '@tenure/events';
import { keyOf, type ObjectId } from '@tenure/kube';
import {
  CONFIG,
  finding,
  kubectl,
  type Config,
  type Finding,
  type Inspection,
  type Reconciler,
  type Trigger,
  type Verdict,
} from '@tenure/runtime';
import * as z from 'zod';
import { clusterIdOf } from './home';
import { Frontends } from './server/frontends';
import { presenceOf } from './server/presence';
import { isHeld, serverResourceOf, type Subject } from './subject';
import { isLive, twinsIn } from './twins';
import { keepDataCommand, refOf, resourceOf } from './verdicts';

const RECHECK_MS = { unsettled: 1000, other: 15_000 };

/** The object with this UID has had a twin. `goneAt` is when the last one went. */
const memorySchema = z.object({ uid: z.string(), goneAt: z.number().optional() });

function shared(subject: Subject, twin: TemporalResource): Finding {
  return finding('ExternalResourceShared', refOf(subject), {
    namespaces: [twin.namespace ?? ''],
    message: `${subject.kind.kind} ${keyOf(twin)} also stands for ${resourceOf(subject)}. When this object is deleted, a running temporal-operator destroys the data of both.`,
    remedy: `Stop this object from deleting it, and set spec.allowDeletion to false wherever the object is defined: ${keepDataCommand(subject)}`,
  });
}

function missing(subject: Subject, noticedAt: number): Finding {
  const nudge = `${NUDGED_AT_ANNOTATION}=${new Date(noticedAt).toISOString()}`;
  return finding('ExternalResourceMissing', refOf(subject), {
    message: `It is marked Ready, but the server no longer has ${resourceOf(subject)}. Deleting another object of this name does that.`,
    remedy: `The data is lost unless you have a backup. To have the operator make it again, empty: ${kubectl('annotate', subject.kind, subject.object, nudge, '--overwrite')}`,
  });
}

/** Warns while two live objects stand for one thing on a server, and checks what is left to the survivor afterwards. */
@Injectable()
export abstract class Sharing implements Reconciler {
  abstract readonly name: string;
  abstract readonly subject: Kind<TemporalResource>;
  abstract readonly triggers: readonly Trigger[];

  constructor(
    @Inject(CONFIG) protected readonly config: Config,
    private readonly frontends: Frontends,
  ) {}

  async inspect(id: ObjectId, view: Inspection): Promise<Verdict> {
    const object = known(view.get(this.subject, id));
    if (!object || !isLive(object)) return {};
    const subject = { kind: this.subject, object };
    const cluster = clusterIdOf(subject, view);
    if (!cluster) return {};
    const { addresses } = this.config.temporal;
    const twins = twinsIn(view, subject, addresses);
    const [twin] = twins.filter(isLive).sort((a, b) => (keyOf(a) < keyOf(b) ? -1 : 1));
    if (twins.length > 0)
      return { findings: twin && isHeld(object) ? [shared(subject, twin)] : [], memory: { uid: object.uid } };

    const memory = view.recall(memorySchema);
    // A command has no memory of twins, so it asks about every object whose server it was given an address for.
    const suspect = view.survey ? keyOf(cluster) in addresses : memory?.uid === object.uid;
    if (!suspect || !object.provisioned) return {};
    const goneAt = memory?.goneAt ?? view.now();
    const presence = await presenceOf(
      { resource: serverResourceOf(subject), cluster, goneAt },
      { frontends: this.frontends, addresses, view },
    );
    if (presence.state === 'present' && !presence.unsettled) return {};
    const what = `whether the server still has ${resourceOf(subject)}`;
    return {
      findings: presence.state === 'absent' ? [missing(subject, goneAt)] : [],
      unchecked: presence.state === 'unknown' ? [{ what, why: presence.why }] : [],
      memory: { uid: object.uid, goneAt },
      recheckAfterMs: RECHECK_MS[presence.unsettled ? 'unsettled' : 'other'],
    };
  }
}

import { guardedWrite, OutcomeUnknown, recordEvent, type Change } from '@tenure/controller';
import { classify, lookUp, messageOf, UsageError } from '@tenure/errors';
import type { Kind } from '@tenure/events';
import { asParagraph, describeRef, refTo, type ControllerState } from '@tenure/findings';
import { KubeReader, type KubeClient, type KubeObject } from '@tenure/kube';
import {
  describePauses,
  effectsOf,
  leftBehind,
  mayDestroy,
  pausesOn,
  waysOut,
  type CatalogueEntry,
  type Evidence,
  type FoundController,
} from '@tenure/deletion';
import { sentences, someOf } from '@tenure/text';
import { blameMutation, nextStep } from './next-step';
import { refusal } from './refusals';

/** The removal of one finalizer from one object, as that was read. A step that cannot be taken throws a UsageError. */
export class Removal {
  readonly what: string;
  private readonly api: KubeReader;

  constructor(
    private readonly client: KubeClient,
    readonly type: Kind,
    readonly object: KubeObject,
    readonly finalizer: string,
    readonly entry: CatalogueEntry | undefined,
  ) {
    this.api = new KubeReader(client);
    this.what = describeRef(refTo(type, object.metadata));
  }

  /** What the user could do instead, in sentences: end a pause, or take the project's own way out. */
  async alternatives(evidence: Evidence, controller: FoundController, withCommands: boolean): Promise<string[]> {
    const { object: whole, entry } = this;
    const pauses = await pausesOn(evidence, this, entry);
    const ways = waysOut({ item: this, whole, entry, controller, paused: pauses.length > 0 }, withCommands);
    return [describePauses(pauses) || [], ways.map((step) => asParagraph([step]))].flat();
  }

  async dryRun(): Promise<void> {
    await this.write(true);
  }

  /** Resolves to a sentence that says what became of the object. */
  async make(controller: ControllerState): Promise<string> {
    const { api, type, object, finalizer, what } = this;
    await this.write(false);
    const [after, unrecorded] = await Promise.all([lookUp(api.get(type, object.metadata)), this.record(controller)]);
    const gone =
      after.state === 'absent' || (after.state === 'found' && after.value.metadata.uid !== object.metadata.uid);
    const state = gone ? ', which is now gone' : after.state === 'found' ? ', which is still there' : '';
    return sentences(`Removed ${finalizer} from ${what}${state}.`, unrecorded);
  }

  /** Resolves to a sentence if the Event could not be made. */
  private async record(state: ControllerState): Promise<string | undefined> {
    const { client, type, object, finalizer, entry } = this;
    const known = { whole: object, state };
    const names = someOf(leftBehind(entry, object, state), 5);
    try {
      await recordEvent(client, 'release', {
        type: 'Warning',
        action: 'Release',
        reason: 'FinalizerReleased',
        // A long note is cut after a whole sentence, so the names come before the general words.
        note: sentences(
          `tenure release removed finalizer ${finalizer}.`,
          names && `${mayDestroy(entry, known) ? 'May be destroyed' : 'Left behind'}: ${names}.`,
          effectsOf(entry, known),
        ),
        object: { ...refTo(type, object.metadata), uid: object.metadata.uid },
      });
      return undefined;
    } catch (error) {
      return `No Event records that: ${messageOf(error)}`;
    }
  }

  /** Both writes carry the version that was read, so both fail if the object has changed or was recreated. */
  private async write(dryRun: boolean): Promise<void> {
    const { api, type, object, finalizer } = this;
    const why = await refusal(api, type.kind, object, finalizer);
    if (why) throw new UsageError(`will not release ${this.what}: ${why}`);
    const patch = (object.metadata.finalizers ?? [])
      .flatMap((each, at) => (each === finalizer ? [{ op: 'remove', path: `/metadata/finalizers/${at}` }] : []))
      .reverse();
    const change: Change = { verb: 'patch', kind: type, object: type.project(object), patch };
    const written = await guardedWrite(this.client, change, { dryRun, before: object }).catch((error: unknown) =>
      this.explain(error),
    );
    if (!written?.metadata.finalizers?.includes(finalizer)) return;
    const next = (await blameMutation(api, type, object)) ?? 'A mutating webhook or policy must have put it back.';
    throw new UsageError(
      `nothing was changed: the API server accepted the removal, but ${this.what} kept the finalizer. ${next}`,
    );
  }

  private async explain(thrown: unknown): Promise<never> {
    const { api, type, object, what } = this;
    const error = classify(thrown);
    if (error instanceof OutcomeUnknown) throw error;
    if (error.errorClass === 'Conflict')
      throw new UsageError(`nothing was changed: ${what} has changed since it was read; run the command again`);
    if (error.reason === 'NamespaceMissing')
      throw new UsageError(
        `${what} outlived its namespace, and cannot be patched; see: tenure explain ${object.metadata.namespace ?? ''}`,
      );
    if (error.reason === 'NotFound') throw new UsageError(`nothing was changed: ${what} has gone by itself`);
    const next = await nextStep(api, type, object, error);
    throw next ? new UsageError(`nothing was changed: ${error.message.replace(/\.$/, '')}. ${next}`) : thrown;
  }
}

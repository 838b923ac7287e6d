import { didYouMean } from '@tenure/config';
import { hasPauseAnnotation, PAUSE_ANNOTATION } from '@tenure/controller';
import {
  dueEntry,
  endOf,
  listNamespaces,
  matchesPattern,
  NO_RECORD,
  noticeKey,
  noticeOf,
  readRecord,
  RECORD_KEY,
  recordIdOf,
  refusalByName,
  selectNamespaces,
  SWEEP_RECORDS,
  timeOf,
  unreadableEntries,
  type Notice,
  type Spared,
  type Sweep,
  type SweepEntry,
  type SweepPlace,
  type SweepRecord,
} from '@tenure/deletion';
import { classify, isBug, UsageError } from '@tenure/errors';
import { Namespaces } from '@tenure/events';
import type { KubeObject } from '@tenure/kube';
import { printable, sentences } from '@tenure/text';
import type { Connection } from '../connect';
import { targetOf } from '../teardown/by-pattern';
import type { Ending } from '../teardown/ending';
import type { NamespaceTeardown } from '../teardown/namespace-teardown';
import { tearDown, type RunOptions } from '../teardown/run';
import { entryAfter, ownWords, recentlyDeleted } from './entries';
import { CLOCK_ERROR_MS, giveNotice, withdrawNotice } from './notices';
import { sweepsOf } from './settings';

const MOST_UNREADABLE = 100;

/** One run of one sweep. With `dryRun` it writes nothing, and in `observe` mode only its own record. */
export class SweepRun {
  private readonly sweep: Sweep;
  private readonly place: SweepPlace;
  private readonly acts: boolean;
  private record: SweepRecord = NO_RECORD;
  private isStored = false;
  /** What failed in a way that the next run may not. */
  private failure: string | undefined;

  constructor(
    private readonly connection: Connection,
    name: string,
    private readonly options: RunOptions,
  ) {
    const { sweeps = [], place } = sweepsOf(connection) ?? {};
    const sweep = sweeps.find((each) => each.name === name);
    const names = sweeps.map((each) => each.name);
    if (!sweep || !place)
      throw new UsageError(
        `there is no sweep "${name}"; ${place ? didYouMean(name, names) : 'the setting "sweeps" is empty'}`,
      );
    [this.sweep, this.place] = [sweep, place];
    this.acts = sweep.mode === 'enforce' && !options.dryRun;
  }

  async run(): Promise<Ending> {
    const { api } = this.connection;
    const stored = await readRecord(api, recordIdOf(this.sweep, this.place));
    [this.record, this.isStored] = [stored ?? NO_RECORD, stored !== undefined];
    const startedAt = timeOf(api.now());
    // An earlier failure stays until a run has ended well. A run that was killed is one.
    const { run: last } = this.record;
    const earlier = last && !last.endedAt ? 'An earlier run was stopped before it had finished.' : last?.failure;
    await this.store({ run: { startedAt, failure: earlier } });
    const finish = (failure: string | undefined) =>
      this.store({ run: { startedAt, endedAt: timeOf(api.now()), failure } });
    const ending = await this.sweepOnce().catch(async (thrown: unknown) => {
      await finish(describeFailure(thrown)).catch(() => undefined);
      throw thrown;
    });
    await finish(ending.pattern?.refusal ?? this.failure);
    return ending;
  }

  private async sweepOnce(): Promise<Ending> {
    const { sweep, connection } = this;
    const { api } = connection;
    const pattern = { selection: sweep, matched: [], limit: "the sweep's max" };
    const paused = await this.pause();
    if (paused) return { teardowns: [], spared: [], pattern: { ...pattern, note: paused } };

    const { chosen, spared, refusal } = await selectNamespaces(api, sweep, this.place.namespace);
    const matched = chosen.map(({ metadata }) => metadata.name);
    const all = await listNamespaces(api);
    const notices = await this.keepNotices(all, chosen);
    if (refusal) return { teardowns: [], spared, pattern: { ...pattern, matched, refusal } };

    const now = api.now();
    const live = chosen.filter(({ metadata }) => !metadata.deletionTimestamp);
    const hasRunOut = (each: KubeObject): boolean => {
      const notice = notices.get(each.metadata.uid);
      return notice !== undefined && now - CLOCK_ERROR_MS >= endOf(notice, sweep, each);
    };
    const due = sweep.mode === 'enforce' ? chosen.filter(hasRunOut) : live;
    const waiting = await this.notify(
      live.filter((each) => !due.includes(each)),
      notices,
    );
    // A clean-up can hang after its namespace has gone. A teardown of that name waits for it again.
    const unfinished = this.record.namespaces.filter(
      ({ name, state }) => state === 'Stuck' && !all.some(({ metadata }) => metadata.name === name),
    );
    const entries = [...due.map((each) => dueEntry(each, sweep, notices.get(each.metadata.uid), now)), ...unfinished];
    const teardowns = await this.tearDown(entries);
    const begun = new Set(this.record.namespaces.flatMap(({ uid, state }) => (state === 'Stuck' ? uid : [])));
    const ended = entries.flatMap((entry) => {
      const teardown = teardowns.find(({ name }) => name === entry.name);
      return (teardown && entryAfter(entry, teardown, begun.has(entry.uid), api.now())) ?? [];
    });
    const unreadable = unreadableEntries(spared, now).slice(0, MOST_UNREADABLE);
    const namespaces = [...recentlyDeleted(this.record.namespaces, now), ...ended, ...waiting, ...unreadable];
    this.record = { ...this.record, namespaces };
    const note = sweep.mode === 'observe' ? `Sweep ${sweep.name} only reports, until its mode is enforce.` : undefined;
    const { failure } = this;
    return {
      teardowns,
      spared: [...waiting.map(asSpared), ...spared],
      pattern: { ...pattern, matched, note, failure },
    };
  }

  /** Forgets the notice of each namespace that is no longer chosen, so that it gets a new one if it is chosen again. */
  private async keepNotices(all: KubeObject[], chosen: KubeObject[]): Promise<Map<string, Notice>> {
    const { sweep, connection, place } = this;
    const kept = chosen.flatMap((each) => noticeOf(each, sweep, this.record.notices) ?? []);
    await this.store({ notices: kept });
    const isChosen = new Set(chosen.map(({ metadata }) => metadata.uid));
    const outdated = all.filter(
      ({ metadata: { name, uid, annotations, deletionTimestamp } }) =>
        annotations?.[noticeKey(sweep)] !== undefined &&
        matchesPattern(sweep.match, name) &&
        !(isChosen.has(uid) || deletionTimestamp || refusalByName(name, place)),
    );
    for (const each of this.acts ? outdated : [])
      await withdrawNotice(connection, sweep, each).catch((thrown: unknown) => this.failedOn(each, thrown));
    return new Map(kept.map((each) => [each.uid, each]));
  }

  /** Gives notice to those that have had none. It is recorded before any teardown begins, since that may take long. */
  private async notify(namespaces: KubeObject[], notices: Map<string, Notice>): Promise<SweepEntry[]> {
    const { sweep, connection } = this;
    for (const each of this.acts ? namespaces : []) {
      if (notices.has(each.metadata.uid) || (await this.pause())) continue;
      await giveNotice(connection, sweep, each).then(
        (notice) => notices.set(notice.uid, notice),
        (thrown: unknown) => this.failedOn(each, thrown),
      );
    }
    await this.store({ notices: [...notices.values()] });
    return namespaces.map((each) => dueEntry(each, sweep, notices.get(each.metadata.uid), connection.api.now()));
  }

  private async tearDown(entries: SweepEntry[]): Promise<NamespaceTeardown[]> {
    const { sweep, connection } = this;
    const targets = entries.map((each) => targetOf(connection.api, sweep, each, () => this.pause()));
    const teardowns = await tearDown(connection, targets, {
      ...this.options,
      ...{ timeoutMs: sweep.timeout, dryRun: !this.acts, untried: sweep.mode === 'observe' },
      ...{ allowBreakage: false, allowUnchecked: false },
    });
    const failed = teardowns.find(({ outcome }) => outcome === 'Failed');
    if (failed) this.failure ??= `The teardown of ${failed.name} failed. ${ownWords(failed.message)}`;
    return teardowns;
  }

  /** Says so if Tenure is paused. Throws if that cannot be read, so that nothing is deleted then either. */
  private async pause(): Promise<string | undefined> {
    const { namespace: name } = this.place;
    const home = await this.connection.api.get(Namespaces, { name }, { metadataOnly: true });
    return hasPauseAnnotation(home)
      ? `Sweeps are paused, because namespace ${name} is annotated ${PAUSE_ANNOTATION}.`
      : undefined;
  }

  /** A namespace that cannot be annotated must not stop the others. */
  private failedOn({ metadata }: KubeObject, thrown: unknown): void {
    if (isBug(thrown)) throw thrown;
    const error = classify(thrown);
    if (error.errorClass === 'Gone') return;
    this.options.say?.(printable(`${metadata.name}: ${error.message}`), false);
    this.failure ??= describeFailure(error);
  }

  /** Two runs at once may overwrite each other's notices. A lost notice is given again, so that only delays a deletion. */
  private async store(change: Partial<SweepRecord>): Promise<void> {
    this.record = { ...this.record, ...change };
    if (this.options.dryRun) return;
    const { client } = this.connection;
    const [id, data] = [recordIdOf(this.sweep, this.place), { [RECORD_KEY]: JSON.stringify(this.record) }];
    if (this.isStored) await client.patch(SWEEP_RECORDS, id, { data });
    else await client.create(SWEEP_RECORDS, { apiVersion: 'v1', kind: SWEEP_RECORDS.kind, metadata: id, data });
    this.isStored = true;
  }
}

function describeFailure(thrown: unknown): string {
  const { message, reason } = classify(thrown);
  return sentences(message.startsWith('cannot ') && `Tenure ${ownWords(message)}`, `The error is ${reason}.`);
}

const asSpared = ({ name, uid, notBefore }: SweepEntry): Spared => ({
  ...{ name, uid, reason: 'Noticed' },
  message: notBefore
    ? `It has had notice, and goes at the first run after ${notBefore}.`
    : 'It is due, but has not had notice yet.',
});

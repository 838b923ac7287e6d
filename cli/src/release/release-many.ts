import { isBug, messageOf } from '@tenure/errors';
import type { ControllerState } from '@tenure/findings';
import { effectsOf, findController, leftBehind, type FoundController, type Evidence } from '@tenure/deletion';
import { counted, formatDuration, printable, someOf } from '@tenure/text';
import pLimit from 'p-limit';
import type { Connection } from '../connect';
import { COULD_NOT_RUN } from '../exit';
import { groupsOf } from '../output/similar';
import { print } from '../output/terminal';
import type { Removal } from './removal';
import { tenantWarning } from './tenant-namespaces';

const AT_ONCE = 8;
/** A verdict on a controller is not acted on once it is older than this. */
const VERDICT_MS = 30_000;

export interface Bulk {
  connection: Connection;
  /** The namespace to which the reads are limited, if there is one. */
  namespace: string | undefined;
  states: ControllerState[];
  /** An object that has been deleting for less than this is spared, since a controller may still be cleaning up. */
  minAgeMs: number;
  /** Whether the user named each object. To spare one of those is to fail. */
  byName: boolean;
  /** Resolves to whether to go on. */
  agree: (question: string) => Promise<boolean>;
}

interface Judged {
  removal: Removal;
  controller: FoundController;
  /** The alternatives to the removal, and its cost. Objects for which these are the same are shown together. */
  advice: string[];
  warnings: string[];
}

/** Runs a step for each item, and goes on past one that fails. */
async function attempt<T, R>(items: T[], step: (item: T) => Promise<R>): Promise<{ done: R[]; failures: string[] }> {
  const slots = pLimit(AT_ONCE);
  const outcomes = await Promise.allSettled(items.map((item) => slots(step, item)));
  const errors = outcomes.flatMap((each): unknown[] => (each.status === 'rejected' ? [each.reason] : []));
  const bug = errors.find(isBug);
  if (bug) throw bug as Error;
  return {
    done: outcomes.flatMap((each) => (each.status === 'fulfilled' ? [each.value] : [])),
    failures: errors.map(messageOf),
  };
}

async function judge(evidence: Evidence, removal: Removal, states: ControllerState[]): Promise<FoundController> {
  const controller = await findController(evidence, removal, removal.finalizer, removal.entry);
  if (states.includes(controller.state)) return controller;
  throw new Error(
    `${removal.what}: its controller is ${controller.state}, not ${states.join(' or ')}. ${controller.evidence}`,
  );
}

function preview(judged: Judged[]): string[] {
  return groupsOf(judged, (each) => [each.controller.evidence, ...each.advice].join(' ')).flatMap((group) => {
    const [{ removal: first, controller, advice }] = group;
    return [
      `Finalizer ${first.finalizer} holds ${counted(group.length, 'object')} whose controller is ${controller.state}.`,
      controller.evidence,
      ...advice,
      ...group.flatMap(({ removal, warnings }) => {
        const left = leftBehind(removal.entry, removal.object, controller.state);
        return [
          `  ${removal.what}${left.length > 0 ? `: ${someOf(left, Infinity)}` : ''}`,
          ...warnings.map((each) => `    ${each}`),
        ];
      }),
      '',
    ];
  });
}

function reportFailures(failures: string[]): void {
  if (failures.length === 0) return;
  process.exitCode = COULD_NOT_RUN;
  print(`Not released: ${failures.length}`, ...failures.map((each) => printable(`  ${each}`)), '');
}

/** A live object is not too young: its removal is refused, with that reason. */
function isTooYoung({ object }: Removal, { connection, minAgeMs }: Bulk): boolean {
  const { deletionTimestamp } = object.metadata;
  return minAgeMs > 0 && !!deletionTimestamp && connection.api.now() - Date.parse(deletionTimestamp) < minAgeMs;
}

function reportSpared(spared: Removal[], { minAgeMs, byName }: Bulk): void {
  if (spared.length === 0) return;
  if (byName) process.exitCode = COULD_NOT_RUN;
  print(
    `Spared ${counted(spared.length, 'object')} whose deletion began less than ${formatDuration(minAgeMs)} ago (stuckAfter), since a controller may still be cleaning up:`,
    ...spared.map(({ what }) => printable(`  ${what}`)),
    'Run this again later, or release one by its name alone.',
    '',
  );
}

/** Shows one preview, asks once, and then judges each controller again before its finalizer is removed. */
export async function releaseMany(reads: (() => Promise<Removal | undefined>)[], bulk: Bulk): Promise<void> {
  const { connection, namespace, states, agree } = bulk;
  const { api } = connection;
  const found = await attempt(reads, (read) => read());
  const removals = found.done.filter((each) => each !== undefined);
  const spared = new Set(removals.filter((each) => isTooYoung(each, bulk)));
  const firstLook = await connection.evidence(namespace);
  const planned = await attempt(
    removals.filter((each) => !spared.has(each)),
    async (removal): Promise<Judged> => {
      const controller = await judge(firstLook, removal, states);
      await removal.dryRun().catch((error: unknown) => naming(removal, error));
      const advice = [
        ...(await removal.alternatives(firstLook, controller, false)),
        effectsOf(removal.entry, { whole: removal.object, state: controller.state }),
      ];
      return { removal, controller, advice, warnings: await tenantWarning(api, removal.type, removal.object) };
    },
  );
  print(...preview(planned.done).map(printable));
  reportSpared([...spared], bulk);
  reportFailures([...found.failures, ...planned.failures]);
  if (planned.done.length === 0) return print('Nothing was changed.');
  print('The API server accepted a dry run of each removal.');
  if (!(await agree(`Remove it from ${counted(planned.done.length, 'object')}, on ${api.server.origin}?`))) return;

  let [evidence, readAt] = [Promise.resolve(firstLook), -Infinity];
  const made = await attempt(planned.done, async ({ removal }) => {
    if (performance.now() - readAt > VERDICT_MS)
      [evidence, readAt] = [connection.evidence(namespace), performance.now()];
    const { state } = await judge(await evidence, removal, states);
    print(printable(await removal.make(state).catch((error: unknown) => naming(removal, error))));
  });
  reportFailures(made.failures);
  print(`Released ${made.done.length} of ${counted(reads.length, 'object')}.`);
}

/** Among many objects, every failure must say which one it is about. */
function naming({ what }: Removal, error: unknown): never {
  const message = messageOf(error);
  throw isBug(error) || message.includes(what) ? error : new Error(`${what}: ${message}`, { cause: error });
}

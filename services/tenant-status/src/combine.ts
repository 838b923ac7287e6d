import type { Verdict } from '@tenure/controller';

/** Merges verdicts. The result is requeued at the earliest time that any of them asks for. */
export function combine(...verdicts: Verdict[]): Verdict {
  const soonest = Math.min(...verdicts.map(({ requeueAfterMs }) => requeueAfterMs ?? Infinity));
  const memories = verdicts.flatMap(({ memory }) => memory ?? []);
  return {
    findings: verdicts.flatMap(({ findings }) => findings ?? []),
    repairs: verdicts.flatMap(({ repairs }) => repairs ?? []),
    unchecked: verdicts.flatMap(({ unchecked }) => unchecked ?? []),
    memory: memories.length > 0 ? memories.reduce((all, each) => ({ ...all, ...each })) : undefined,
    requeueAfterMs: soonest < Infinity ? soonest : undefined,
  };
}

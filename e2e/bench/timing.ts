import { Notifier, pause } from '@tenure/async';
import { listAndWatch, type KubeObject, type Resource } from '@tenure/kube';
import { TENANT_LABEL } from '@tenure/sandbox';
import type { Rig } from './rig';

const PATIENCE_MS = 90_000;

/** Watches a kind as a user would, and tells when an object came to be as it should. */
export class Observer<T extends KubeObject = KubeObject> {
  private readonly waiting = new Map<string, { holds: (object: T) => boolean; resolve: (at: number) => void }>();

  static async start<T extends KubeObject>(rig: Rig, kind: Resource) {
    const observer = new Observer<T>();
    const listed = new Notifier();
    const options = { signal: new AbortController().signal, relistMs: Infinity };
    void listAndWatch(rig.client, kind, options, {
      page: () => undefined,
      listed: () => listed.notify(),
      changed: ({ object }) => observer.see(object as T),
    });
    await listed.wait(PATIENCE_MS);
    return observer;
  }

  /** Resolves to the time, by `performance.now()`, of the first later change after which `holds`. */
  when(name: string, holds: (object: T) => boolean) {
    return new Promise<number>((resolve, reject) => {
      const timer = setTimeout(() => reject(new Error(`${name} never came to satisfy ${holds}`)), PATIENCE_MS);
      this.waiting.set(name, { holds, resolve: (at) => (clearTimeout(timer), resolve(at)) });
    });
  }

  /** From just before `cause` is begun, in milliseconds. */
  async time(name: string, holds: (object: T) => boolean, cause: () => Promise<unknown>) {
    const startedAt = performance.now();
    const [endedAt] = await Promise.all([this.when(name, holds), cause()]);
    return endedAt - startedAt;
  }

  private see(object: T) {
    const waiter = this.waiting.get(object.metadata.name);
    if (!waiter?.holds(object)) return;
    this.waiting.delete(object.metadata.name);
    waiter.resolve(performance.now());
  }
}

export const isLabelled = ({ metadata }: KubeObject) => metadata.labels?.[TENANT_LABEL] !== undefined;

/** Begins each piece of work on time, whether or not the earlier ones have ended, so a stall counts against them all. */
export async function atRate<T>(
  perSecond: number,
  more: (index: number) => boolean,
  work: (index: number) => Promise<T>,
) {
  const startedAt = performance.now();
  const results: Promise<T>[] = [];
  while (more(results.length)) {
    results.push(work(results.length));
    await pause(Math.max(0, startedAt + (results.length * 1000) / perSecond - performance.now()));
  }
  return Promise.all(results);
}

/** Gives each contender a turn in every round, with another going first each time, and pools each one's samples. */
export async function interleave<Name extends string>(rounds: number, turns: Record<Name, () => Promise<number[]>>) {
  const names = Object.keys(turns) as Name[];
  const samples = Object.fromEntries(names.map((name) => [name, [] as number[]])) as Record<Name, number[]>;
  for (let round = 0; round < rounds; round++) {
    for (const name of names) samples[name].push(...(await turns[name]()));
    names.push(names.shift()!);
  }
  return samples;
}

export async function elapsed(work: () => Promise<unknown>) {
  const startedAt = performance.now();
  await work();
  return performance.now() - startedAt;
}

/** By nearest rank. */
export const percentile = (samples: number[], rank: number) =>
  samples.toSorted((a, b) => a - b)[Math.max(0, Math.ceil((samples.length * rank) / 100) - 1)]!;

export const median = (samples: number[]) => percentile(samples, 50);

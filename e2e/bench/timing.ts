import { Notifier, pause } from '@tenure/async';
import { listAndWatch, type KubeObject, type Resource } from '@tenure/kube';
import { TENANT_LABEL } from '@tenure/sandbox';
import type { Rig } from './rig';

const PATIENCE_MS = 90_000;

/** Watches a kind as a user would, and tells when an object came to be as it should. */
export class Observer<T extends KubeObject = KubeObject> {
  private readonly waiting = new Map<string, { holds: (object: T) => boolean; resolve: (at: number) => void }>();

  private constructor(private readonly nameOf: (metadata: T['metadata']) => string) {}

  static async start<T extends KubeObject>(rig: Rig, kind: Resource, nameOf = ({ name }: T['metadata']) => name) {
    const observer = new Observer<T>(nameOf);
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
    const name = this.nameOf(object.metadata);
    const waiter = this.waiting.get(name);
    if (!waiter?.holds(object)) return;
    this.waiting.delete(name);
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

/** Gives each contender a turn in every round, with another going first each time. Resolves to each one's results. */
export async function alternate<Name extends string, T>(rounds: number, turns: Record<Name, () => Promise<T>>) {
  const names = Object.keys(turns) as Name[];
  const results = Object.fromEntries(names.map((name) => [name, [] as T[]])) as Record<Name, T[]>;
  for (let round = 0; round < rounds; round++) {
    for (const name of names) results[name].push(await turns[name]());
    names.push(names.shift()!);
  }
  return results;
}

export async function elapsed(work: () => Promise<unknown>) {
  const startedAt = performance.now();
  await work();
  return performance.now() - startedAt;
}

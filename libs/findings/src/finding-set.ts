import { Notifier } from '@tenure/async';
import { classify } from '@tenure/errors';
import { describeRef, type Finding } from './finding';
import type { FindingStore } from './store';

const RECHECK_MS = 30_000;

/** Keeps the stored findings equal to those that `current` gives. It is for findings that no reconciler owns. */
export class FindingSet {
  /** Notify this when the result of `current` may have changed. */
  readonly notifier = new Notifier();

  constructor(
    private readonly store: FindingStore,
    private readonly name: string,
    /** Returns `undefined` while the findings are not yet known. */
    private readonly current: () => Finding[] | undefined,
  ) {}

  async run(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      await this.storeDifferences().catch((error: unknown) => {
        if (classify(error).errorClass !== 'Conflict') throw error;
        this.notifier.notify();
      });
      await this.notifier.wait(RECHECK_MS, signal);
    }
  }

  private async storeDifferences(): Promise<void> {
    const findings = this.current();
    if (!findings) return;
    // These keys are stored. A set closes only the keys that begin with its name, so that name must not change.
    const wanted = new Map(findings.map((each) => [`${this.name} ${each.reason} ${describeRef(each.object)}`, [each]]));
    const stored = this.store.keys().filter((key) => key.startsWith(`${this.name} `));
    for (const key of new Set([...wanted.keys(), ...stored]))
      await this.store.put(key, { findings: wanted.get(key) ?? [], unchecked: [] });
  }
}

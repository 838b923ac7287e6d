import { pause } from '@tenure/async';
import type { Evidence } from '@tenure/deletion';

/** How long a namespace waits for others to ask too. */
const GATHERING_MS = 1000;

/** One look at the cluster. */
export interface Look {
  evidence: Evidence;
  /** The namespaces that are planned from it. Each was read, and its UID noted, before the look's first list. */
  together: string[];
}

/**
 * Lets the namespaces of one run share their later looks at the cluster. The rule is that of `SharedReads`: a look
 * serves only those that were already waiting when it began. So nothing in it is older than a namespace's last step.
 */
export class Looks {
  private next: { together: string[]; isFull: AbortController; look: Promise<Look> } | undefined;

  constructor(
    /** Begins a look that shares no answer with an earlier one. */
    private readonly open: (namespace: string) => Promise<Evidence>,
    /** How many namespaces the run has. Once all are waiting, the look begins at once. */
    private readonly size: number,
  ) {}

  take(name: string): Promise<Look> {
    if (!this.next) {
      const [together, isFull] = [[] as string[], new AbortController()];
      const look = pause(GATHERING_MS, isFull.signal).then(async () => {
        this.next = undefined;
        return { together, evidence: await this.open(name) };
      });
      this.next = { together, isFull, look };
    }
    const { together, isFull, look } = this.next;
    if (together.push(name) >= this.size) isFull.abort();
    return look;
  }
}

import { onAbort } from './waiting';

/** Wakes a loop. A notification that comes while nobody waits is kept for the next wait, so none is lost. */
export class Notifier {
  private notified = false;
  private wake: (() => void) | undefined;

  notify(): void {
    this.notified = true;
    this.wake?.();
  }

  /** Resolves to true when notified, and to false after `ms` or an abort. Only one caller may wait at a time. */
  async wait(ms: number, signal?: AbortSignal): Promise<boolean> {
    if (!this.notified && !signal?.aborted) {
      let timer: NodeJS.Timeout | undefined;
      let release: (() => void) | undefined;
      await new Promise<void>((resolve) => {
        this.wake = resolve;
        if (ms !== Infinity) timer = globalThis.setTimeout(resolve, Math.min(ms, 2 ** 31 - 1));
        release = onAbort(signal, resolve);
      });
      clearTimeout(timer);
      release?.();
      this.wake = undefined;
    }
    const { notified } = this;
    this.notified = false;
    return notified;
  }
}

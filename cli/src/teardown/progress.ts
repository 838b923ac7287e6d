import { formatDuration } from '@tenure/text';
import { CLEAR_LINE, showProgress, tell } from '../output/conversation';
import type { NamespaceTeardown } from './namespace-teardown';

/** Tells what a teardown is doing. A log gets each line, and a terminal one line that is kept up to date. */
export class Progress {
  teardowns: NamespaceTeardown[] = [];
  private latest = '';
  private stopLine: (() => void) | undefined;

  /** The live line begins with the first news, so that it never covers the question. */
  readonly say = (line: string, passing = false): void => {
    if (!process.stderr.isTTY) return tell(line);
    const startedAt = Date.now();
    this.stopLine ??= showProgress(
      () => `[${this.count()}, ${formatDuration(Math.round((Date.now() - startedAt) / 1000) * 1000)}] ${this.latest}`,
      0,
    );
    this.latest = line;
    if (!passing) tell(CLEAR_LINE + line);
  };

  stop(): void {
    this.stopLine?.();
  }

  private count(): string {
    const planned = this.teardowns.filter(({ outcome }) => outcome !== 'Refused');
    const gone = planned.reduce((sum, { deleted, state }) => sum + deleted.length + Number(state === 'Gone'), 0);
    const all = planned.reduce(
      (sum, { plan }) =>
        sum + 1 + (plan?.steps.filter((step) => !step.optional && step.action !== 'await').length ?? 0),
      0,
    );
    return `${gone}/${Math.max(gone, all)} gone`;
  }
}

/**
 * The API server's time, learnt from the `Date` header of its answers. The API server stamps creations and deletions,
 * so their ages must be measured against its clock, whatever the local one says.
 */
export class ServerClock {
  private offsetMs = Date.now() - performance.now();

  /** In epoch milliseconds. It is the local time until an answer contradicts that. */
  now(): number {
    return Math.round(performance.now() + this.offsetMs);
  }

  /**
   * The header has whole seconds, and was written at some moment of the round trip. The estimate moves only as far as
   * it must to agree with that, so a clock that is right is left alone.
   */
  observe(dateHeader: string | undefined, roundTripMs: number): void {
    const earliest = Date.parse(dateHeader ?? '');
    if (Number.isNaN(earliest)) return;
    const now = this.now();
    this.offsetMs += Math.min(Math.max(now, earliest), earliest + 1000 + roundTripMs) - now;
  }
}

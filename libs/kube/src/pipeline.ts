const AT_ONCE = 64;

/** Runs tasks of different keys concurrently, and those of one key in order. After a failure it starts no more. */
export class Pipeline {
  private readonly running = new Map<string, Promise<void>>();
  private failure: { error: unknown } | undefined;

  constructor(private readonly onFailure: () => void) {}

  /** Resolves once `task` has begun. One caller at a time. */
  async add(key: string, task: () => Promise<void> | void): Promise<void> {
    await this.running.get(key);
    if (this.running.size >= AT_ONCE) await this.running.values().next().value;
    if (this.failure) return;
    const run = (async () => task())().catch((error: unknown) => {
      this.failure ??= { error };
      this.onFailure();
    });
    this.running.set(
      key,
      run.finally(() => this.running.delete(key)),
    );
  }

  /** Waits for all that has begun, and throws the first failure. */
  async finish(): Promise<void> {
    await Promise.all(this.running.values());
    if (this.failure) throw this.failure.error;
  }
}

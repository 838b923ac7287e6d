import type { Nats } from '@tenure/programs';
import type { Host } from '@tenure/service';

const DEATHS = { most: 5, withinMs: 60_000 };

export interface PrivateBus {
  url: string;
  close(): Promise<void>;
}

/** Starts a nats-server for this process alone, and restarts it if it ends. Calls `fatal` if it keeps ending. */
export async function startPrivateBus(
  { config, telemetry: { log } }: Host,
  fatal: (error: Error) => void,
): Promise<PrivateBus> {
  const { startNats } = await import('@tenure/programs');
  const nats: Nats = await startNats({ progress: (step) => log.info({ step }, 'installing nats-server') });
  const prefix = config.bus.prefix === 'tenure' ? '' : ` --prefix ${config.bus.prefix}`;
  log.info({ status: `tenure status --nats ${nats.url}${prefix}` }, 'private NATS started');

  let closed = false;
  async function keepRunning(): Promise<void> {
    for (let deaths: number[] = []; ;) {
      const exit = await nats.exited;
      if (closed) return;
      deaths = [...deaths.filter((at) => performance.now() - at < DEATHS.withinMs), performance.now()];
      if (deaths.length >= DEATHS.most)
        throw new Error(
          `the private nats-server ended ${DEATHS.most} times in a minute: ${nats.log.lines().at(-1) ?? ''}`,
        );
      log.warn(exit, 'private NATS ended, restarting');
      await nats.start();
    }
  }
  keepRunning().catch(fatal);
  return {
    url: nats.url,
    close() {
      closed = true;
      return nats.close();
    },
  };
}

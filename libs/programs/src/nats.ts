import { rm } from 'node:fs/promises';
import { Child } from './processes/child';
import { freePort, LOOPBACK, retryIfPortTaken } from './processes/ports';
import { inScratch, type Scratch } from './processes/scratch';
import { findProgram, type Progress } from './install/find';

export interface NatsOptions {
  /** The text of a configuration file. Its address, port and store folder are overridden. */
  config?: string;
  /** Default: `nats-server`, which may be as old as 2.9. */
  program?: 'nats-server' | 'nats-server-2.10' | 'nats-server-2.15';
  args?: string[];
  env?: NodeJS.ProcessEnv;
  progress?: Progress;
}

/** A nats-server with JetStream. It keeps its port and its store until `close`. */
export class Nats extends Child {
  readonly url: string;
  readonly storeDir: string;

  constructor(
    command: string,
    private readonly scratch: Scratch,
    readonly port: number,
    { config, args = [], env }: NatsOptions,
  ) {
    const storeDir = scratch.path('store');
    const file = config === undefined ? [] : ['--config', scratch.write('nats.conf', config)];
    super({
      name: 'nats-server',
      command,
      args: [...file, '--addr', LOOPBACK, '--port', String(port), '--jetstream', '--store_dir', storeDir, ...args],
      dir: scratch.dir,
      env,
      ready: /Server is ready/,
    });
    this.url = `nats://${LOOPBACK}:${port}`;
    this.storeDir = storeDir;
  }

  override async restart({ emptyStore = false } = {}): Promise<this> {
    await this.kill();
    if (emptyStore) await rm(this.storeDir, { recursive: true, force: true });
    return this.start();
  }

  /** Kills the server and removes its files. */
  async close(): Promise<void> {
    await this.kill();
    await this.scratch.remove();
  }
}

export async function startNats(options: NatsOptions = {}): Promise<Nats> {
  const command = await findProgram(options.program ?? 'nats-server', options.progress);
  return retryIfPortTaken(() =>
    inScratch('nats', async (scratch) => new Nats(command, scratch, await freePort(), options).start()),
  );
}

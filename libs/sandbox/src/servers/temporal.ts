import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import {
  Child,
  findProgram,
  freePort,
  inScratch,
  LOOPBACK,
  retryIfPortTaken,
  type Progress,
  type Scratch,
} from '@tenure/programs';

export interface TemporalOptions {
  /** Only for a network namespace of its own. Temporal calls itself on loopback, so one other address will not do. */
  listenEverywhere?: boolean;
  args?: string[];
  env?: NodeJS.ProcessEnv;
  progress?: Progress;
}

/** Temporal's dev server, with no UI. It keeps its port and its data until `close`. */
export class Temporal extends Child {
  /** The frontend's `host:port`. */
  readonly address: string;

  constructor(
    private readonly command: string,
    private readonly scratch: Scratch,
    readonly port: number,
    { listenEverywhere, args = [], env }: TemporalOptions,
  ) {
    super({
      name: 'temporal',
      command,
      args: [
        ...['server', 'start-dev', '--headless', `--ip=${listenEverywhere ? '0.0.0.0' : LOOPBACK}`, `--port=${port}`],
        ...[`--db-filename=${scratch.path('temporal.db')}`, '--sqlite-pragma=synchronous=OFF'],
        '--dynamic-config-value=frontend.enableServerVersionCheck=false',
        ...args,
      ],
      dir: scratch.dir,
      env: { TEMPORAL_VERSION_CHECK_DISABLED: '1', ...env },
      ready: /Server: +\S+:\d+/,
    });
    this.address = `${LOOPBACK}:${port}`;
  }

  /** Runs the `temporal` command against this server, and resolves to its output. */
  async cli(...args: string[]): Promise<string> {
    const options = { env: { HOME: this.scratch.dir, TEMPORAL_ADDRESS: this.address }, timeout: 30_000 };
    return (await promisify(execFile)(this.command, args, options)).stdout;
  }

  /** Kills the server and removes its files. */
  async close(): Promise<void> {
    await this.kill();
    await this.scratch.remove();
  }
}

export async function startTemporal(options: TemporalOptions = {}): Promise<Temporal> {
  const command = await findProgram('temporal', options.progress);
  return retryIfPortTaken(() =>
    inScratch('temporal', async (scratch) => new Temporal(command, scratch, await freePort(), options).start()),
  );
}

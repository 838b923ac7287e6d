import { randomUUID } from 'node:crypto';
import { resolve } from 'node:path';
import { cacheHome, Child, freePort, LOOPBACK, probe, retryIfPortTaken, Scratch } from '@tenure/programs';

export const SERVICES = ['watcher', 'namespace', 'finalizer', 'tenant-status', 'pv-label'] as const;
export type ServiceName = (typeof SERVICES)[number];

export interface TenureOptions {
  /** The path of the built `tenure.mjs`, or of the self-contained executable. */
  command: string;
  kubeconfig: string;
  /** A NATS URL. Without one, all five services in one process start a private server. */
  nats?: string | undefined;
  /** Default: all five. A name given twice runs as two replicas. */
  services?: readonly ServiceName[];
  oneProcess?: boolean;
  /** Default: the `mode` of `config`, else `enforce`. */
  mode?: 'observe' | 'enforce';
  config?: { mode?: 'observe' | 'enforce' } & Record<string, unknown>;
  args?: string[];
  nodeArgs?: string[];
  env?: NodeJS.ProcessEnv;
  /** `false` returns once the processes are spawned, and not when `/readyz` says that they are ready. */
  wait?: boolean;
}

export interface LogLine extends Record<string, unknown> {
  level: string;
  time: string;
  msg: string;
  service?: string;
  trace_id?: string;
}

/** The program and first arguments that start Tenure. The executable has Node inside, and takes no `nodeArgs`. */
export const launcherOf = (command: string, nodeArgs: string[] = []): [string, ...string[]] =>
  command.endsWith('.mjs') ? [process.execPath, ...nodeArgs, resolve(command)] : [resolve(command)];

/** One `tenure run`. */
export class TenureProcess extends Child {
  readonly url: string;

  constructor(
    readonly services: readonly ServiceName[],
    readonly port: number,
    scratch: Scratch,
    {
      command,
      kubeconfig,
      nats,
      config = {},
      mode = config.mode ?? 'enforce',
      args = [],
      nodeArgs = [],
      env,
      wait = true,
    }: TenureOptions,
  ) {
    const name = `${services.length === 1 ? services.join() : 'tenure'}-${port}`;
    const url = `http://${LOOPBACK}:${port}`;
    const [program, ...first] = launcherOf(command, nodeArgs);
    super({
      name,
      command: program,
      args: [
        ...first,
        ...['run', ...services, '--port', String(port), '--mode', mode, '--kubeconfig', kubeconfig],
        ...[
          '--config',
          scratch.write(`config-${randomUUID()}.yaml`, config),
          ...(nats ? ['--nats', nats] : []),
          ...args,
        ],
      ],
      dir: scratch.dir,
      // The process's home is the scratch folder, so it must be told where a private nats-server is cached.
      env: { XDG_CACHE_HOME: cacheHome(process.env), TENURE_INSTALL_FROM: process.env.TENURE_INSTALL_FROM, ...env },
      ready: wait ? () => assertReady(url) : undefined,
    });
    this.url = url;
  }

  /** Asks for `/readyz`, `/healthz` or `/metrics`. */
  get(path: string): Promise<{ status: number; body: string }> {
    return probe(this.url + path);
  }

  ready(withinMs?: number): Promise<void> {
    return this.until(() => assertReady(this.url), withinMs);
  }

  logs(): LogLine[] {
    return this.log.records() as LogLine[];
  }
}

async function assertReady(url: string): Promise<true> {
  const { status, body } = await probe(`${url}/readyz`);
  if (status !== 200) throw new Error(`/readyz says: ${body.trim()}`);
  return true;
}

/** Services that share a configuration and a bus. */
export class Tenure {
  readonly processes: TenureProcess[] = [];
  private readonly scratch = new Scratch('services');
  private stopped = false;

  constructor(private readonly options: TenureOptions) {}

  /** Starts more services or replicas, with these changes to the options. */
  async add(services: readonly ServiceName[], changes: Partial<TenureOptions> = {}): Promise<TenureProcess[]> {
    const options = { ...this.options, ...changes };
    const start = async (group: readonly ServiceName[]): Promise<TenureProcess> => {
      const port = await freePort();
      if (this.stopped) throw new Error('Tenure has been stopped');
      const child = new TenureProcess(group, port, this.scratch, options);
      this.processes.push(child);
      return child.start().catch((error: unknown) => {
        this.processes.splice(this.processes.indexOf(child), 1);
        throw error;
      });
    };
    const groups = options.oneProcess ? [services] : services.map((service) => [service]);
    return Promise.all(groups.map((group) => retryIfPortTaken(() => start(group))));
  }

  /** The first process that runs `name`. */
  service(name: ServiceName): TenureProcess {
    const found = this.processes.find(({ services }) => services.includes(name));
    if (!found) throw new Error(`${name} was not started`);
    return found;
  }

  async ready(withinMs?: number): Promise<void> {
    await Promise.all(this.processes.map((child) => child.ready(withinMs)));
  }

  /** What all the processes logged, in order of time. */
  logs(): LogLine[] {
    const time = (line: LogLine): number => new Date(line.time).getTime();
    return this.processes.flatMap((child) => child.logs()).sort((a, b) => time(a) - time(b));
  }

  /** Ends every process with SIGTERM and removes their files. Logs and exit codes can still be read. */
  async stop(): Promise<void> {
    this.stopped = true;
    await Promise.all(this.processes.map((child) => child.stop()));
    for (const child of this.processes) child.log.lines();
    await this.scratch.remove();
  }

  async start(): Promise<this> {
    try {
      await this.add(this.options.services ?? SERVICES);
      return this;
    } catch (error) {
      await this.stop();
      throw error;
    }
  }
}

export const startTenure = (options: TenureOptions): Promise<Tenure> => new Tenure(options).start();

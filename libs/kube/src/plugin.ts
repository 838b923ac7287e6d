import { spawn, type ChildProcess } from 'node:child_process';
import { isatty } from 'node:tty';
import { backoffMs } from '@tenure/async';
import { messageOf, systemCode } from '@tenure/errors';
import { onExit } from 'signal-exit';
import * as z from 'zod';
import type { PluginConfig } from './kubeconfig-file';
import { permittedProgram } from './plugin-policy';

const OUTPUT_LIMIT = 1024 * 1024;
/** A person may be signing in, so a plugin gets far longer than a request does. */
const TIMEOUT_MS = { terminal: 10 * 60_000, unattended: 2 * 60_000 };

const answerSchema = z.object({
  apiVersion: z.string().nullish(),
  status: z.object({
    token: z.string().nullish(),
    clientCertificateData: z.string().nullish(),
    clientKeyData: z.string().nullish(),
    expirationTimestamp: z.string().nullish(),
  }),
});

export interface PluginCredential {
  token: string | undefined;
  cert: string | undefined;
  key: string | undefined;
  /** In epoch milliseconds, on this machine's clock. */
  expiresAt: number;
}

/** No message quotes the output, which may be the token itself. */
function readAnswer({ command, apiVersion }: PluginConfig, output: string): PluginCredential {
  let answer;
  try {
    answer = answerSchema.parse(JSON.parse(output));
  } catch {
    throw new Error(`its plugin ${command} did not print an ExecCredential as JSON`);
  }
  if (answer.apiVersion && answer.apiVersion !== apiVersion)
    throw new Error(`its plugin ${command} answered in another apiVersion than the kubeconfig's ${apiVersion}`);
  const { token, clientCertificateData: cert, clientKeyData: key, expirationTimestamp } = answer.status;
  if (!cert !== !key || (!token && !cert))
    throw new Error(`its plugin ${command} gave neither a token, nor a certificate with its key`);
  const expiresAt = Date.parse(expirationTimestamp ?? '') || Infinity;
  return { token: token || undefined, cert: cert || undefined, key: key || undefined, expiresAt };
}

/** Resolves to what the plugin printed. It shares our standard error, where its prompts and its errors belong. */
function execute(config: PluginConfig, cluster: object | undefined): Promise<string> {
  const { apiVersion, command, args, interactiveMode, installHint } = config;
  const program = permittedProgram(command, process.env);
  const interactive = interactiveMode !== 'Never' && isatty(0);
  if (interactiveMode === 'Always' && !interactive)
    throw new Error(`its plugin ${command} has interactiveMode Always, and standard input is not a terminal`);
  const env = {
    ...process.env,
    ...Object.fromEntries(config.env.map(({ name, value }) => [name, value])),
    KUBERNETES_EXEC_INFO: JSON.stringify({ kind: 'ExecCredential', apiVersion, spec: { cluster, interactive } }),
  };
  const attended = isatty(0) || isatty(2);
  // A process group of its own lets us end the plugin's children too, but would cut it off from the terminal.
  const detached = !attended && process.platform !== 'win32';
  const started: ChildProcess[] = [];
  const kill = (): void => {
    try {
      for (const { pid } of started) if (pid !== undefined) process.kill(detached ? -pid : pid, 'SIGKILL');
    } catch {
      // It has ended by itself.
    }
  };
  // The handler comes first, or a signal just after the start would end Tenure and leave the plugin running.
  const release = onExit(kill);
  const child = spawn(program, args, { env, detached, stdio: [interactive ? 'inherit' : 'ignore', 'pipe', 'inherit'] });
  started.push(child);
  let timer: NodeJS.Timeout;
  return new Promise<string>((resolve, reject) => {
    const fail = (what: string): void => reject(new Error(`its plugin ${command} ${what}`));
    const stop = (what: string): void => {
      kill();
      child.stdout.destroy();
      fail(what);
    };
    const timeoutMs = TIMEOUT_MS[attended ? 'terminal' : 'unattended'];
    timer = setTimeout(() => stop(`did not end within ${timeoutMs / 60_000} minutes`), timeoutMs);
    let output = '';
    child.stdout.setEncoding('utf8').on('data', (chunk: string) => {
      output += chunk;
      if (output.length > OUTPUT_LIMIT) stop('printed more than 1 MiB');
    });
    const hint = installHint ? `. ${installHint.trim().replace(/\s+/g, ' ')}` : '';
    child.on('error', (error) =>
      fail(systemCode(error) === 'ENOENT' ? `is not installed${hint}` : `cannot be run: ${messageOf(error)}`),
    );
    child.on('close', (code, signal) =>
      code === 0 ? resolve(output) : fail(`ended with ${signal ?? `status ${String(code)}`}`),
    );
  }).finally(() => {
    clearTimeout(timer);
    release();
  });
}

/** A kubeconfig's `exec`. It runs when its credential has expired or was rejected, and never twice at once. */
export class Plugin {
  private static readonly all = new Map<string, Plugin>();
  private held: PluginCredential | undefined;
  private rejected = false;
  private failures = 0;
  private latest: { result: Promise<PluginCredential>; reuseUntil: number } | undefined;

  private constructor(
    private readonly config: PluginConfig,
    private readonly cluster: object | undefined,
  ) {}

  /** As in client-go, the clients of one process share a plugin, so that a person signs in once. */
  static for(config: PluginConfig, clusterInfo: object): Plugin {
    const cluster = config.provideClusterInfo ? clusterInfo : undefined;
    const key = JSON.stringify([config, cluster]);
    const plugin = Plugin.all.get(key) ?? new Plugin(config, cluster);
    Plugin.all.set(key, plugin);
    return plugin;
  }

  credential(): Promise<PluginCredential> {
    if (this.held && !this.rejected && this.held.expiresAt > Date.now()) return Promise.resolve(this.held);
    if (!this.latest || this.latest.reuseUntil < performance.now()) {
      const latest = (this.latest = { result: this.run(), reuseUntil: Infinity });
      const ended = (): void =>
        void (latest.reuseUntil = performance.now() + backoffMs(this.failures + 1, undefined, { baseMs: 1000 }));
      latest.result.then(ended, ended);
    }
    return this.latest.result;
  }

  /** The API server answered 401 to `credential`. That says nothing about a newer one. */
  reject(credential: PluginCredential): void {
    if (credential === this.held) this.rejected = true;
  }

  private async run(): Promise<PluginCredential> {
    try {
      this.held = readAnswer(this.config, await execute(this.config, this.cluster));
      this.failures = 0;
    } catch (error) {
      this.failures++;
      // The 401 may have been the API server's own fault, so a credential that has not expired is tried again.
      if (!this.held || this.held.expiresAt <= Date.now()) throw error;
    }
    this.rejected = false;
    return this.held;
  }
}

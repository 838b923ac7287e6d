import { execFile } from 'node:child_process';
import { relative } from 'node:path';
import { isSea } from 'node:sea';
import { launcherOf, poll, type Incident } from '@tenure/sandbox';
import { command as shellCommand, shellQuote } from '@tenure/text';
import { interrupted } from '../exit';
import { print, style } from '../output/terminal';
import { PREVIEW_NAMESPACE } from './preview-namespace';
import { setStage, type Stage } from './stage';
import { STUCK_NAMESPACE } from './stuck-namespace';
import { waterfall } from './waterfall';

export interface DemoOptions {
  once?: boolean;
  jaeger?: boolean;
}

const HEAL_WITHIN_MS = 30_000;

/** Resolves to the trace of the repair, or to nothing if the incident did not heal. */
async function showIncident(
  { tenure, jaeger }: Stage,
  incident: Incident,
  number: number,
): Promise<string | undefined> {
  // The service is paused, or it would repair the damage before the demo could show it.
  const service = tenure.service(incident.service);
  service.freeze();
  const [what, before] = [await incident.strike(), await incident.look()];
  service.thaw();
  const startedAt = performance.now();
  print('', `${style.bold(`${number}. ${incident.title}.`)} ${what}.`, `   ${style.red('broken')}  ${before.state}`);

  let [after, tookMs] = [before, 0];
  const look = async (): Promise<true | undefined> => {
    tookMs = performance.now() - startedAt;
    after = await incident.look();
    return after.healed || undefined;
  };
  const isRepair = ({ outcome, reason }: Record<string, unknown>): boolean =>
    outcome === 'applied' && reason === incident.reason;
  try {
    await poll('the repair', look, HEAL_WITHIN_MS);
    const traceId = await poll('its audit record', () => service.logs().find(isRepair)?.trace_id, HEAL_WITHIN_MS);
    print(
      `   ${style.green('healed')}  ${after.state}  ${style.dim(`(${incident.service}, ${Math.round(tookMs)} ms)`)}`,
    );
    if (jaeger) print(`   trace   ${jaeger.url}/trace/${traceId}`);
    return traceId;
  } catch {
    print(`   ${style.red('FAILED')}  ${after.state}. The end of the log of ${incident.service}:`, service.log.tail());
    return undefined;
  }
}

async function showTrace({ spans }: Stage, traceId: string): Promise<void> {
  // Each process exports on its own schedule, and a parent ends after its children.
  const trace = await poll('the trace', () => {
    const seen = spans.trace(traceId);
    const whole = seen.every(
      ({ parentSpanId }) => parentSpanId === undefined || seen.some(({ spanId }) => spanId === parentSpanId),
    );
    return whole && seen.some(({ name }) => name.startsWith('repair')) ? seen : undefined;
  });
  print(
    '',
    style.bold('One trace, from the watch event to the write:'),
    ...waterfall(trace).map((line) => `   ${line}`),
  );
}

/** Runs one of Tenure's commands. Resolves to a section that shows its output, and to whether it exited 0. */
function runCommand({ command, variables }: Stage, title: string, ...args: string[]) {
  return new Promise<{ lines: string[]; passed: boolean }>((resolve) => {
    const [program, ...first] = launcherOf(command);
    execFile(program, [...first, ...args], { env: variables }, (error, stdout, stderr) => {
      const output = (stdout || stderr).trimEnd().split('\n');
      const heading = `${style.bold(title)} $ tenure ${args.join(' ')}`;
      resolve({ lines: ['', heading, ...output.map((line) => `   ${line}`.trimEnd())], passed: !error });
    });
  });
}

/** What the user types to run this copy of Tenure. */
function asTyped(command: string): string {
  if (isSea()) return shellCommand(process.argv0);
  const here = process.env.INIT_CWD ?? process.cwd();
  return command.includes('node_modules') ? 'tenure' : shellCommand('node', relative(here, command));
}

function showHowToExplore({ command, variables, jaeger }: Stage): void {
  const tenure = asTyped(command);
  print(
    '',
    'The sandbox is still up. In another terminal, in this folder:',
    ...Object.entries(variables).map(([name, value]) => `   export ${name}=${shellQuote(value)}`),
    '   kubectl get namespaces,tenants,persistentvolumes',
    ...['status', 'history', 'doctor'].map((name) => `   ${tenure} ${name}`),
    ...(jaeger ? [`Jaeger is at ${jaeger.url}`] : []),
    'Ctrl-C stops everything, and leaves nothing behind.',
  );
}

async function perform(options: DemoOptions, closers: (() => Promise<unknown>)[]): Promise<void> {
  const stage = await setStage(options.jaeger ?? false, (step) => process.stderr.write(`${step}…\n`), closers);
  const traces = new Map<string, string | undefined>();
  for (const incident of stage.incidents)
    traces.set(incident.service, await showIncident(stage, incident, traces.size + 1));
  const healed = [...traces.values()].filter((traceId) => traceId !== undefined);
  const shown = traces.get('finalizer') ?? healed[0];
  // Kubernetes takes 5 s over a namespace, so the teardown runs while the rest is shown.
  const tearingDown = runCommand(
    stage,
    'Deleting objects in the right order leaves nothing to repair.',
    'teardown',
    PREVIEW_NAMESPACE,
    '--yes',
  );
  if (shown) await showTrace(stage, shown);
  print(
    ...(
      await runCommand(
        stage,
        'Tenure does not force this deletion, but explains why it is stuck.',
        'explain',
        STUCK_NAMESPACE,
      )
    ).lines,
  );
  const teardown = await tearingDown;
  print(...teardown.lines);
  print('', `${healed.length} of ${traces.size} incidents healed.`);
  process.exitCode = healed.length === traces.size && teardown.passed ? 0 : 1;
  if (options.once) return;
  showHowToExplore(stage);
  await new Promise(() => undefined);
}

export async function demo(options: DemoOptions): Promise<void> {
  const closers: (() => Promise<unknown>)[] = [];
  try {
    await Promise.race([perform(options, closers), interrupted().then(() => (process.exitCode ??= 130))]);
  } finally {
    // Whatever is still starting is killed when this process ends.
    for (const close of closers.reverse()) await close();
  }
}

import { appendFileSync } from 'node:fs';
import type { Allowances } from '@tenure/deletion';
import { messageOf, UsageError } from '@tenure/errors';
import { next } from '@tenure/findings';
import { isNamespaceName } from '@tenure/kube';
import { counted, parseDuration, printable } from '@tenure/text';
import { connect, type Connection } from '../connect';
import { COULD_NOT_RUN } from '../exit';
import { withInstalledSettings } from '../installation/settings';
import type { ClusterOptions, FormatOptions, InstallationChoice } from '../options';
import { confirm, tell } from '../output/conversation';
import { show } from '../output/formats';
import { renderMarkdown } from '../output/markdown';
import type { Page } from '../output/page';
import { sameClusterNote } from '../output/same-cluster';
import { checkFilters, describeSettings, headingOf, Shown, type Heading } from '../output/shown';
import { columns, print, printJson } from '../output/terminal';
import { renderPlans } from '../output/text';
import { diagnose } from './diagnosis';
import type { NamespaceTeardown } from './namespace-teardown';
import { EXIT_CODES } from './outcome';
import { planViewOf } from './plan';
import { Progress } from './progress';
import { asJson, errorAnnotation, hasFailed, summary, verdictOf } from './report';
import { tearDown } from './run';

export interface TeardownOptions extends ClusterOptions, InstallationChoice, FormatOptions, Allowances {
  dryRun?: boolean;
  yes?: boolean;
  timeout: string;
}

function checkUsage(names: string[], options: TeardownOptions): number {
  const bad = names.find((name) => !isNamespaceName(name));
  if (bad !== undefined)
    throw new UsageError(`"${bad}" is not a namespace name: use lower-case letters, digits and "-"`);
  checkFilters(options);
  const timeoutMs = parseDuration(options.timeout);
  if (!timeoutMs) throw new UsageError('--timeout must be a duration above 0 with a unit, such as 90s or 5m');
  return timeoutMs;
}

async function run(
  names: string[],
  options: TeardownOptions,
  say: typeof print,
): Promise<[Connection, NamespaceTeardown[]]> {
  const timeoutMs = checkUsage(names, options);
  // With other entries in its catalogue, it would not act on the forecast that `explain` shows.
  const connection = await withInstalledSettings(connect('teardown', options), options);
  if (connection.settingsFrom) tell(printable(describeSettings(connection.settingsFrom)));
  const progress = new Progress();
  const all = await tearDown(connection, names, {
    ...{ ...options, timeoutMs, say: progress.say },
    onPlanned: (planned) => {
      progress.teardowns = planned;
      const plans = renderPlans(planned.map(planViewOf), columns(say === print ? process.stdout : process.stderr));
      const waiting = planned
        .filter(({ state }) => state === 'Terminating')
        .map(({ name }) => `Namespace ${name} is Terminating already.`);
      say(...[plans, waiting].flatMap((lines) => (lines.length > 0 ? [...lines, ''] : [])));
    },
    ask: (question) => confirm(question, false),
  }).finally(() => progress.stop());
  // A diagnosis lists much of the cluster, so they are made one at a time.
  for (const each of all) await diagnose(each, connection, options);
  return [connection, all];
}

function pageOf(all: NamespaceTeardown[], heading: Heading, options: TeardownOptions): Page {
  const shown = new Shown({ findings: all.flatMap(({ findings }) => findings), unchecked: [] }, options);
  const page = shown.asPage(heading);
  const failed = all.filter(hasFailed).length;
  const [first] = all;
  const done = options.dryRun ? 'can be torn down' : 'are gone';
  const several = `${all.length - failed} of ${counted(all.length, 'namespace')} ${done}.`;
  return {
    ...page,
    verdict: first && all.length === 1 ? verdictOf(first) : several,
    plans: all.map(planViewOf),
    closing: [
      ...(all.some(({ remedies }) => remedies.length > 0) ? sameClusterNote(options) : page.closing),
      ...(shown.filterNote ? [next.reads(shown.filterNote)] : []),
    ],
  };
}

/** The namespaces have gone by now, so a summary that cannot be written must not fail the step. */
function appendStepSummary(page: Page): void {
  const { GITHUB_ACTIONS, GITHUB_STEP_SUMMARY: file } = process.env;
  if (GITHUB_ACTIONS !== 'true' || !file) return;
  try {
    appendFileSync(file, `${renderMarkdown(page)}\n\n`);
  } catch (error) {
    tell(printable(`The step summary was not written: ${messageOf(error)}`));
  }
}

export async function teardown(names: string[], options: TeardownOptions): Promise<void> {
  // A reader that closes the pipe ends the process, which must not look like success.
  process.exitCode = COULD_NOT_RUN;
  // In any other format, standard output holds only the report.
  const say = options.output === 'text' ? print : tell;
  const annotate = (text: string): void => {
    if (process.env.GITHUB_ACTIONS === 'true') say(errorAnnotation(text));
  };
  const [connection, all] = await run(names, options, say).catch((error: unknown) => {
    annotate(messageOf(error));
    throw error;
  });
  process.exitCode = Math.max(...all.map(({ outcome = 'Failed' }) => EXIT_CODES[outcome]));
  const heading = headingOf('teardown', connection.api.server.origin);
  const page = pageOf(all, heading, options);
  for (const each of all) each.findings = new Shown(each, options).findings;
  if (options.output === 'json')
    printJson({ cluster: heading.cluster, generatedAt: heading.generatedAt, ...asJson(all) });
  else await show(page, options);
  appendStepSummary(page);
  for (const each of all.filter(hasFailed)) annotate(summary(each));
}

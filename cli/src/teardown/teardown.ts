import { appendFileSync } from 'node:fs';
import { messageOf } from '@tenure/errors';
import { next } from '@tenure/findings';
import { printable } from '@tenure/text';
import { connect, type Connection } from '../connect';
import { COULD_NOT_RUN } from '../exit';
import { withInstalledSettings } from '../installation/settings';
import { confirm, tell } from '../output/conversation';
import { show } from '../output/formats';
import { renderMarkdown } from '../output/markdown';
import type { Page } from '../output/page';
import { sameClusterNote } from '../output/same-cluster';
import { checkFilters, describeSettings, headingOf, Shown, type Heading } from '../output/shown';
import { columns, print, printJson } from '../output/terminal';
import { renderPlans } from '../output/text';
import { SweepRun } from '../sweep/sweep-run';
import { tearDownMatching } from './by-pattern';
import { diagnose } from './diagnosis';
import { exitCodeOf, type Ending } from './ending';
import { endingAsJson, failuresOf, overallVerdict, tenantViewOf, viewsOf } from './ending-report';
import { planViewOf } from './plan';
import { Progress } from './progress';
import { errorAnnotation } from './report';
import { durationOf, requestOf, type Request, type TeardownOptions } from './request';
import { tearDown, type RunOptions } from './run';
import { TenantTeardown } from './tenant-teardown';

async function carryOut(request: Request, connection: Connection, options: RunOptions): Promise<Ending> {
  if (request.by === 'name') return { teardowns: await tearDown(connection, request.names, options) };
  if (request.by === 'pattern') return tearDownMatching(connection, request.selection, options);
  if (request.by === 'sweep') return new SweepRun(connection, request.name, options).run();
  const tenant = await TenantTeardown.open(request.name, connection, options);
  const teardowns = await tearDown(connection, tenant.targets, { ...options, owner: tenant });
  return { teardowns, tenant, spared: tenant.membership.spared };
}

async function run(names: string[], options: TeardownOptions, say: typeof print): Promise<[Connection, Ending]> {
  const request = requestOf(names, options);
  checkFilters(options);
  const timeoutMs = durationOf('--timeout', options.timeout ?? '10m', '90s or 5m');
  // With other entries in its catalogue, it would not act on the forecast that `explain` shows.
  const connection = await withInstalledSettings(connect('teardown', options), options);
  if (connection.settingsFrom) tell(printable(describeSettings(connection.settingsFrom)));
  const progress = new Progress();
  const ending = await carryOut(request, connection, {
    ...{ ...options, timeoutMs, say: progress.say },
    onPlanned: (planned, tenant) => {
      progress.teardowns = planned;
      const views = [...planned.map(planViewOf), ...(tenant ? [tenantViewOf(tenant)] : [])];
      const plans = renderPlans(views, columns(say === print ? process.stdout : process.stderr));
      const waiting = planned
        .filter(({ state }) => state === 'Terminating')
        .map(({ name }) => `Namespace ${name} is Terminating already.`);
      say(...[plans, waiting].flatMap((lines) => (lines.length > 0 ? [...lines, ''] : [])));
    },
    ask: (question) => confirm(question, false),
  }).finally(() => progress.stop());
  // A diagnosis lists much of the cluster, so they are made one at a time. It needs rights that a sweep does not have.
  if (request.by !== 'sweep') for (const each of ending.teardowns) await diagnose(each, connection, options);
  return [connection, ending];
}

function pageOf(ending: Ending, heading: Heading, options: TeardownOptions): Page {
  const { teardowns } = ending;
  const shown = new Shown({ findings: teardowns.flatMap(({ findings }) => findings), unchecked: [] }, options);
  const page = shown.asPage(heading);
  const plans = viewsOf(ending);
  const isDry = options.dryRun ?? teardowns.some(({ settings }) => settings.untried);
  const aim = isDry ? 'planned' : options.keepNamespace ? 'cleared' : 'gone';
  const { note, failure } = ending.pattern ?? {};
  // A sweep's Job looks for no installation, but whoever reads its log should.
  const chosen = options.sweep && options.installation === 'none' ? { ...options, installation: undefined } : options;
  return {
    ...page,
    verdict: overallVerdict(ending, aim),
    plans,
    closing: [
      // A terminal shows a single result in place of the verdict.
      ...(plans.length === 1 && options.output === 'text'
        ? [note, failure].flatMap((text) => (text ? next.reads(text) : []))
        : []),
      ...(plans.some(({ result }) => result?.steps.length) ? sameClusterNote(chosen) : page.closing),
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
  const [connection, ending] = await run(names, options, say).catch((error: unknown) => {
    annotate(messageOf(error));
    throw error;
  });
  process.exitCode = exitCodeOf(ending);
  const heading = headingOf('teardown', connection.api.server.origin);
  const page = pageOf(ending, heading, options);
  for (const each of ending.teardowns) each.findings = new Shown(each, options).findings;
  if (options.output === 'json')
    printJson({ cluster: heading.cluster, generatedAt: heading.generatedAt, ...endingAsJson(ending) });
  else await show(page, options);
  appendStepSummary(page);
  for (const each of failuresOf(ending)) annotate(each);
}

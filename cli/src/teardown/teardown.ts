import type { Allowances } from '@tenure/deletion';
import { messageOf, UsageError } from '@tenure/errors';
import { isNamespaceName } from '@tenure/kube';
import { parseDuration } from '@tenure/text';
import { connect } from '../connect';
import { COULD_NOT_RUN } from '../exit';
import type { ClusterOptions, OutputOptions } from '../options';
import { confirm, tell } from '../output/conversation';
import { sameClusterNote } from '../output/same-cluster';
import { print, printJson } from '../output/terminal';
import { diagnose } from './diagnosis';
import type { NamespaceTeardown } from './namespace-teardown';
import { EXIT_CODES } from './outcome';
import { renderPlan } from './plan';
import { asJson, errorAnnotation, hasFailed, renderOutcome, summary } from './report';
import { tearDown } from './run';

export interface TeardownOptions extends ClusterOptions, OutputOptions, Allowances {
  dryRun?: boolean;
  yes?: boolean;
  timeout: string;
}

async function run(names: string[], options: TeardownOptions, show: typeof print): Promise<NamespaceTeardown[]> {
  const bad = names.find((name) => !isNamespaceName(name));
  if (bad !== undefined)
    throw new UsageError(`"${bad}" is not a namespace name: use lower-case letters, digits and "-"`);
  const timeoutMs = parseDuration(options.timeout);
  if (!timeoutMs) throw new UsageError('--timeout must be a duration above 0 with a unit, such as 90s or 5m');
  const connection = connect('teardown', options);
  const all = await tearDown(connection, names, {
    ...{ ...options, timeoutMs, say: tell },
    onPlanned: (planned) => show(...planned.flatMap(renderPlan)),
    ask: (question) => confirm(question, false),
  });
  // A diagnosis lists much of the cluster, so they are made one at a time.
  for (const each of all) await diagnose(each, connection, options);
  return all;
}

export async function teardown(names: string[], options: TeardownOptions): Promise<void> {
  // A reader that closes the pipe ends the process, which must not look like success.
  process.exitCode = COULD_NOT_RUN;
  const show = options.output === 'json' ? tell : print;
  const annotate = (text: string): void => {
    if (process.env.GITHUB_ACTIONS === 'true') show(errorAnnotation(text));
  };
  const all = await run(names, options, show).catch((error: unknown) => {
    annotate(messageOf(error));
    throw error;
  });
  process.exitCode = Math.max(...all.map(({ outcome = 'Failed' }) => EXIT_CODES[outcome]));
  if (options.output === 'json') printJson(asJson(all));
  else
    print(
      ...all.flatMap(renderOutcome),
      ...sameClusterNote({ findings: all.flatMap((each) => each.findings) }, options),
    );
  for (const each of all.filter(hasFailed)) annotate(summary(each));
}

import { messageOf, UsageError } from '@tenure/errors';
import { isNamespaceName } from '@tenure/kube';
import { connect } from '../connect';
import { parseDuration, someOf } from '@tenure/text';
import { COULD_NOT_RUN } from '../exit';
import type { ClusterOptions, OutputOptions } from '../options';
import { confirm, tell } from '../output/conversation';
import { sameClusterNote } from '../output/same-cluster';
import { print, printJson } from '../output/terminal';
import { diagnose } from './diagnosis';
import { NamespaceTeardown } from './namespace-teardown';
import { EXIT_CODES } from './outcome';
import { asJson, errorAnnotation, hasFailed, renderOutcome, renderPlan, summary } from './report';

export interface TeardownOptions extends ClusterOptions, OutputOptions {
  dryRun?: boolean;
  yes?: boolean;
  strict?: boolean;
  allowBreakage?: boolean;
  timeout: string;
}

async function tearDown(names: string[], options: TeardownOptions, show: typeof print): Promise<NamespaceTeardown[]> {
  const bad = names.find((name) => !isNamespaceName(name));
  if (bad !== undefined)
    throw new UsageError(`"${bad}" is not a namespace name: use lower-case letters, digits and "-"`);
  const timeoutMs = parseDuration(options.timeout);
  if (!timeoutMs) throw new UsageError('--timeout must be a duration above 0 with a unit, such as 90s or 5m');
  const connection = connect('teardown', options);
  const { api, client, config } = connection;
  const evidence = await connection.evidence(names[0]);
  const surroundings = {
    connection,
    client,
    config,
    names,
    strict: !!options.strict,
    allowBreakage: !!options.allowBreakage,
  };
  const all = [...new Set(names)].map((name) => new NamespaceTeardown(name, surroundings));
  await Promise.all(all.map((each) => each.prepare(evidence)));
  show(...all.flatMap(renderPlan));

  const live = all.filter(({ outcome, state }) => !outcome && state === 'Active');
  if (options.dryRun) {
    for (const each of live)
      each.end('Planned', 'the API server accepted a dry run of each deletion. Nothing was changed.');
    for (const each of all) each.end('Planned', 'there is only its end to wait for.');
  } else if (live.length > 0 && !options.yes) {
    const question = `Delete ${someOf(
      live.map(({ name }) => name),
      Infinity,
    )}, on ${api.server.origin}?`;
    if (await confirm(question, false)) await Promise.all(live.map((each) => each.recheck()));
    else for (const each of all) each.end('Declined', 'Nothing was changed.');
  }
  const deadline = Date.now() + timeoutMs;
  await Promise.all(all.map((each) => each.run(deadline)));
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
  const all = await tearDown(names, options, show).catch((error: unknown) => {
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

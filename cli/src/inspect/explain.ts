import { pause } from '@tenure/async';
import type { Check } from '@tenure/controller';
import { classify, lookUp, UsageError } from '@tenure/errors';
import { Namespaces } from '@tenure/events';
import { describeRef } from '@tenure/findings';
import { deletionRisks, orphanedObjects } from '@tenure/namespace';
import { formatDuration, parseDuration, printable, someOf } from '@tenure/text';
import type { ReportOptions } from '../options';
import { tell } from '../output/conversation';
import { renderEnding } from '../output/report';
import { print, printJson } from '../output/terminal';
import { renderTrees } from '../output/tree';
import { exitCodeFor, Inspector, refuseMisspelling, sameClusterNote, type Look } from './inspector';

export interface ExplainOptions extends ReportOptions {
  wait?: boolean;
  timeout?: string;
}

const POLL_MS = 500;
const LOOK_AGAIN_MS = 10_000;

function stateOf({ namespace }: Look): 'Active' | 'Terminating' | 'Gone' | 'Unknown' {
  if (namespace?.state === 'found') return namespace.value.deletedAt ? 'Terminating' : 'Active';
  return namespace?.state === 'absent' ? 'Gone' : 'Unknown';
}

function waitingFor(look: Look): string {
  if (stateOf(look) === 'Active') return 'its deletion to begin';
  const causes = look.findings.find(({ reason }) => reason === 'NamespaceStuck')?.causes ?? [];
  const named = causes
    .filter(({ reason }) => reason !== 'NamespaceControllerStalled')
    .map(({ reason, object }) => `${describeRef(object)} (${reason})`);
  return someOf(named, 3) || 'the namespace controller';
}

/** Resolves to whether the namespace was deleted before the deadline. A new one of the same name counts as deleted. */
async function follow(inspector: Inspector, checks: Check[], first: Look, deadline: number): Promise<boolean> {
  if (first.namespace?.state === 'unknown') throw first.namespace.error;
  if (first.namespace?.state !== 'found') return true;
  const { name, uid } = first.namespace.value;
  let [look, lookedAt, said] = [first, Date.now(), ''];
  for (;;) {
    if (said !== (said = waitingFor(look))) tell(printable(`${name} waits for ${said}`));
    const live = await lookUp(inspector.client.get(Namespaces, { name }, { timeoutMs: 5000 }));
    if (live.state === 'absent' || (live.state === 'found' && live.value.metadata.uid !== uid)) return true;
    if (live.state === 'unknown' && live.error.errorClass !== 'Transient') throw live.error;
    if (Date.now() >= deadline) return false;
    await pause(Math.min(POLL_MS, deadline - Date.now()));
    if (Date.now() - lookedAt < LOOK_AGAIN_MS || deadline - Date.now() < LOOK_AGAIN_MS / 2) continue;
    look = await inspector.look(checks).catch((error: unknown) => {
      if (classify(error).errorClass === 'Transient') return look;
      throw error;
    });
    lookedAt = Date.now();
  }
}

export async function explain(name: string, options: ExplainOptions): Promise<void> {
  if (options.timeout !== undefined && !options.wait) throw new UsageError('--timeout has a meaning only with --wait');
  const timeoutMs = parseDuration(options.timeout ?? '5m');
  if (timeoutMs === undefined) throw new UsageError('--timeout must be a duration with a unit, such as 90s or 5m');
  const deadline = Date.now() + timeoutMs;
  const inspector = new Inspector('explain', options, { namespace: name, explaining: true });
  const leftovers = [orphanedObjects(inspector.config)];

  let look = await inspector.look(options.wait ? leftovers : [...leftovers, deletionRisks(inspector.config, name)]);
  let timedOut = false;
  if (!options.wait) refuseMisspelling(look);
  // A short deletion may be over before the command starts, so a missing namespace is not an error.
  else if (stateOf(look) === 'Gone') tell(look.noSuchNamespace());
  else {
    const gone = await follow(inspector, leftovers, look, deadline);
    look = await inspector.look(leftovers);
    timedOut = !gone && stateOf(look) !== 'Gone';
  }

  const state = stateOf(look);
  const report = { findings: look.findings, unchecked: look.unchecked };
  process.exitCode = timedOut ? 1 : exitCodeFor(report, options.failOn);
  if (options.output === 'json') return printJson({ namespace: { name, state }, ...report });
  const words = { Active: 'is live', Terminating: 'is Terminating', Gone: 'is gone', Unknown: 'could not be read' };
  const beforeDeletion = state === 'Active' && !options.wait;
  const safe = beforeDeletion ? 'Found nothing that deleting it would hang, break or leave behind.' : undefined;
  const onlyInfo = report.findings.length > 0 && report.findings.every(({ severity }) => severity === 'info');
  print(
    `Namespace ${name} ${words[state]}${timedOut ? `, and did not go within ${formatDuration(timeoutMs)}` : ''}.`,
    '',
    ...renderTrees(report.findings, name),
    ...renderEnding(report, safe),
    ...(beforeDeletion && onlyInfo ? ['Nothing here is a fault, but read it before you delete the namespace.'] : []),
    ...sameClusterNote(report, options),
  );
}

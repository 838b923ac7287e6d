import type { Check } from '@tenure/controller';
import { classify, found, UsageError, type Lookup, type TenureError } from '@tenure/errors';
import { Namespaces, type Namespace } from '@tenure/events';
import { describeRef } from '@tenure/findings';
import { probeNamespace } from '@tenure/kube';
import { helmLeftovers, orphanedObjects, stuckClaims, terminatingSources, type RawNamespace } from '@tenure/deletion';
import { counted, formatDuration, printable, sentences, someOf } from '@tenure/text';
import { connect } from '../connect';
import { withInstalledSettings } from '../installation/settings';
import { glanceAtLedger } from '../ledger/glance';
import { leakFindings } from '../ledger/leak-findings';
import type { ReportOptions } from '../options';
import { tell } from '../output/conversation';
import { show } from '../output/formats';
import { checkFilters, emptyPage, headingOf, Shown } from '../output/shown';
import { printJson } from '../output/terminal';
import { waitingTimeMs, waitUntilGone } from '../wait';
import { exitCodeFor, Inspector, refuseMisspelling, type Look } from './inspector';
import { ownNamespace } from './own-namespace';
import { Preview } from './preview';
import { inOneLine, lockedOut, type LockedOut } from './locked-out';

export interface ExplainOptions extends ReportOptions {
  wait?: boolean;
  timeout?: string;
}

const LOOK_AGAIN_MS = 10_000;

function stateOf(namespace: Lookup<Namespace> | undefined): 'Active' | 'Terminating' | 'Gone' | 'Unknown' {
  if (namespace?.state === 'found') return namespace.value.deletedAt ? 'Terminating' : 'Active';
  return namespace?.state === 'absent' ? 'Gone' : 'Unknown';
}

/** A look, with what a probe has shown if the survey could not read the namespace. */
interface ProbedLook extends Look {
  probe?: Lookup<RawNamespace>;
}

async function lookAt(inspector: Inspector, checks: Check[]): Promise<ProbedLook> {
  const probes: Lookup<RawNamespace>[] = [];
  const look = await inspector.look([...checks, ownNamespace(inspector.connection, (each) => probes.push(each))]);
  const [probe] = probes;
  if (!probe) return look;
  return { ...look, probe, namespace: probe.state === 'found' ? found(Namespaces.project(probe.value)) : probe };
}

/** What to tell someone who has no rights left in the namespace, in place of a report with nothing in it. */
function lockOutOf(name: string, { probe, findings }: ProbedLook): LockedOut | undefined {
  if (findings.length > 0) return undefined;
  return probe?.state === 'unknown' && probe.error.errorClass === 'Denied' ? lockedOut(name) : undefined;
}

function waitingFor(look: ProbedLook): string {
  if (stateOf(look.namespace) === 'Active') return 'its deletion to begin';
  const causes = look.findings.find(({ reason }) => reason === 'NamespaceStuck')?.causes ?? [];
  const named = causes
    .filter(({ reason }) => reason !== 'NamespaceControllerStalled')
    .map(({ reason, object }) => `${describeRef(object)} (${reason})`);
  return someOf(named, 3) || (look.probe ? 'its deletion to end' : 'the namespace controller');
}

const cannotFollow = (name: string, error: TenureError): Error =>
  error.is('Forbidden') ? new UsageError(inOneLine(lockedOut(name))) : error;

/** Resolves to whether the namespace was deleted before the deadline. A new one of the same name counts as deleted. */
async function follow(
  inspector: Inspector,
  name: string,
  checks: Check[],
  first: ProbedLook,
  deadline: number,
): Promise<boolean> {
  if (first.namespace?.state === 'unknown') throw cannotFollow(name, first.namespace.error);
  if (first.namespace?.state !== 'found') return true;
  let [lookedAt, said] = [Date.now(), ''];
  const say = (look: ProbedLook): void => {
    if (said !== (said = waitingFor(look))) tell(printable(`${name} waits for ${said}`));
  };
  const lookAgain = async (): Promise<void> => {
    if (Date.now() - lookedAt < LOOK_AGAIN_MS || deadline - Date.now() < LOOK_AGAIN_MS / 2) return;
    await lookAt(inspector, checks).then(say, (error: unknown) => {
      if (classify(error).errorClass !== 'Transient') throw error;
    });
    lookedAt = Date.now();
  };
  say(first);
  const probe = () => probeNamespace(inspector.connection.client, name, { timeoutMs: 5000 });
  const end = await waitUntilGone(probe, first.namespace.value.uid, deadline, { meanwhile: lookAgain });
  if (end.state === 'unknown' && Date.now() < deadline) throw cannotFollow(name, end.error);
  return end.state === 'gone';
}

export async function explain(name: string, options: ExplainOptions): Promise<void> {
  checkFilters(options);
  const timeoutMs = waitingTimeMs(options);
  const deadline = Date.now() + timeoutMs;
  const connection = await withInstalledSettings(connect('explain', options), options);
  const inspector = new Inspector(connection, options, { namespace: name, explaining: true });
  const checks = [orphanedObjects(inspector.connection.config), terminatingSources, helmLeftovers];

  const preview = new Preview(name, inspector.connection.config);
  const risks = options.wait ? [] : [preview.check, stuckClaims];
  let look = await lookAt(inspector, [...checks, ...risks]);
  const createdAt = look.namespace?.state === 'found' ? look.namespace.value.createdAt : undefined;
  const follows = options.wait && stateOf(look.namespace) !== 'Gone';
  let timedOut = false;
  if (follows) {
    const gone = await follow(inspector, name, checks, look, deadline);
    look = await lookAt(inspector, checks);
    timedOut = !gone && stateOf(look.namespace) !== 'Gone';
  }

  const ledger = await glanceAtLedger(connection, name);
  // A name that the ledger has is not misspelt.
  if (!follows && ledger.open.length + ledger.closed === 0) {
    // A short deletion may be over before the command starts, so with --wait a missing namespace is not an error.
    if (options.wait) tell(look.noSuchNamespace());
    else refuseMisspelling(look, ledger.failure && `there is no namespace "${name}". ${ledger.failure}`);
  }
  const leaks = leakFindings(ledger.open, connection.config, createdAt);

  const state = stateOf(look.namespace);
  const report = new Shown({ ...look, findings: [...look.findings, ...leaks] }, options);
  const heading = headingOf('explain', connection.api.server.origin, connection.settingsFrom);
  // An owner can check nothing once the namespace has gone, and its end is all that they waited for.
  const ownerSawItGo = look.probe?.state === 'absent' && look.findings.length + leaks.length === 0;
  process.exitCode = timedOut ? 1 : ownerSawItGo ? 0 : exitCodeFor(report, options.failOn);
  if (options.output === 'json') return printJson({ namespace: { name, state }, ...report.asJson(heading) });
  if (ownerSawItGo) return show({ ...emptyPage(heading), verdict: `Namespace ${name} is gone.` }, options);
  const locked = lockOutOf(name, look);
  if (locked && leaks.length === 0 && !options.verbose)
    return show({ ...emptyPage(heading), verdict: locked.why, closing: [locked.step] }, options);

  const words = { Active: 'is live', Terminating: 'is Terminating', Gone: 'is gone', Unknown: 'could not be read' };
  const beforeDeletion = state === 'Active' && !options.wait;
  const onlyInfo =
    leaks.length === 0 && look.findings.length > 0 && look.findings.every(({ severity }) => severity === 'info');
  const page = report.asPage(heading, {
    opening: `Namespace ${name} ${words[state]}${timedOut ? `, and did not go within ${formatDuration(timeoutMs)}` : ''}.`,
    allWell: beforeDeletion ? 'Found nothing that deleting it would hang, break or leave behind.' : undefined,
    closing: beforeDeletion ? preview.advice(options) : [],
  });
  const comfort = beforeDeletion && onlyInfo && 'Nothing here is a fault, but read it before you delete the namespace.';
  const closedLeaks =
    state === 'Gone' &&
    ledger.closed > 0 &&
    `The ledger has ${counted(ledger.closed, 'closed leak')}: run "tenure leaks --all -n ${name}".`;
  await show({ ...page, verdict: sentences(page.verdict, comfort, closedLeaks, ledger.failure) }, options);
}

import { isRefusedList } from '@tenure/controller';
import {
  abandonedFinalizers,
  afterControllerSearch,
  blockedNamespaces,
  helmLeftovers,
  orphanedObjects,
  stuckClaims,
  stuckObjects,
  terminatingSources,
  unreadableKinds,
} from '@tenure/deletion';
import { next, present } from '@tenure/findings';
import { sentences } from '@tenure/text';
import { connect } from '../connect';
import { limitHeapGrowth } from '../heap';
import { withInstalledSettings } from '../installation/settings';
import { glanceAtLedger, pointerToLeaks } from '../ledger/glance';
import { leakFindings } from '../ledger/leak-findings';
import type { ReportOptions } from '../options';
import { tell } from '../output/conversation';
import { show } from '../output/formats';
import { checkFilters, headingOf, Shown } from '../output/shown';
import { print, printJson } from '../output/terminal';
import { dueSweeps } from '../sweep/due';
import { checkFixOptions, fix, renderFix, type FixOptions } from './fix';
import { exitCodeFor, Inspector, refuseMisspelling } from './inspector';
import { ownNamespace } from './own-namespace';

export interface DoctorOptions extends ReportOptions, FixOptions {
  namespace?: string;
  fix?: boolean;
}

/** A run that takes longer than this has a large cluster, on which memory matters more than time. */
const LONG_RUN_MS = 1500;

export async function doctor(options: DoctorOptions): Promise<void> {
  setTimeout(limitHeapGrowth, LONG_RUN_MS).unref();
  checkFixOptions(options);
  checkFilters(options);
  const connection = await withInstalledSettings(connect('doctor', options), options);
  const inspector = new Inspector(connection, options, { namespace: options.namespace });
  const checks = afterControllerSearch(connection.config, [
    orphanedObjects(inspector.connection.config),
    stuckObjects(inspector.connection.config),
    unreadableKinds,
    terminatingSources,
    stuckClaims,
    helmLeftovers,
    abandonedFinalizers(connection.config),
    blockedNamespaces(connection.config),
    ownNamespace(connection),
    dueSweeps(connection),
  ]);
  const [first, ledger] = await Promise.all([inspector.look(checks), glanceAtLedger(connection, options.namespace)]);
  // With --fix, --reason chooses the repairs, and the report still shows everything.
  const choices = { ...options, reason: options.fix ? undefined : options.reason };
  const leaks = ledger.open.filter(
    (each) =>
      new Shown({ findings: leakFindings([each], connection.config), unchecked: [] }, choices).findings.length > 0,
  );
  const pointer = pointerToLeaks(leaks.length, options);
  refuseMisspelling(first, pointer && `there is no namespace "${options.namespace}". ${pointer}`);
  const fixed = options.fix ? await fix(inspector, checks, first, options) : undefined;
  const report = new Shown(fixed?.report ?? first, choices);
  const heading = headingOf('doctor', connection.api.server.origin, connection.settingsFrom);

  process.exitCode = exitCodeFor(report, options.failOn);
  const openLeaks = leaks.length || undefined;
  if (options.output === 'json') return printJson({ ...report.asJson(heading), openLeaks, ...fixed?.outcome });
  if (fixed) (options.output === 'text' ? print : tell)(...renderFix(fixed.outcome));
  const mayFix = !options.fix && first.due.length > 0;
  const isBlind =
    !options.namespace && report.unchecked.some((each) => each.what === 'namespaces' && isRefusedList(each));
  const closing = present([
    mayFix && next.reads('Tenure can repair some of this. Add --fix to see the exact changes.'),
    isBlind && next.reads('You may not list namespaces. To check one of your own, name it with -n.'),
  ]);
  const page = report.asPage(heading, { closing });
  await show({ ...page, verdict: sentences(page.verdict, pointer, ledger.failure) }, options);
}

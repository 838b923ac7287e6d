import { orphanedObjects, stuckObjects, terminatingSources, unreadableKinds } from '@tenure/deletion';
import { next } from '@tenure/findings';
import { connect } from '../connect';
import { withInstalledSettings } from '../installation/settings';
import type { ReportOptions } from '../options';
import { tell } from '../output/conversation';
import { show } from '../output/formats';
import { checkFilters, headingOf, Shown } from '../output/shown';
import { print, printJson } from '../output/terminal';
import { checkFixOptions, fix, renderFix, type FixOptions } from './fix';
import { exitCodeFor, Inspector, refuseMisspelling } from './inspector';

export interface DoctorOptions extends ReportOptions, FixOptions {
  namespace?: string;
  fix?: boolean;
}

export async function doctor(options: DoctorOptions): Promise<void> {
  checkFixOptions(options);
  checkFilters(options);
  const connection = await withInstalledSettings(connect('doctor', options), options);
  const inspector = new Inspector(connection, options, { namespace: options.namespace });
  const checks = [
    orphanedObjects(inspector.connection.config),
    stuckObjects(inspector.connection.config),
    unreadableKinds,
    terminatingSources,
  ];
  const first = await inspector.look(checks);
  refuseMisspelling(first);
  const fixed = options.fix ? await fix(inspector, checks, first, options) : undefined;
  // With --fix, --reason chooses the repairs, and the report still shows everything.
  const report = new Shown(fixed?.report ?? first, { ...options, reason: options.fix ? undefined : options.reason });
  const heading = headingOf('doctor', connection.api.server.origin, connection.settingsFrom);

  process.exitCode = exitCodeFor(report, options.failOn);
  if (options.output === 'json') return printJson({ ...report.asJson(heading), ...fixed?.outcome });
  if (fixed) (options.output === 'text' ? print : tell)(...renderFix(fixed.outcome));
  const mayFix = !options.fix && first.due.length > 0;
  const closing = mayFix ? [next.reads('Tenure can repair some of this. Add --fix to see the exact changes.')] : [];
  await show(report.asPage(heading, { closing }), options);
}

import { orphanedObjects, stuckObjects, terminatingSources, unreadableKinds } from '@tenure/deletion';
import { connect } from '../connect';
import type { ReportOptions } from '../options';
import { renderReport } from '../output/report';
import { sameClusterNote } from '../output/same-cluster';
import { print, printJson } from '../output/terminal';
import { checkFixOptions, fix, renderFix, type FixOptions } from './fix';
import { exitCodeFor, Inspector, refuseMisspelling } from './inspector';

export interface DoctorOptions extends ReportOptions, FixOptions {
  namespace?: string;
  fix?: boolean;
}

export async function doctor(options: DoctorOptions): Promise<void> {
  checkFixOptions(options);
  const inspector = new Inspector(connect('doctor', options), options, { namespace: options.namespace });
  const checks = [
    orphanedObjects(inspector.connection.config),
    stuckObjects(inspector.connection.config),
    unreadableKinds,
    terminatingSources,
  ];
  const first = await inspector.look(checks);
  refuseMisspelling(first);
  const fixed = options.fix ? await fix(inspector, checks, first, options) : undefined;
  const { findings, unchecked } = fixed?.report ?? first;
  const report = { findings, unchecked };

  process.exitCode = exitCodeFor(report, options.failOn);
  if (options.output === 'json') return printJson({ ...report, ...fixed?.outcome });
  print(
    ...(fixed ? renderFix(fixed.outcome) : []),
    ...renderReport(report, options.verbose),
    ...sameClusterNote(report, options),
  );
  if (!options.fix && first.due.length > 0)
    print('Tenure can repair some of this. Add --fix to see the exact changes.');
}

import { concerns, SEVERITIES, type Severity } from '@tenure/findings';
import { isServed, readStatus, type Status } from '@tenure/service';
import type { FormatOptions, InstallationOptions } from '../options';
import { show } from '../output/formats';
import { checkFilters, checkNamespace, headingOf, Shown } from '../output/shown';
import { printJson } from '../output/terminal';
import { registry } from '../registry';
import { clusterOf, visit } from './visit';

export interface StatusOptions extends InstallationOptions, FormatOptions {
  namespace?: string;
  failOn?: Severity;
}

/** A service that is not running reports nothing, so its silence must not pass. */
const fails = ({ findings, replicas }: Status, failOn: Severity): boolean =>
  findings.some(({ severity }) => SEVERITIES.indexOf(severity) <= SEVERITIES.indexOf(failOn)) ||
  registry.services.some((name) => !isServed(replicas, name));

function serviceRows({ replicas, consumers }: Status): string[][] {
  return registry.services.map((name) => {
    const own = replicas.filter(({ service }) => service === name);
    const lag = consumers.filter(({ service }) => service === name).reduce((sum, consumer) => sum + consumer.lag, 0);
    const modes = [...new Set(own.map(({ mode, pause }) => (pause === 'paused' ? `${mode} (paused)` : mode)))].join(
      ', ',
    );
    const note = own.length === 0 ? 'not running' : (own.find(({ why }) => why)?.why ?? '');
    const ready = `${own.filter((replica) => replica.ready).length}/${own.length}`;
    return name === 'watcher' ? [name, ready, '-', '-', note] : [name, ready, modes || '-', String(lag), note];
  });
}

export async function showStatus(options: StatusOptions): Promise<void> {
  const { namespace, failOn } = options;
  checkNamespace(namespace);
  checkFilters(options);
  const [whole, cluster] = await visit(options, (session) =>
    Promise.all([readStatus(session, registry), clusterOf(session)]),
  );
  const report = new Shown(whole, options, (each) => namespace === undefined || concerns(each, namespace));
  const heading = headingOf('status', cluster);
  if (failOn && fails({ ...whole, findings: report.findings }, failOn)) process.exitCode = 1;
  if (options.output === 'json') return printJson({ ...whole, ...report.asJson(heading) });
  const services = { head: ['SERVICE', 'READY', 'MODE', 'LAG', ''], rows: serviceRows(whole) };
  await show({ ...report.asPage(heading), services }, options);
}

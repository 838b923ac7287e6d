import { readStatus, type Status } from '@tenure/service';
import type { InstallationOptions, OutputOptions } from '../options';
import { renderReport } from '../output/report';
import { print, printJson, table } from '../output/terminal';
import { registry } from '../registry';
import { visit } from './visit';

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

export async function showStatus(options: InstallationOptions & OutputOptions): Promise<void> {
  const status = await visit(options, (session) => readStatus(session, registry));
  if (options.output === 'json') return printJson(status);
  print(...table(['SERVICE', 'READY', 'MODE', 'LAG', ''], serviceRows(status)), '', ...renderReport(status));
}

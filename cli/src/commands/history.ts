import { UsageError } from '@tenure/errors';
import { Command } from 'commander';
import type { HistoryOptions } from '../installation/show-history';
import { outputOption, wholeNumber, withInstallationOptions } from '../options';

const MORE = `
Examples:
  tenure history --since 1h
  tenure history -n pr-22            all that happened to one namespace, also after it has gone
  tenure history --summary           each Tenant's week: repairs, stuck namespaces and leaks
  tenure history data-1 -o json      the evidence and the exact change for one object

NATS keeps the last 50,000 records, for up to 30 days. The services' logs are the lasting record.`;

export function historyCommand(): Command {
  return withInstallationOptions(new Command('history').summary('show the repairs that an installation has made'))
    .description("Shows a running installation's audit records, oldest first.")
    .argument('[name]', 'only objects of this name')
    .option('-n, --namespace <name>', 'the timeline of this namespace: its repairs, and its findings with their causes')
    .option('--summary', "count each Tenant's repairs, stuck namespaces and leaks")
    .option('--since <duration>', 'only the last 30m, 2h, … (default with --summary: 7d)')
    .option('--limit <number>', 'at most this many of the latest entries', wholeNumber(1, 1_000_000), 100)
    .addOption(outputOption())
    .addHelpText('after', MORE)
    .action(async (name: string | undefined, options: HistoryOptions) => {
      if (!options.summary) return (await import('../installation/show-history')).showHistory(name, options);
      if (name !== undefined || options.namespace !== undefined)
        throw new UsageError('--summary covers the whole cluster, so it takes no name and no -n');
      return (await import('../installation/show-summary')).showSummary(options);
    });
}

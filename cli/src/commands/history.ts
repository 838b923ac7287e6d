import { Command } from 'commander';
import type { HistoryOptions } from '../installation/show-history';
import { wholeNumber, withInstallationOptions } from '../options';

const MORE = `
Examples:
  tenure history --nats nats://127.0.0.1:4222 --since 1h
  tenure history data-1 -o json      the evidence and the exact change for one object

NATS keeps the last 50,000 records, for up to 30 days. The services' logs are the lasting record.`;

export function historyCommand(): Command {
  return withInstallationOptions(new Command('history').summary('show the repairs that an installation has made'))
    .description("Shows a running installation's audit records, oldest first.")
    .argument('[name]', 'only objects of this name')
    .option('-n, --namespace <name>', 'only objects in this namespace')
    .option('--since <duration>', 'only the last 30m, 2h, …')
    .option('--limit <number>', 'at most this many of the latest repairs', wholeNumber(1, 1_000_000), 100)
    .addHelpText('after', MORE)
    .action(async (name: string | undefined, options: HistoryOptions) =>
      (await import('../installation/show-history')).showHistory(name, options),
    );
}

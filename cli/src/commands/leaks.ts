import { Command, Option } from 'commander';
import type { LeaksOptions } from '../ledger/show-leaks';
import { commaList, REPORT_FORMATS, withInstallationOptions } from '../options';

const MORE = `
Examples:
  tenure leaks
  tenure leaks --tenant acme --since 7d
  tenure leaks -o table
  tenure leaks --all -o csv > leaks.csv

It needs only a kubeconfig, and works while Tenure and NATS are down. It exits 0 if it lists no open leak, 1 if it
lists one, 2 if it could not read the ledger, and 3 if it lists none but the ledger is incomplete.`;

export function leaksCommand(): Command {
  return withInstallationOptions(new Command('leaks').summary('list what deletions have left behind'))
    .description('Lists the cloud resources and data that deletions have left behind, or may have, and whose they are.')
    .option('--tenant <name>', 'only the leaks of this Tenant; repeat it, or use commas', commaList)
    .option('-n, --namespace <name>', 'only the leaks of this namespace, which may be gone')
    .option('--since <duration>', 'only objects that went in the last 12h, 7d, …')
    .option('--all', 'also list closed entries, with how each was closed')
    .option('--verbose', 'show every entry in full, however many there are')
    .addOption(
      new Option('-o, --output <format>', 'how to print the report')
        .choices([...REPORT_FORMATS, 'csv'])
        .default('text'),
    )
    .addHelpText('after', MORE)
    .action(async (options: LeaksOptions) => (await import('../ledger/show-leaks')).showLeaks(options));
}

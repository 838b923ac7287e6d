import { Command } from 'commander';
import type { DismissOptions } from '../ledger/dismiss';
import { outputOption, withInstallationOptions } from '../options';

const MORE = `
Examples:
  tenure dismiss 3fa85f64 --note "deleted by hand"     the entry with this id in "tenure leaks"
  tenure dismiss TemporalNamespace/orders -n ci-42
  tenure dismiss Bucket.s3.aws.upbound.io/uploads      a cluster-wide object, with its API group
  tenure dismiss --all -n ci-42

It deletes nothing. A closed entry cannot be opened again, but "tenure leaks --all" still lists it.
It exits 0 once it has closed an entry, and 2 if there was none to close.`;

export function dismissCommand(): Command {
  return withInstallationOptions(new Command('dismiss').summary('close an entry in the ledger of leaks'))
    .description(
      'Closes a leak and its ExternalResourceLeft finding, for something that you mean to keep or that is certainly gone.',
    )
    .argument('[kind/name|id]', 'the object that has gone, or the id of its entry')
    .option('-n, --namespace <name>', 'the namespace that it was in, if it had one')
    .option('--all', 'every open entry, or with -n every one of that namespace')
    .option('--note <text>', 'why you close it; the ledger keeps this with the entry')
    .addOption(outputOption())
    .addHelpText('after', MORE)
    .action(async (target: string | undefined, options: DismissOptions) =>
      (await import('../ledger/dismiss')).dismiss(target, options),
    );
}

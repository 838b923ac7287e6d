import { Command } from 'commander';
import type { DismissOptions } from '../installation/dismiss';
import { outputOption, withInstallationOptions } from '../options';

const MORE = `
Examples:
  tenure dismiss TemporalNamespace/orders -n ci-42
  tenure dismiss --all -n ci-42

It deletes nothing. It exits 0 once it has closed a finding, and 2 if there was none to close.`;

export function dismissCommand(): Command {
  return withInstallationOptions(new Command('dismiss').summary('close a warning about data that was left behind'))
    .description('Closes an ExternalResourceLeft finding, for data that you mean to keep or that is certainly gone.')
    .argument('[kind/name]', 'the object that has gone, as the finding names it')
    .option('-n, --namespace <name>', 'the namespace that it was in')
    .option('--all', 'every such finding, or with -n every one of that namespace')
    .addOption(outputOption())
    .addHelpText('after', MORE)
    .action(async (target: string | undefined, options: DismissOptions) =>
      (await import('../installation/dismiss')).dismiss(target, options),
    );
}

import { Command } from 'commander';
import type { StatusOptions } from '../installation/show-status';
import { failOnOption, withFormatOptions, withInstallationOptions } from '../options';

const MORE = `
Examples:
  tenure status
  tenure status --nats nats://127.0.0.1:4222
  tenure status -n pr-22 --fail-on error
  tenure status -o json | jq '.findings[].reason'

It needs only a kubeconfig, or else --nats. It exits 0 once it has read the installation, and 2 if it could not.
With --fail-on it exits 1 for such a finding, and also when a service has no ready replica.`;

export function statusCommand(): Command {
  return withFormatOptions(
    withInstallationOptions(new Command('status').summary('show a running installation and its open findings')),
  )
    .description("Shows a running installation's replicas, their lag, and the open findings.")
    .option('-n, --namespace <name>', 'only the findings that concern this namespace')
    .addOption(failOnOption())
    .addHelpText('after', MORE)
    .action(async (options: StatusOptions) => (await import('../installation/show-status')).showStatus(options));
}

import { InvalidArgumentError, Option, type Command } from 'commander';

export interface ClusterOptions {
  kubeconfig?: string;
  context?: string;
  as?: string;
  asGroup?: string[];
  config?: string;
}

export interface InstallationOptions {
  nats?: string;
  prefix?: string;
  config?: string;
}

export interface OutputOptions {
  output: 'text' | 'json';
}

export interface ReportOptions extends ClusterOptions, OutputOptions {
  failOn: 'error' | 'warning' | 'info';
  verbose?: boolean;
}

const configOption = (): Option => new Option('--config <file>', 'the YAML configuration file (env: TENURE_CONFIG)');

export const outputOption = (): Option =>
  new Option('-o, --output <format>', 'how to print the report').choices(['text', 'json']).default('text');

export const verboseOption = (): Option =>
  new Option('--verbose', 'show every object and missing right, with no summaries');

export function withKubeconfigOptions(command: Command): Command {
  return command
    .option(
      '--kubeconfig <file>',
      "the kubeconfig to use (default: KUBECONFIG, ~/.kube/config, or the pod's own account)",
    )
    .option('--context <name>', 'the kubeconfig context to use')
    .option('--as <user>', 'act as this user or ServiceAccount, as kubectl does')
    .option(
      '--as-group <group>',
      'with --as, act as a member of this group; may be repeated',
      (group, earlier?: string[]) => [...(earlier ?? []), group],
    );
}

export const withClusterOptions = (command: Command): Command =>
  withKubeconfigOptions(command).addOption(configOption());

export const EXIT_CODES = `It exits 0 when all is well, 1 with a finding at or above --fail-on, 2 when it could not run, and 3 with no such
finding when something could not be checked.`;

export const failOnOption = (): Option =>
  new Option('--fail-on <severity>', 'exit 1 for a finding this severe, or worse').choices([
    'error',
    'warning',
    'info',
  ]);

export function withReportOptions(command: Command): Command {
  return withClusterOptions(command)
    .addOption(failOnOption().default('warning'))
    .addOption(verboseOption())
    .addOption(outputOption());
}

export function withInstallationOptions(command: Command): Command {
  return command
    .option('--nats <url>', 'the NATS server that the installation uses (env: NATS_URL)')
    .option('--prefix <name>', 'the installation\'s bus.prefix (default: "tenure")')
    .addOption(configOption())
    .addOption(outputOption());
}

export function wholeNumber(least: number, most: number): (text: string) => number {
  return (text) => {
    if (!/^\d+$/.test(text.trim()) || Number(text) < least || Number(text) > most)
      throw new InvalidArgumentError(`Use a whole number from ${least} to ${most}.`);
    return Number(text);
  };
}

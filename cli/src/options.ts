import { InvalidArgumentError, Option, type Command } from 'commander';

export interface ClusterOptions {
  kubeconfig?: string;
  context?: string;
  as?: string;
  asGroup?: string[];
  config?: string;
}

export interface InstallationChoice {
  installation?: string;
}

export interface InstallationOptions extends ClusterOptions, InstallationChoice {
  nats?: string;
  prefix?: string;
}

export interface OutputOptions {
  output: 'text' | 'json';
}

export const REPORT_FORMATS = ['text', 'table', 'markdown', 'html', 'json'] as const;

/** How a report is narrowed and laid out. */
export interface FormatOptions {
  output: (typeof REPORT_FORMATS)[number];
  verbose?: boolean;
  tenant?: string[];
  reason?: string[];
}

export interface ReportOptions extends ClusterOptions, InstallationChoice, FormatOptions {
  failOn: 'error' | 'warning' | 'info';
}

const configOption = (): Option => new Option('--config <file>', 'the YAML configuration file (env: TENURE_CONFIG)');

export const outputOption = (): Option =>
  new Option('-o, --output <format>', 'how to print the report').choices(['text', 'json']).default('text');

export const commaList = (text: string, earlier: string[] = []): string[] => [
  ...earlier,
  ...text.split(',').map((each) => each.trim()),
];

export const withFormatOptions = (command: Command): Command =>
  command
    .option('--tenant <name>', 'show only the findings of this Tenant; repeat it, or use commas', commaList)
    .option(
      '--reason <reason>',
      'show only the findings with this reason or cause; repeat it, or use commas',
      commaList,
    )
    .option('--verbose', 'show every object, every missing right, and how each controller was identified')
    .addOption(new Option('-o, --output <format>', 'how to print the report').choices(REPORT_FORMATS).default('text'));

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

export const settingsOption = (): Option =>
  new Option(
    '--installation <namespace[/name]>',
    'the release of the chart whose silence, severities and finalizers apply, or "none" (default: the only one)',
  );

export function withReportOptions(command: Command): Command {
  return withFormatOptions(
    withClusterOptions(command).addOption(settingsOption()).addOption(failOnOption().default('warning')),
  );
}

export function withInstallationOptions(command: Command): Command {
  return withClusterOptions(command)
    .option('--installation <namespace[/name]>', "the release of the chart (default: the cluster's only one)")
    .option('--nats <url>', "use the installation's NATS server directly, and no kubeconfig (env: NATS_URL)")
    .option('--prefix <name>', 'the installation\'s bus.prefix (default with --nats: "tenure")');
}

export function wholeNumber(least: number, most: number): (text: string) => number {
  return (text) => {
    if (!/^\d+$/.test(text.trim()) || Number(text) < least || Number(text) > most)
      throw new InvalidArgumentError(`Use a whole number from ${least} to ${most}.`);
    return Number(text);
  };
}

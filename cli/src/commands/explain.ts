import { Command } from 'commander';
import type { ExplainOptions } from '../inspect/explain';
import { EXIT_CODES, withReportOptions } from '../options';

const MORE = `
Examples:
  tenure explain ci-42                            why it is stuck, or what deleting it would do
  tenure explain ci-42 && kubectl delete ns ci-42 --wait=false
  tenure explain ci-42 --wait --timeout 2m        follow the deletion, and say why if it does not end

${EXIT_CODES}`;

export function explainCommand(): Command {
  return withReportOptions(
    new Command('explain')
      .summary('say why a namespace is stuck, or what deleting it would do')
      .description(
        'Says why a namespace is stuck or, for a live one, what deleting it would hang, break or leave behind. Only reads.',
      )
      .argument('<namespace>', 'the namespace to explain')
      .option('--wait', 'follow its deletion until it is gone; exits 1 if the time runs out')
      .option('--timeout <duration>', 'with --wait, how long to wait (default: 5m)'),
  )
    .addHelpText('after', MORE)
    .action(async (namespace: string, options: ExplainOptions) =>
      (await import('../inspect/explain')).explain(namespace, options),
    );
}

import { UsageError } from '@tenure/errors';
import { Command } from 'commander';
import type { ExplainObjectOptions } from '../inspect/explain-object';
import { EXIT_CODES, withReportOptions } from '../options';

const MORE = `
Examples:
  tenure explain ci-42                            why it is stuck, or what deleting it would do
  tenure explain ci-42 && kubectl delete ns ci-42 --wait=false
  tenure explain ci-42 --wait --timeout 2m        follow the deletion, and say why if it does not end
  tenure explain pvc/data -n shop                 why any other object does not go

${EXIT_CODES}`;

export function explainCommand(): Command {
  return withReportOptions(
    new Command('explain')
      .summary('say why something will not delete, or what deleting a namespace would do')
      .description(
        'Says why a namespace or any other object will not delete or, for a live namespace, what deleting it would hang, break or leave behind. Only reads.',
      )
      .usage('[options] <namespace|type/name>')
      .argument('<namespace>', 'a namespace, or any object as kubectl names it')
      .option('-n, --namespace <name>', "with TYPE/NAME, the object's namespace (default: the context's)")
      .option('--wait', 'follow its deletion until it is gone; exits 1 if the time runs out')
      .option('--timeout <duration>', 'with --wait, how long to wait (default: 5m)'),
  )
    .addHelpText('after', MORE)
    .action(async (target: string, options: ExplainObjectOptions) => {
      if (target.includes('/')) return (await import('../inspect/explain-object')).explainObject(target, options);
      if (options.namespace !== undefined)
        throw new UsageError('-n has a meaning only with TYPE/NAME; a bare name is a namespace');
      return (await import('../inspect/explain')).explain(target, options);
    });
}

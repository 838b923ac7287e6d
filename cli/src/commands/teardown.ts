import { Command } from 'commander';
import { settingsOption, withClusterOptions, withFormatOptions, wholeNumber } from '../options';
import type { TeardownOptions } from '../teardown/request';

const MORE = `
Examples:
  tenure teardown pr-42 --dry-run                   show the plan, and try each deletion without making it
  tenure teardown pr-42 pr-43 --yes                 as a step of a pipeline
  tenure teardown --match 'pr-*' --older-than 7d    the previews that were forgotten
  tenure teardown tenant/acme                       a Tenant's namespaces, and then the Tenant
  tenure teardown pr-42 --keep-namespace --yes      as a hook, before Argo CD or Helm deletes the rest

It never removes a finalizer. If an object hangs, it stops, and the namespace stays live. Run it again to carry on.
The annotation tenure.dev/keep-until=DATE on a namespace spares it.
--tenant and --reason narrow only the findings that are shown. They do not choose what is deleted.
It exits 0 once every namespace is gone, 1 if one hangs or is refused, and 2 if it could not run.`;

const repeated = (text: string, earlier: string[] = []): string[] => [...earlier, text];

export function teardownCommand(): Command {
  return withFormatOptions(
    withClusterOptions(
      new Command('teardown')
        .summary('delete namespaces in an order in which nothing hangs or leaks')
        .description(
          "Deletes the objects that have a third party's finalizer while their controllers can still finish, and then the namespace.",
        )
        .argument('[namespace...]', 'the namespaces to delete, or one tenant/NAME')
        .option(
          '--match <pattern>',
          'delete the namespaces with such a name; it must begin with a literal prefix',
          repeated,
        )
        .option('--older-than <duration>', 'with --match, only those that were created at least this long ago')
        .option('-l, --selector <selector>', 'with --match, only those with these labels', repeated)
        .option(
          '--max <count>',
          'with --match, delete nothing if more than this many match (default: 20)',
          wholeNumber(1, 10_000),
        )
        .option(
          '--keep-namespace',
          'delete the objects with finalizers, and leave the namespace for its owner to delete',
        )
        .option('--sweep <name>', "run one of the settings' sweeps, as its CronJob does")
        .option('--dry-run', 'show the plan and change nothing; exits 0 unless a namespace would be refused')
        .option('-y, --yes', 'do not ask; needed when there is no terminal')
        .option('--strict', 'refuse a namespace about which anything could not be checked')
        .option('--allow-breakage', 'go on although that breaks or deletes something that others use')
        .option('--allow-unchecked', 'go on although you may not list a kind that guards data or something external')
        .option('--timeout <duration>', 'how long to wait in all (default: 10m)')
        .addOption(settingsOption()),
    ),
  )
    .addHelpText('after', MORE)
    .action(async (names: string[], options: TeardownOptions) =>
      (await import('../teardown/teardown')).teardown(names, options),
    );
}

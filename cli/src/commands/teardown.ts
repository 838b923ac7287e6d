import { Command } from 'commander';
import { settingsOption, withClusterOptions, withFormatOptions } from '../options';
import type { TeardownOptions } from '../teardown/teardown';

const MORE = `
Examples:
  tenure teardown pr-42 --dry-run          show the plan, and try each deletion without making it
  tenure teardown pr-42 pr-43 --yes        as a step of a pipeline

It never removes a finalizer. If an object hangs, it stops, and the namespace stays live. Run it again to carry on.
--tenant and --reason narrow only the findings that are shown. They do not choose what is deleted.
It exits 0 once every namespace is gone, 1 if one hangs or is refused, and 2 if it could not run.`;

export function teardownCommand(): Command {
  return withFormatOptions(
    withClusterOptions(
      new Command('teardown')
        .summary('delete namespaces in an order in which nothing hangs or leaks')
        .description(
          "Deletes the objects that have a third party's finalizer while their controllers can still finish, and then the namespace.",
        )
        .argument('<namespace...>', 'the namespaces to delete')
        .option('--dry-run', 'show the plan and change nothing; exits 0 unless a namespace would be refused')
        .option('-y, --yes', 'do not ask; needed when there is no terminal')
        .option('--strict', 'refuse a namespace about which anything could not be checked')
        .option('--allow-breakage', 'go on although that breaks or deletes something that others use')
        .option('--allow-unchecked', 'go on although you may not list a kind that guards data or something external')
        .option('--timeout <duration>', 'how long to wait in all', '10m')
        .addOption(settingsOption()),
    ),
  )
    .addHelpText('after', MORE)
    .action(async (names: string[], options: TeardownOptions) =>
      (await import('../teardown/teardown')).teardown(names, options),
    );
}

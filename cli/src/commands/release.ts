import { Command } from 'commander';
import { settingsOption, withClusterOptions } from '../options';
import type { ReleaseOptions } from '../release/release';

const MORE = `
Examples:
  tenure release cm/settings -n ci-42 --finalizer example.com/cleanup
  tenure release ns/ci-42 --finalizer example.com/cleanup --yes
  tenure release --finalizer finalizer.keda.sh --all -A --dry-run

With several names or --all, it releases only objects whose controller is Gone, or in a state that --state names,
and spares any that has been deleting for less than stuckAfter.
It refuses an object that is not being deleted, and volume protection while a Pod uses the claim. It never forces a
namespace. It exits 0 once the finalizer is removed, 1 if you said no, and 2 if it refused or skipped any object, or
could not run.`;

export function releaseCommand(): Command {
  return withClusterOptions(
    new Command('release')
      .summary('remove one finalizer from deleting objects')
      .description(
        "Removes one finalizer from deleting objects, after showing its controller's state and what would be left behind.",
      )
      .argument('[type/name...]', 'the objects, as kubectl names them')
      .option('-n, --namespace <name>', "their namespace (default: the context's)")
      .requiredOption('--finalizer <name>', 'the finalizer to remove')
      .option('--all', 'every deleting object that the finalizer holds; needs -n or -A')
      .option('-A, --all-namespaces', 'with --all, in every namespace and at cluster scope')
      .option('--stuck', 'with --all, only what has been deleting for stuckAfter, which is the default')
      .option(
        '--state <states>',
        'also release where the controller is Unknown, NotReady, ScaledToZero, Forbidden or Running',
      )
      .option('--dry-run', 'show the preview, and change nothing')
      .option('-y, --yes', 'do not ask; needed when there is no terminal'),
  )
    .addOption(settingsOption())
    .addHelpText('after', MORE)
    .action(async (names: string[], options: ReleaseOptions) =>
      (await import('../release/release')).release(names, options),
    );
}

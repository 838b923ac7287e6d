import { Command } from 'commander';
import { withKubeconfigOptions } from '../options';
import type { ReleaseOptions } from '../release/release';

const MORE = `
Examples:
  tenure release cm/settings -n ci-42 --finalizer example.com/cleanup
  tenure release ns/ci-42 --finalizer example.com/cleanup --yes

It refuses an object that is not being deleted, and volume protection while a Pod uses the claim. It never forces a
namespace. It exits 0 once the finalizer is removed, 1 if you said no, and 2 if it refused or could not run.`;

export function releaseCommand(): Command {
  return withKubeconfigOptions(
    new Command('release')
      .summary('remove one finalizer from one deleting object')
      .description('Removes one finalizer from one deleting object, after saying what that may leave behind.')
      .argument('<type/name>', 'the object, as kubectl names it')
      .option('-n, --namespace <name>', "its namespace (default: the context's)")
      .requiredOption('--finalizer <name>', 'the finalizer to remove')
      .option('-y, --yes', 'do not ask; needed when there is no terminal'),
  )
    .addHelpText('after', MORE)
    .action(async (target: string, options: ReleaseOptions) =>
      (await import('../release/release')).release(target, options),
    );
}

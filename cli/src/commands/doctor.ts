import { Command } from 'commander';
import type { DoctorOptions } from '../inspect/doctor';
import { EXIT_CODES, withReportOptions } from '../options';

const MORE = `
Examples:
  tenure doctor                  everything that is wrong; only reads
  tenure doctor -n ci-42         only what concerns one namespace
  tenure doctor --fix            show the repairs that are due, and ask about each
  tenure doctor --fix --reason VolumeUnlabelled --yes     only the repairs for that reason
  tenure doctor --tenant acme -o table
  tenure doctor -o html > report.html
  tenure doctor -o json | jq -r '.findings[].reason'

${EXIT_CODES}`;

export function doctorCommand(): Command {
  return withReportOptions(
    new Command('doctor')
      .summary('inspect the cluster once')
      .description('Inspects the cluster once, and reports what is wrong by root cause. It needs only a kubeconfig.')
      .option('-n, --namespace <name>', 'only what concerns this namespace')
      .option(
        '--fix',
        'show the repairs that are due, ask about each, make the ones that you accept, and inspect again',
      )
      .option('-y, --yes', 'with --fix, do not ask; needed when there is no terminal'),
  )
    .addHelpText('after', MORE)
    .action(async (options: DoctorOptions) => (await import('../inspect/doctor')).doctor(options));
}

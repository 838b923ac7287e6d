import { Command, Option } from 'commander';
import { wholeNumber, withClusterOptions } from '../options';
import type { RunOptions } from '../run/run-services';

const MORE = `
Examples:
  tenure run                                       watch your cluster and report; writes nothing
  tenure run --mode enforce --config tenure.yaml   also repair
  tenure run pv-label --nats nats://nats:4222      one service, as a pod would run it

Logs are JSON lines on standard output. The OTEL_* variables configure trace export.`;

export function runCommand(): Command {
  return withClusterOptions(
    new Command('run')
      .summary('run the services')
      .description('Runs the named services in this process, until it is interrupted.')
      .argument('[service...]', 'watcher, namespace, finalizer, tenant-status or pv-label (default: all five)')
      .addOption(
        new Option(
          '--mode <mode>',
          'observe only reports, and enforce also repairs; services.NAME.mode in the config overrides it (default: observe)',
        ).choices(['observe', 'enforce']),
      )
      .option(
        '--nats <url>',
        'a NATS server with JetStream (env: NATS_URL); without one, all five services start a private server',
      )
      .option('--port <number>', 'serve /healthz, /readyz and /metrics on this port', wholeNumber(0, 65535))
      .option('--host <address>', 'the address that --port listens on', '127.0.0.1'),
  )
    .addHelpText('after', MORE)
    .action(async (services: string[], options: RunOptions) =>
      (await import('../run/run-services')).runServices(services, options),
    );
}

import { Command } from 'commander';
import type { DemoOptions } from '../demo/demo';

const MORE = `
Examples:
  tenure demo            heal the incidents, then stay up to be explored
  tenure demo --once     exit afterwards, with 0 only if all four healed
  tenure demo --jaeger   also print a link to each incident's trace

It never reads your kubeconfig or touches your cluster. Servers that are not on PATH are installed in your cache folder.`;

export function demoCommand(): Command {
  return new Command('demo')
    .summary('watch four incidents heal in a throwaway cluster')
    .description('Starts Kubernetes, NATS and Temporal on loopback, stages four incidents, and shows Tenure heal them.')
    .option('--once', 'exit when done, instead of staying up')
    .option('--jaeger', 'also start Jaeger, and send it the traces')
    .addHelpText('after', MORE)
    .action(async (options: DemoOptions) => (await import('../demo/demo')).demo(options));
}

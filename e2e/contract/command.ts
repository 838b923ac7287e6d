// Runs a built `tenure`, which may be another release than this checkout's.
import { run, SHORT_LIVED } from '../support/cli';
import type { Plot } from './generator/plot';
import type { Output } from './oracle';
import type { RunOptions } from './trial';

export type Teardown = (plot: Plot, kubeconfig: string, options: RunOptions) => Promise<Output>;

export function outputOf(code: number | null, { namespaces: [namespace], unchecked }): Output {
  return { code, namespace, unchecked };
}

export async function builtCommand(path: string): Promise<Teardown> {
  const tenure = (args: string[], options = {}) =>
    run(process.execPath, [...SHORT_LIVED, path, 'teardown', ...args], options);
  const help = await tenure(['--help']);
  if (help.code !== 0) throw new Error(`cannot run ${path}: ${help.stderr}`);
  return async ({ name, flags }, kubeconfig, { dryRun, timeoutMs }) => {
    const args = [name, dryRun ? '--dry-run' : '--yes', '--output=json', `--timeout=${timeoutMs / 1000}s`];
    if (flags.allowBreakage) args.push('--allow-breakage');
    if (flags.allowUnchecked && help.stdout.includes('--allow-unchecked')) args.push('--allow-unchecked');
    const { code, stdout, stderr } = await tenure(args, {
      env: { KUBECONFIG: kubeconfig },
      timeout: timeoutMs + 120_000,
    });
    if (!stdout) throw new Error(`teardown ${args.join(' ')} ended with ${code}, and printed no result: ${stderr}`);
    return outputOf(code, JSON.parse(stdout));
  };
}

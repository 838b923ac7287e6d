import { next, type NextStep } from '@tenure/findings';
import { command } from '@tenure/text';
import type { ClusterOptions, InstallationChoice } from '../options';

/** The flags that chose the cluster. */
export const clusterFlags = ({ kubeconfig, context }: ClusterOptions): string[] => [
  ...(kubeconfig ? ['--kubeconfig', kubeconfig] : []),
  ...(context ? ['--context', context] : []),
];

/** The flag that chose the installation. kubectl does not take it. */
export const installationFlags = ({ installation }: InstallationChoice): string[] =>
  installation === undefined ? [] : ['--installation', installation];

/** A suggested command has none of these flags, so without this note it could be run on another cluster or installation. */
export function sameClusterNote(options: ClusterOptions & InstallationChoice): NextStep[] {
  const note = (flags: string[], which: string): NextStep[] =>
    flags.length > 0 ? [next.reads(`Add ${command(...flags)} to each ${which} in this report.`)] : [];
  return [...note(clusterFlags(options), 'command'), ...note(installationFlags(options), 'tenure command')];
}

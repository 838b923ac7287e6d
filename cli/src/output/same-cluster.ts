import { next, type NextStep } from '@tenure/findings';
import { command } from '@tenure/text';
import type { ClusterOptions } from '../options';

/** The flags that chose the cluster. */
export const clusterFlags = ({ kubeconfig, context }: ClusterOptions): string[] => [
  ...(kubeconfig ? ['--kubeconfig', kubeconfig] : []),
  ...(context ? ['--context', context] : []),
];

/** A suggested command has no --kubeconfig or --context, so without this note it could be run on another cluster. */
export function sameClusterNote(options: ClusterOptions): NextStep[] {
  const flags = clusterFlags(options);
  return flags.length > 0 ? [next.reads(`Add ${command(...flags)} to each command in this report.`)] : [];
}

import { UsageError } from '@tenure/errors';
import { describeRef, FindingStore, type Finding } from '@tenure/findings';
import type { InstallationOptions, OutputOptions } from '../options';
import { print, printJson } from '../output/terminal';
import { visit } from './visit';

export interface DismissOptions extends InstallationOptions, OutputOptions {
  namespace?: string;
  all?: boolean;
}

export async function dismiss(target: string | undefined, options: DismissOptions): Promise<void> {
  const { namespace, all = false } = options;
  if (all === (target !== undefined)) throw new UsageError('name one object as KIND/NAME, or pass --all');
  if (!all && namespace === undefined) throw new UsageError('say which namespace the object was in, with -n');
  const wanted = ({ reason, object }: Finding): boolean =>
    reason === 'ExternalResourceLeft' &&
    (namespace ?? object.namespace) === object.namespace &&
    (all || `${object.kind}/${object.name}`.toLowerCase() === target?.toLowerCase());

  const findings = await visit(options, 'dismisser', (session) => FindingStore.dismiss(session, 'finalizer', wanted));
  if (findings.length === 0)
    throw new UsageError('no such ExternalResourceLeft finding is open; "tenure status" lists those that are');
  if (options.output === 'json') return printJson({ dismissed: findings });
  print(...findings.map(({ object }) => `Dismissed ExternalResourceLeft on ${describeRef(object)}.`));
}

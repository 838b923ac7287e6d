import { guardedWrite, type Change } from '@tenure/controller';
import { classify, known, lookUp, UsageError } from '@tenure/errors';
import { describeRef, refTo } from '@tenure/findings';
import { KubeClient, KubeReader, loadKubeconfig, type KubeObject } from '@tenure/kube';
import { consequenceOf, managerOf } from '@tenure/namespace';
import { printable, someOf } from '@tenure/text';
import type { ClusterOptions } from '../options';
import { confirm } from '../output/conversation';
import { print } from '../output/terminal';
import { VERSION } from '../version';
import { nextStep } from './next-step';
import { refusal } from './refusals';
import { resolveTarget } from './target';
import { tenantWarning } from './tenant-namespaces';

export interface ReleaseOptions extends ClusterOptions {
  namespace?: string;
  finalizer: string;
  yes?: boolean;
}

const DECLINED = 1;

function statement(object: KubeObject, finalizer: string): string[] {
  const manager = managerOf(object, finalizer);
  const others = (object.metadata.finalizers ?? []).filter((each) => each !== finalizer);
  return [
    `Finalizer ${finalizer}${manager ? `, which field manager "${manager}" added,` : ''} holds it.`,
    consequenceOf(finalizer) ??
      'Removing it by hand skips its clean-up: whatever its controller made for this object, in the cluster or outside it, may be left behind.',
    others.length > 0 ? `These finalizers stay: ${someOf(others)}.` : 'It is the last finalizer in its metadata.',
  ];
}

export async function release(target: string, options: ReleaseOptions): Promise<void> {
  const { finalizer } = options;
  const client = new KubeClient(() => loadKubeconfig(options), { userAgent: `tenure/${VERSION} (release)` });
  const api = new KubeReader(client);
  const { kind, id } = await resolveTarget(api, target, options.namespace ?? client.credentials.namespace);
  const what = describeRef(refTo(kind, id));
  const object = known(await lookUp(api.get(kind, id)));
  if (!object) throw new UsageError(`there is no ${what}`);

  const refuseIfUnsafe = async (): Promise<void> => {
    const why = await refusal(api, kind.kind, object, finalizer);
    if (why) throw new UsageError(`will not release ${what}: ${why}`);
  };
  const patch = (object.metadata.finalizers ?? [])
    .flatMap((each, at) => (each === finalizer ? [{ op: 'remove', path: `/metadata/finalizers/${at}` }] : []))
    .reverse();
  // Both writes carry the version that was read, so both fail if the object has changed or was recreated.
  const change: Change = { verb: 'patch', kind, object: kind.project(object), patch };
  const write = (dryRun: boolean): Promise<unknown> =>
    guardedWrite(client, change, { dryRun }).catch(async (thrown: unknown) => {
      const error = classify(thrown);
      const { errorClass, reason } = error;
      if (errorClass === 'Conflict')
        throw new UsageError(`nothing was changed: ${what} has changed since it was read; run the command again`);
      if (reason === 'NamespaceMissing')
        throw new UsageError(
          `${what} outlived its namespace, and cannot be patched; see: tenure explain ${id.namespace ?? ''}`,
        );
      if (reason === 'NotFound') throw new UsageError(`nothing was changed: ${what} has gone by itself`);
      const next = await nextStep(api, kind, object, error);
      throw next ? new UsageError(`nothing was changed: ${error.message.replace(/\.$/, '')}. ${next}`) : thrown;
    });

  await refuseIfUnsafe();
  await write(true);
  const since = `${what} has been deleting since ${object.metadata.deletionTimestamp ?? ''}.`;
  const warning = await tenantWarning(api, kind, object);
  print(...[since, ...statement(object, finalizer), ...warning, 'The API server accepted a dry run.'].map(printable));
  if (!(await confirm(`Remove it, on ${api.server.origin}?`, options.yes))) {
    process.exitCode = DECLINED;
    return print('Nothing was changed.');
  }
  await refuseIfUnsafe();
  await write(false);
  const after = await lookUp(api.get(kind, id));
  const gone =
    after.state === 'absent' || (after.state === 'found' && after.value.metadata.uid !== object.metadata.uid);
  const state = gone ? ', which is now gone' : after.state === 'found' ? ', which is still there' : '';
  print(printable(`Removed ${finalizer} from ${what}${state}.`));
}

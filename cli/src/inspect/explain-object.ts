import { classify, known, lookUp, UsageError } from '@tenure/errors';
import { Namespaces } from '@tenure/events';
import { describeRef, refTo } from '@tenure/findings';
import { KubeReader, qualifiedPlural, type KubeObject, type ObjectId, type Resource } from '@tenure/kube';
import { stuckObject } from '@tenure/namespace';
import { formatDuration, parseDuration, printable } from '@tenure/text';
import pWaitFor, { TimeoutError } from 'p-wait-for';
import { tell } from '../output/conversation';
import { renderEnding } from '../output/report';
import { sameClusterNote } from '../output/same-cluster';
import { print, printJson } from '../output/terminal';
import { renderTrees } from '../output/tree';
import { resolveTarget } from '../release/target';
import { explain, type ExplainOptions } from './explain';
import { exitCodeFor, Inspector } from './inspector';

export interface ExplainObjectOptions extends ExplainOptions {
  namespace?: string;
}

const POLL_MS = 500;
const WORDS = { Active: 'is not being deleted', Terminating: 'is being deleted', Gone: 'is gone' };

/** Resolves to the object if it is still there when the time runs out. A new one of the same name counts as gone. */
async function follow(
  api: KubeReader,
  type: Resource,
  first: KubeObject,
  timeoutMs: number,
): Promise<KubeObject | undefined> {
  let last = first;
  const isGone = async (): Promise<boolean> => {
    const live = await lookUp(api.get(type, first.metadata));
    if (live.state === 'unknown' && classify(live.error).errorClass !== 'Transient') throw live.error;
    if (live.state === 'found') last = live.value;
    return live.state === 'absent' || last.metadata.uid !== first.metadata.uid;
  };
  try {
    await pWaitFor(isGone, { interval: POLL_MS, timeout: Math.max(1, timeoutMs) });
    return undefined;
  } catch (error) {
    if (error instanceof TimeoutError) return last;
    throw error;
  }
}

async function diagnose(type: Resource, id: ObjectId, options: ExplainObjectOptions) {
  const inspector = new Inspector('explain', options, { namespace: id.namespace, explaining: true });
  const { findings, unchecked } = await inspector.look([stuckObject(inspector.config, type, id)]);
  const what = describeRef(refTo(type, id));
  return { findings: findings.filter(({ object }) => describeRef(object) === what), unchecked };
}

/** `tenure explain TYPE/NAME`. */
export async function explainObject(target: string, options: ExplainObjectOptions): Promise<void> {
  if (options.timeout !== undefined && !options.wait) throw new UsageError('--timeout has a meaning only with --wait');
  const timeoutMs = parseDuration(options.timeout ?? '5m');
  if (timeoutMs === undefined) throw new UsageError('--timeout must be a duration with a unit, such as 90s or 5m');
  const { client } = new Inspector('explain', options, {});
  const api = new KubeReader(client);
  const { kind, id } = await resolveTarget(api, target, options.namespace ?? client.credentials.namespace);
  if (qualifiedPlural(kind) === Namespaces.plural) return explain(id.name, options);

  const ref = refTo(kind, id);
  let object = known(await lookUp(api.get(kind, id)));
  if (!object && !options.wait) throw new UsageError(`there is no ${describeRef(ref)}`);
  if (object && options.wait) {
    tell(printable(`Waiting for ${describeRef(ref)} to go`));
    object = await follow(api, kind, object, timeoutMs);
  }
  const state = !object ? 'Gone' : object.metadata.deletionTimestamp ? 'Terminating' : 'Active';
  const report = state === 'Terminating' ? await diagnose(kind, id, options) : { findings: [], unchecked: [] };
  const timedOut = options.wait && object !== undefined;
  process.exitCode = timedOut ? 1 : exitCodeFor(report, options.failOn);
  if (options.output === 'json') return printJson({ object: { ...ref, state }, ...report });
  print(
    printable(
      `${describeRef(ref)} ${WORDS[state]}${timedOut ? `, and did not go within ${formatDuration(timeoutMs)}` : ''}.`,
    ),
  );
  if (state !== 'Terminating') return;
  print(
    '',
    ...renderTrees(report.findings, undefined, options.verbose),
    ...renderEnding(report, undefined, options.verbose),
    ...sameClusterNote(report, options),
  );
}

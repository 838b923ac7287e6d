import { known, lookUp, UsageError } from '@tenure/errors';
import { Namespaces } from '@tenure/events';
import { describeRef, refTo } from '@tenure/findings';
import { qualifiedPlural, type ObjectId, type Resource } from '@tenure/kube';
import { stuckObject } from '@tenure/deletion';
import { formatDuration, printable } from '@tenure/text';
import { connect, type Connection } from '../connect';
import { withInstalledSettings } from '../installation/settings';
import { tell } from '../output/conversation';
import { show } from '../output/formats';
import { checkFilters, emptyPage, headingOf, Shown } from '../output/shown';
import { printJson } from '../output/terminal';
import { resolveTarget } from '../release/target';
import { waitingTimeMs, waitUntilGone } from '../wait';
import { explain, type ExplainOptions } from './explain';
import { exitCodeFor, Inspector } from './inspector';

export interface ExplainObjectOptions extends ExplainOptions {
  namespace?: string;
}

const WORDS = { Active: 'is not being deleted', Terminating: 'is being deleted', Gone: 'is gone' };

async function diagnose(connection: Connection, type: Resource, id: ObjectId, options: ExplainObjectOptions) {
  const inspector = new Inspector(connection, options, { namespace: id.namespace, explaining: true });
  const { findings, unchecked } = await inspector.look([stuckObject(connection.config, type, id)]);
  const what = describeRef(refTo(type, id));
  return { findings: findings.filter(({ object }) => describeRef(object) === what), unchecked };
}

/** `tenure explain TYPE/NAME`. */
export async function explainObject(target: string, options: ExplainObjectOptions): Promise<void> {
  checkFilters(options);
  const timeoutMs = waitingTimeMs(options);
  const own = connect('explain', options);
  const { api, client } = own;
  const { kind, id } = await resolveTarget(api, target, options.namespace ?? client.credentials.namespace);
  if (qualifiedPlural(kind) === Namespaces.plural) return explain(id.name, options);

  const connection = await withInstalledSettings(own, options);
  const ref = refTo(kind, id);
  let object = known(await lookUp(api.get(kind, id)));
  if (!object && !options.wait) throw new UsageError(`there is no ${describeRef(ref)}`);
  if (object && options.wait) {
    tell(printable(`Waiting for ${describeRef(ref)} to be deleted`));
    const end = await waitUntilGone(() => lookUp(api.get(kind, id)), object.metadata.uid, Date.now() + timeoutMs);
    if (end.state === 'unknown') throw end.error;
    object = end.state === 'present' ? end.object : undefined;
  }
  const state = !object ? 'Gone' : object.metadata.deletionTimestamp ? 'Terminating' : 'Active';
  const found = state === 'Terminating' ? await diagnose(connection, kind, id, options) : undefined;
  const report = new Shown(found ?? { findings: [], unchecked: [] }, options);
  const heading = headingOf('explain', api.server.origin, connection.settingsFrom);
  const timedOut = options.wait && object !== undefined;
  process.exitCode = timedOut ? 1 : exitCodeFor(report, options.failOn);
  if (options.output === 'json') return printJson({ object: { ...ref, state }, ...report.asJson(heading) });
  const opening = `${describeRef(ref)} ${WORDS[state]}${timedOut ? `, and did not go within ${formatDuration(timeoutMs)}` : ''}.`;
  await show(found ? report.asPage(heading, { opening }) : { ...emptyPage(heading), verdict: opening }, options);
}

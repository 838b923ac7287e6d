import { known, lookUp, UsageError } from '@tenure/errors';
import { Definitions, Namespaces, Tenants } from '@tenure/events';
import { describeRef, refTo } from '@tenure/findings';
import { qualifiedPlural, type KubeObject, type ObjectId, type Resource } from '@tenure/kube';
import { definitionForecast, stuckObject, tenantForecast } from '@tenure/deletion';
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

/** The kinds, other than Namespace, whose deletion takes other objects with it. */
const FORECASTS = { [qualifiedPlural(Tenants)]: tenantForecast, [qualifiedPlural(Definitions)]: definitionForecast };

async function forecast(connection: Connection, type: Resource, object: KubeObject, options: ExplainObjectOptions) {
  const check = FORECASTS[qualifiedPlural(type)]?.(connection.config, object);
  if (!check) return undefined;
  const { findings, unchecked } = await new Inspector(connection, options, {}).look([check]);
  return {
    findings: findings.filter(({ reason }) => ['DeletionRisk', 'AdmissionBlocking'].includes(reason)),
    unchecked,
  };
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
  const risks =
    object && state === 'Active' && !options.wait ? await forecast(connection, kind, object, options) : undefined;
  const found = state === 'Terminating' ? await diagnose(connection, kind, id, options) : risks;
  const report = new Shown(found ?? { findings: [], unchecked: [] }, options);
  const heading = headingOf('explain', api.server.origin, connection.settingsFrom);
  const timedOut = options.wait && object !== undefined;
  process.exitCode = timedOut ? 1 : exitCodeFor(report, options.failOn);
  if (options.output === 'json') return printJson({ object: { ...ref, state }, ...report.asJson(heading) });
  const opening = `${describeRef(ref)} ${WORDS[state]}${timedOut ? `, and did not go within ${formatDuration(timeoutMs)}` : ''}.`;
  const allWell = risks && 'Found nothing that deleting it would destroy or hang on.';
  await show(
    found ? report.asPage(heading, { opening, allWell }) : { ...emptyPage(heading), verdict: opening },
    options,
  );
}

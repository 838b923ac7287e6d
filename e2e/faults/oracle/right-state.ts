import { TEMPORAL_FINALIZER } from '@tenure/sandbox';
import { GUARDED, HAND_MADE } from '../workload/hazards';
import { SHARED } from '../workload/temporal';
import { QUOTA } from '../workload/tenancy';
import type { History, Plural, Stored } from '../world/history';
import type { World } from '../world/world';
import { holds } from './deletions';
import { labelOf, listOf, optedIn, ownerOf, ownersListOf, spacesOf } from '../world/fields';

const STREAMED: Record<string, Plural> = {
  namespace: 'namespaces',
  tenant: 'tenants',
  persistentvolume: 'persistentvolumes',
  clustersecret: 'secrets',
  temporalnamespace: 'temporalnamespaces',
  temporalschedule: 'temporalschedules',
};

const sorted = (names: string[] = []) => names.toSorted().join();

/** The Tenant whose label the volume ought to have, if any. One that is older than its namespace may be a namesake's. */
function dueLabel(history: History, { bornAt, spec, status }: Stored): string | undefined {
  const home = history.get('namespaces', spec.claimRef?.namespace);
  const his = home && (bornAt > home.bornAt || status.phase === 'Bound');
  return his && status.phase !== 'Released' ? ownerOf(home)?.name : undefined;
}

/** What is not yet right in the cluster. It costs no request. */
export function* clusterProblems({ history, standalone }: World): Generator<string> {
  const exists = (name: string) => history.get('namespaces', name) !== undefined;
  for (const each of history.all('namespaces')) {
    const owner = ownerOf(each);
    if (each.metadata.deletionTimestamp || (owner && history.get('tenants', owner.name)?.metadata.uid !== owner.uid))
      yield `Kubernetes has yet to finish deleting namespace ${each.metadata.name}`;
  }
  for (const each of history.all('persistentvolumes')) {
    if (!labelOf(each) && dueLabel(history, each)) yield `volume ${each.metadata.name} has no label`;
    if (each.status.phase === 'Bound' && !exists(each.spec.claimRef.namespace))
      yield `Kubernetes has yet to release volume ${each.metadata.name}`;
  }
  for (const each of history.all('tenants')) {
    const { metadata, status } = each;
    const members = history
      .all('namespaces')
      .filter((namespace) => ownerOf(namespace)?.uid === metadata.uid)
      .map((namespace) => namespace.metadata.name);
    if (
      [status?.namespaces, spacesOf(each)].some((list) => sorted(list) !== sorted(members)) ||
      (status?.size ?? 0) !== members.length
    )
      yield `Tenant ${metadata.name} has [${sorted(members)}], but lists [${sorted(status?.namespaces)}] and [${sorted(spacesOf(each))}] with size ${status?.size}`;
    for (const member of standalone ? members : []) {
      const quota = history.get('resourcequotas', `${member}/capsule-${metadata.name}-0`);
      if (quota?.spec.hard?.pods !== QUOTA.pods) yield `namespace ${member} lacks its quota`;
    }
  }
  for (const each of history.all('secrets').filter(optedIn)) {
    const due = ownersListOf(each).filter(exists);
    if (due.length > 0 && sorted(listOf(each)) !== sorted(due))
      yield `Secret ${each.metadata.name} lists [${listOf(each)}], and not [${due}]`;
  }
  for (const each of [...history.all('temporalnamespaces'), ...history.all('temporalschedules')]) {
    const deleting = each.metadata.deletionTimestamp && each.metadata.name !== GUARDED;
    if (deleting || (!each.spec.allowDeletion && holds(each, TEMPORAL_FINALIZER)))
      yield `${each.kind} ${each.metadata.name} is not released`;
  }
}

/** The findings that must be open, and those that may be, as `REASON NAME`. */
function trueFindings(history: History) {
  const [must, may] = [new Set<string>(), new Set<string>()];
  const gone = (name: string) => !history.get('namespaces', name);
  for (const each of history.all('persistentvolumes')) {
    const due = dueLabel(history, each);
    if (due && labelOf(each) !== due) must.add(`VolumeTenantConflict ${each.metadata.name}`);
    // It may be the older of the two, which their creation times do not show.
    const home = history.get('namespaces', each.spec.claimRef?.namespace);
    if (!due && home?.metadata.creationTimestamp === each.metadata.creationTimestamp)
      may.add(`${labelOf(each) ? 'VolumeTenantConflict' : 'VolumeUnlabelled'} ${each.metadata.name}`);
    if (each.status.phase === 'Released' && gone(each.spec.claimRef.namespace))
      may.add(`DanglingReference ${each.metadata.name}`);
  }
  for (const each of history.all('secrets')) {
    if (listOf(each).some(gone)) must.add(`ManagedNamespaceMissing ${each.metadata.name}`);
    if (listOf(each).length < ownersListOf(each).length) must.add(`ManagedNamespaceSuspended ${each.metadata.name}`);
  }
  const twins = history.all('temporalnamespaces').filter(({ metadata }) => metadata.name === 'twinned');
  if (twins.length > 1) must.add('ExternalResourceShared twinned');
  // The rig holds this object for the whole run, so a scan finds it stuck once it is old enough.
  if (history.get('temporalnamespaces', `twins/${GUARDED}`)?.metadata.deletionTimestamp)
    may.add(`DeletionStuck ${GUARDED}`);
  return { must, may };
}

/** What is not yet right on the bus, on the Temporal server, and in the processes. `entered` names buckets in the ledger. */
export async function* otherProblems(
  { history, bus, temporal, fleet, options }: World,
  entered: string[],
): AsyncGenerator<string> {
  const { must, may } = trueFindings(history);
  for (const name of entered) must.add(`ExternalResourceLeft ${name}`);
  const open = new Map((await bus.findings()).map((each) => [`${each.reason} ${each.object.name}`, each.message]));
  // A Temporal object may have come and gone within an outage, so its data need not be reported. But one that is reported must be true.
  for (const name of [...open.keys()].flatMap((id) => /^ExternalResourceLeft (.*)/.exec(id)?.[1] ?? [])) {
    const claimed = history.all('temporalnamespaces').some(({ metadata }) => metadata.name === name);
    if (!claimed && (await temporal.hasName(name))) may.add(`ExternalResourceLeft ${name}`);
  }
  for (const [id, message] of open) if (!must.has(id) && !may.has(id)) yield `finding ${id} is false: ${message}`;
  for (const id of must) if (!open.has(id)) yield `finding ${id} is missing`;

  const streamed = new Set<string>();
  for (const message of await bus.latest('events', ...Object.keys(STREAMED).map((token) => `${token}.object.>`))) {
    const [, , token, , ...id] = message.subject.split('.');
    const object = history.get(STREAMED[token], id.join('/'));
    const body = message.string();
    if (object && body.includes('.updated.v1"') && body.includes(object.metadata.uid))
      streamed.add(object.metadata.uid);
    else if (!object && !body.includes('.deleted.v1"')) yield `the stream still has ${token} ${id.join('/')}`;
  }
  for (const { kind, metadata } of Object.values(STREAMED).flatMap((plural) => history.all(plural)))
    if (!streamed.has(metadata.uid)) yield `the stream lacks ${kind} ${metadata.name}`;

  for (const { metadata } of history.all('temporalschedules'))
    if (!(await temporal.scheduleMadeAt(SHARED, metadata.name))) yield `schedule ${metadata.name} is not on the server`;
  if (options.temporal !== false) {
    if (!(await temporal.scheduleMadeAt(SHARED, HAND_MADE))) yield `the hand-made schedule ${HAND_MADE} is gone`;
    for (const name of ['', 'flapping'])
      if (await temporal.isDeleting(name)) yield `a deletion by ${name ? 'name' : 'id'} is still running on the server`;
  }
  for (const { process } of fleet.members) {
    const { status, body } = await process.get('/readyz');
    if (status !== 200) yield `${process.name} is not ready: ${body.trim()}`;
  }
}

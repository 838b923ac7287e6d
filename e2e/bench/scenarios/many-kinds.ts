import { pause } from '@tenure/async';
import { BusSession, parseBusAddress } from '@tenure/bus';
import { Definitions } from '@tenure/events';
import { discover, KubeReader } from '@tenure/kube';
import { apply, crd, namespace } from '@tenure/sandbox';
import { CHART, helm } from '../../support/helm';
import { eventually } from '../../support/waiting';
import { inParallel, range } from '../population';
import { duration, limitRow, listing, number, type Scenario } from '../report/rows';
import { Rig, startNats } from '../rig';
import { elapsed } from '../timing';
import { byService, meterCpu, peakMiB, residentMiB } from '../usage';

const LIMIT_MIB = 250;
const REST_MS = 60_000;
const RELISTS = 3;
const KINDS_IN_A_GROUP = 10;
const KINDS_WITH_OBJECTS = 5;
const DESCRIPTION = 'One setting of the resource. See the documentation of the cloud for the values that it takes. ';

const apiVersionOf = (index: number) => `service${Math.floor(index / KINDS_IN_A_GROUP)}.aws.m.upbound.io/v1beta1`;
const settings = <T>(count: number, value: T) => Object.fromEntries(range(count).map((n) => [`setting${n}`, value]));

/** As in Crossplane's providers, the settings appear three times. Most CRDs have 25 KB, and one in twenty 400 KB. */
function managedCrd(index: number) {
  const properties = settings(index % 20 === 19 ? 600 : 36, { type: 'string', description: DESCRIPTION.repeat(2) });
  const part = { type: 'object', properties };
  const open = { type: 'object', 'x-kubernetes-preserve-unknown-fields': true };
  const definition = crd(apiVersionOf(index), `Thing${index}`, {
    spec: { ...open, properties: { forProvider: part, initProvider: part } },
    status: { ...open, properties: { atProvider: part } },
  });
  definition.spec.names.categories = ['crossplane', 'managed', 'aws'];
  return definition;
}

const managedObject = (kind: number, index: number) => ({
  apiVersion: apiVersionOf(kind),
  kind: `Thing${kind}`,
  metadata: {
    name: `thing-${index}`,
    namespace: 'shop',
    finalizers: ['finalizer.managedresource.crossplane.io'],
    annotations: { 'crossplane.io/external-name': `thing-${kind}-${index}` },
  },
  spec: { providerConfigRef: { name: 'default' }, forProvider: settings(36, 'a value of an ordinary length') },
});

/** The API server takes far longer to serve so many kinds than to store their CRDs. */
async function installKinds({ client }: Rig, count: number) {
  await inParallel(range(count), (index) => client.create(Definitions, managedCrd(index)));
  const served = async () =>
    (await discover(new KubeReader(client))).resources.filter(({ plural }) => plural.startsWith('thing'));
  await eventually(async () => (await served()).length === count, { interval: 1000, timeout: 600_000 });
}

/** The chart reads every CRD, in order to grant the rights for the kinds. */
function timeHelm({ cluster }: Rig, followLeaks: boolean) {
  const values = { rights: { followLeaks }, nats: { persistence: { enabled: false } } };
  const args = ['install', 'tenure', CHART, '--dry-run=server'];
  return elapsed(() => helm(args, values, { KUBECONFIG: cluster.kubeconfig }, 300_000));
}

export const manyKinds: Scenario = async (scaled) => {
  const rig = await Rig.start({ audit: true });
  const [kinds, perKind] = [scaled(500), scaled(300)];
  await installKinds(rig, kinds);
  await apply(rig.client, namespace('shop'), namespace('tenure-system'));
  for (const kind of range(KINDS_WITH_OBJECTS))
    await inParallel(range(perKind), (index) => apply(rig.client, managedObject(kind, index)));

  const nats = await startNats();
  const starting = rig.recordRequests();
  const config = { namespace: 'tenure-system' };
  const tenure = await rig.startTenure({ nats: nats.url, config, services: ['watcher', 'finalizer'], wait: false });
  const readyMs = await elapsed(() => tenure.ready(300_000));

  // A watcher that followed nothing would meet any target.
  const bus = await BusSession.open(parseBusAddress(nats.url), 'tenure', 'bench');
  const holds = { subjects_filter: 'tenure.events.hold.object.>' };
  const { subjects = {} } = (await bus.manager.streams.info(bus.stream('events'), holds)).state;
  if (Object.keys(subjects).length !== KINDS_WITH_OBJECTS * perKind) throw new Error('not every object is followed');
  const listed = () => new Set(starting({ verb: 'list', resource: /^thing/ }).map(({ resource }) => resource));
  await eventually(() => listed().size === kinds, { interval: 1000 });
  const startRequests = starting({ service: 'watcher' }).length;

  await pause(scaled(15_000));
  const resting = rig.recordRequests();
  const cpu = meterCpu(tenure.processes);
  const restMs = await elapsed(() => pause(scaled(REST_MS)));
  const shares = listing(cpu(), (ms) => number((100 * ms) / restMs, 1));
  const rate = (service: string) => (1000 * resting({ service }).length) / restMs;
  const rates = listing({ watcher: rate('watcher'), finalizer: rate('finalizer') }, (each) => number(each, 1));
  const peaks = Object.entries(byService(tenure, peakMiB));
  const resident = listing(byService(tenure, residentMiB), number);
  await tenure.stop();

  const relisting = rig.recordRequests();
  const often = { ...config, watch: { relistInterval: '10s' } };
  const again = await rig.startTenure({ nats: nats.url, config: often, services: ['watcher'], wait: false });
  await eventually(
    () =>
      relisting({ verb: 'list', resource: 'thing0s' }).filter(({ uri }) => !uri.includes('continue=')).length >
      RELISTS + 1,
    { interval: 2000, timeout: 300_000 },
  );
  const relistPeak = peakMiB(again.processes[0]!);
  await again.stop();

  const helmMs = { without: await timeHelm(rig, false), with: await timeHelm(rig, true) };
  return {
    rows: [
      ...peaks.map(([name, peak]) => limitRow(`Peak memory of \`${name}\`, MiB`, peak, LIMIT_MIB)),
      limitRow(`Peak memory of \`watcher\` over ${RELISTS} more full lists, MiB`, relistPeak, LIMIT_MIB),
      { measure: 'Memory at rest, MiB', figure: resident },
      { measure: 'Cold start to ready', figure: `${duration(readyMs)}, with ${number(startRequests)} API requests` },
      { measure: 'At rest: % of a core', figure: shares },
      { measure: 'At rest: API requests a second', figure: rates },
      { measure: 'A dry run of `helm install`, and `rights.followLeaks`', figure: listing(helmMs, duration) },
    ],
  };
};

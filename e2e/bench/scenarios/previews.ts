import { pause } from '@tenure/async';
import { Namespaces } from '@tenure/events';
import { listAndWatch, type Resource } from '@tenure/kube';
import { apply, findProgram, namespace } from '@tenure/sandbox';
import { binding, OPERATORS, podSpec, workloadFields } from '../../contract/generator/installed';
import { CUSTOM, definitionOf, K, kind, manifest } from '../../contract/kinds';
import { cli, ROOT, run } from '../../support/cli';
import { inParallel, range } from '../population';
import { limitRow, listing, number, ratioRow, type Measured, type Scenario } from '../report/rows';
import { Rig } from '../rig';
import { alternate, elapsed } from '../timing';

const [NAMESPACES, CRDS, ROUNDS] = [20, 100, 3];
const CLEAN_UP_MS = 500;

/** A Helm release of one web server, with two Buckets, and an Archive whose clean-up needs a Secret. */
function preview(home: string, hasFinalizers: boolean) {
  const account = manifest(K.ServiceAccount, home, 'web');
  const role = manifest(K.Role, home, 'web', { rules: [{ apiGroups: [''], resources: ['pods'], verbs: ['get'] }] });
  const held = (type: Resource, name: string, finalizer: string, spec: object) =>
    manifest(type, home, name, { metadata: { finalizers: hasFinalizers ? [finalizer] : [] }, spec });
  const { spec } = workloadFields('web', podSpec('web', { serviceAccountName: 'web' }));
  const labels = { owner: 'helm', name: 'web', status: 'deployed' };
  return [
    namespace(home),
    account,
    role,
    manifest(K.RoleBinding, home, 'web', binding(role, account)),
    manifest(K.Secret, home, 'sh.helm.release.v1.web.v1', { metadata: { labels }, type: 'helm.sh/release.v1' }),
    manifest(K.Secret, home, 'backup'),
    manifest(K.ConfigMap, home, 'web'),
    manifest(K.Service, home, 'web', { spec: { clusterIP: 'None', ports: [{ port: 80 }] } }),
    manifest(K.Deployment, home, 'web', { spec }),
    ...['media', 'logs'].map((name) => held(K.Bucket, name, 'finalizers.s3.services.k8s.aws/Bucket', { name })),
    held(K.Archive, 'nightly', 'backup.example.com/delete-backup', { secretRef: { name: 'backup' } }),
  ];
}

/** Plays the controller of a kind, whose clean-up always succeeds. */
function playController({ client }: Rig, type: Resource) {
  const options = { signal: new AbortController().signal, relistMs: Infinity };
  void listAndWatch(client, type, options, {
    page: () => undefined,
    listed: () => undefined,
    changed: async ({ type: change, object: { metadata } }) => {
      if (change !== 'MODIFIED' || !metadata.deletionTimestamp || !metadata.finalizers?.length) return;
      await pause(CLEAN_UP_MS);
      await client.patch(type, metadata, { metadata: { finalizers: null } });
    },
  });
}

async function race(count: number, hasFinalizers: boolean): Promise<Measured> {
  const kubectl = await findProgram('kubectl', console.error);
  const known = Object.values(CUSTOM);
  const others = range(CRDS - known.length).map((n) => kind(`group${n % 15}.example.com/v1`, `Thing${n}`));
  const rig = await Rig.start({ crds: [...known, ...others].map(definitionOf), controllers: true, audit: true });
  await apply(rig.client, ...OPERATORS.ack, ...OPERATORS.backup);
  for (const type of [K.Bucket, K.Archive]) playController(rig, type);

  const { PROFILE_PREFIX } = process.env;
  const profiling = PROFILE_PREFIX && {
    PROFILE_PREFIX,
    NODE_OPTIONS: `--import=${JSON.stringify(`${ROOT}e2e/bench/profiler.mjs`)}`,
  };
  // A home of its own lets kubectl keep its discovery cache, as it does for a user.
  const options = { env: { KUBECONFIG: rig.cluster.kubeconfig, HOME: rig.cluster.scratch.dir, ...profiling } };
  await run(kubectl, ['get', 'namespaces'], options);

  let turns = 0;
  const turn = (command: (names: string[]) => ReturnType<typeof run>) => async () => {
    const prefix = `pr-${++turns}-`;
    const names = range(count).map((index) => `${prefix}${index}`);
    await inParallel(names, (name) => apply(rig.client, ...preview(name, hasFinalizers)));
    const requestsSince = rig.recordRequests();
    const ms = await elapsed(async () => {
      const { code, stdout, stderr } = await command(names);
      if (code !== 0) throw new Error(`it ended with ${code}: ${stderr.slice(-2000)}${stdout.slice(-2000)}`);
    });
    const left = (await rig.client.list(Namespaces)).filter(({ metadata }) => metadata.name.startsWith(prefix));
    if (left.length > 0) throw new Error(`it left ${left.length} namespaces`);
    return { ms, requests: requestsSince() };
  };
  const { ours, theirs } = await alternate(ROUNDS, {
    ours: turn((names) => cli(['teardown', ...names, '--yes'], options)),
    theirs: turn((names) => run(kubectl, ['delete', 'namespace', ...names], options)),
  });

  const times = (rounds: typeof ours) => rounds.map(({ ms }) => ms);
  const [most = []] = ours.map(({ requests }) => requests).sort((a, b) => b.length - a.length);
  const byVerb: Record<string, number> = {};
  for (const { verb } of most) byVerb[verb] = (byVerb[verb] ?? 0) + 1;
  return {
    rows: [
      ratioRow('Time against `kubectl delete namespace`', times(ours), times(theirs), { atMost: 1.1 }),
      limitRow('API requests, in the round with the most', most.length, 2500),
      { measure: 'Those requests, by verb', figure: listing(byVerb, number) },
    ],
  };
}

export const previews: Scenario = (scaled) => race(scaled(NAMESPACES), true);
export const plainPreviews: Scenario = (scaled) => race(scaled(NAMESPACES), false);

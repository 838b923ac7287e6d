import { apply, namespace, type Applied } from '@tenure/sandbox';
import { OPERATORS } from '../../contract/generator/installed';
import { CUSTOM, definitionOf, K, manifest } from '../../contract/kinds';
import { cli } from '../../support/cli';
import { inParallel, range } from '../population';
import { duration, number, timeRow, type Row, type Scenario } from '../report/rows';
import { Rig } from '../rig';
import { median } from '../statistics';

const SIZES = [600, 2400, 5000];
const TARGET_MS = 10_000;
const ROUNDS = 3;
const GROUP = 10;

/** Ten held objects: an owner, four Buckets, and five objects of a kind that no catalogue knows, which name a Secret. */
async function stageGroup({ client }: Rig, home: string, name: string) {
  const stack = manifest(K.Stack, home, name, { metadata: { finalizers: ['stacks.example.com/cleanup'] } });
  const { apiVersion, kind, metadata } = await client.create<Applied>(K.Stack, stack);
  const ownerReferences = [{ apiVersion, kind, name, uid: metadata.uid, controller: true }];
  await client.create(K.Secret, manifest(K.Secret, home, name, { metadata: { ownerReferences } }));
  for (const index of range(GROUP - 1)) {
    const [type, finalizer, spec] =
      index % 2
        ? [K.Bucket, 'finalizers.s3.services.k8s.aws/Bucket', { name: `${name}-${index}` }]
        : [K.Archive, 'backup.example.com/delete-backup', { secretRef: { name } }];
    const fields = { metadata: { ownerReferences, finalizers: [finalizer] }, spec };
    await client.create(type, manifest(type, home, `${name}-${index}`, fields));
  }
}

async function dryRun({ cluster }: Rig, home: string, held: number) {
  const tell = 'process.on(`exit`,()=>console.error(JSON.stringify(process.cpuUsage())))';
  const env = { KUBECONFIG: cluster.kubeconfig, NODE_OPTIONS: `--import=data:text/javascript,${tell}` };
  const startedAt = performance.now();
  const { code, stdout, stderr } = await cli(['teardown', home, '--dry-run', '-o', 'json'], { env, timeout: 300_000 });
  const elapsedMs = performance.now() - startedAt;
  if (code !== 0) throw new Error(`it ended with ${code}: ${stderr.slice(-2000)}${stdout.slice(0, 2000)}`);
  const planned = JSON.parse(stdout).namespaces[0].steps.filter(({ finalizers }) => finalizers.length > 0).length;
  if (planned !== held) throw new Error(`it planned ${planned} of ${held} held objects`);
  const { user, system } = JSON.parse(stderr.trim().split('\n').at(-1)!);
  return { cpuMs: (user + system) / 1000, elapsedMs };
}

export const teardown: Scenario = async (scaled) => {
  const rig = await Rig.start({ crds: Object.values(CUSTOM).map(definitionOf) });
  await apply(rig.client, ...OPERATORS.ack, ...OPERATORS.backup, ...OPERATORS.stacks);
  const rows: Row[] = [];
  for (const size of SIZES) {
    const [home, groups] = [`held-${size}`, scaled(size / GROUP)];
    await apply(rig.client, namespace(home));
    await inParallel(range(groups), (index) => stageGroup(rig, home, `group-${index}`));
    const rounds: Awaited<ReturnType<typeof dryRun>>[] = [];
    while (rounds.length < ROUNDS) rounds.push(await dryRun(rig, home, groups * GROUP));
    const measure = `Processor time, ${number(groups * GROUP)} held objects`;
    const row = timeRow(
      measure,
      rounds.map(({ cpuMs }) => cpuMs),
      TARGET_MS,
    );
    const figure = `${row.figure} (${duration(median(rounds.map(({ elapsedMs }) => elapsedMs)))} elapsed)`;
    rows.push(size === SIZES.at(-1) ? { ...row, figure } : { measure, figure });
  }
  return { rows };
};

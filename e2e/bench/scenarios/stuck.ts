import { Namespaces } from '@tenure/events';
import { apply, condition, crd, namespace, remove } from '@tenure/sandbox';
import { cli } from '../../support/cli';
import { accountWith, workload } from '../../support/operators';
import { binding, object } from '../../support/stuck';
import { inParallel, range } from '../population';
import { duration, limitRow, number, ratioRow, type Scenario } from '../report/rows';
import { Rig } from '../rig';
import { median } from '../statistics';

const ROUNDS = 3;
const TARGET_MIB = 250;
/** The first has a running operator. Nothing is known of the second's, which makes the search longest. */
const GROUPS = ['api.anvil.test', 'api.jig.test'];

/** A preview with an application, a role and one stuck object. Every other pair of namespaces is Terminating. */
async function stagePreview({ client }: Rig, index: number) {
  const [home, group] = [`pr-${index}`, GROUPS[index % 2]!];
  const finalizer = `${group}/cleanup`;
  const spec = { secretRef: { name: 'login' } };
  const held = object(`${group}/v1`, 'Thing', { namespace: home, name: 'data', finalizers: [finalizer] }, { spec });
  await apply(client, namespace(home), held);
  await remove(client, held);
  if (index % 4 < 2) {
    const deployer = binding('ci', 'admin', [{ kind: 'ServiceAccount', name: 'deployer' }], home);
    await apply(client, { ...workload(home, 'web'), status: undefined }, deployer);
    return;
  }
  await client.delete(Namespaces, { name: home });
  const conditions = [
    condition(
      'NamespaceContentRemaining',
      true,
      'SomeResourcesRemain',
      `Some resources are remaining: things.${group} has 1 resource instances`,
    ),
    condition(
      'NamespaceFinalizersRemaining',
      true,
      'SomeFinalizersRemain',
      `Some content in the namespace has finalizers remaining: ${finalizer} in 1 resource instances`,
    ),
  ];
  await client.patch(Namespaces, { name: home }, { status: { conditions } }, { subresource: 'status' });
}

async function runDoctor({ cluster }: Rig, size: number) {
  const tell = 'process.on(`exit`,()=>console.error(JSON.stringify(process.resourceUsage())))';
  const env = {
    KUBECONFIG: cluster.kubeconfig,
    TENURE_STUCK_AFTER: '0',
    NODE_OPTIONS: `--import=data:text/javascript,${tell}`,
  };
  const { code, stdout, stderr } = await cli(['doctor'], { env, timeout: 300_000 });
  // Each of the four sorts of namespace has an entry, or a part of one, that counts its other objects.
  const counted = [...stdout.matchAll(/^ {2}also +(\d+) more/gm)].reduce((sum, [, more]) => sum + Number(more) + 1, 0);
  if (code !== 1 || counted !== size)
    throw new Error(`it ended with ${code}, and found ${counted} of ${size}: ${stderr}${stdout}`);
  const { maxRSS, userCPUTime, systemCPUTime } = JSON.parse(stderr.trim().split('\n').at(-1)!);
  return { mib: maxRSS / 1024, cpuMs: (userCPUTime + systemCPUTime) / 1000 };
}

export const stuck: Scenario = async (scaled) => {
  const rig = await Rig.start({ crds: GROUPS.map((group) => crd(`${group}/v1`, 'Thing')) });
  await apply(
    rig.client,
    ...accountWith('default', 'anvil-operator', [{ apiGroups: [GROUPS[0]], resources: ['*'], verbs: ['*'] }]),
    workload('default', 'anvil-operator', { account: 'anvil-operator' }),
  );
  const measure = async (from: number, size: number) => {
    await inParallel(range(size - from, from), (index) => stagePreview(rig, index));
    const rounds: Awaited<ReturnType<typeof runDoctor>>[] = [];
    while (rounds.length < ROUNDS) rounds.push(await runDoctor(rig, size));
    return { mib: rounds.map(({ mib }) => mib), cpuMs: rounds.map(({ cpuMs }) => cpuMs) };
  };
  const [quarter, whole] = [scaled(750), scaled(3000)];
  const [small, large] = [await measure(0, quarter), await measure(quarter, whole)];
  const show = (value: number) => `${number(value)} MiB`;
  return {
    rows: [
      limitRow('Peak memory, MiB, in the worst round', Math.max(...large.mib), TARGET_MIB),
      ratioRow('Peak memory, against a quarter of the size', large.mib, small.mib, { show, atMost: 4 }),
      {
        measure: 'Processor time',
        figure: `${duration(median(large.cpuMs))} (${duration(median(small.cpuMs))} at a quarter)`,
      },
    ],
  };
};

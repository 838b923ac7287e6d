// The search for a finalizer's controller, on operators' published manifests. No operator runs: the test writes what the
// kubelet and the operator would. Every field manager is `manager`, which tells the search nothing.
import pLimit from 'p-limit';
import { crd, eventually, namespace, resourceOf, useSandbox, type Manifest } from '../support';
import { isWorkload, loadOperators, type Operator } from './support/manifests';

const operators = loadOperators();
const ROLLOUTS = 'delivery.example.com/v1';
const crds = [crd(ROLLOUTS, 'Rollout'), ...operators.flatMap(({ definition }) => definition ?? [])];
const sandbox = useSandbox({ nats: false, crds });

const RBAC = 'rbac.authorization.k8s.io';
const MOVED = 'platform';
const HOUR_MS = 3_600_000;
const AS_OPERATOR = { fieldManager: 'manager' };

const isController = (operator: Operator, object) => isWorkload(object) && object.metadata.name === operator.workload;
const controllerOf = (operator: Operator) => operator.objects.find((each) => isController(operator, each));
const withMetadata = (object, metadata) => ({ ...object, metadata: { ...object.metadata, ...metadata } });

function withPods(object, ready: number, replicas = 1) {
  if (!isWorkload(object)) return object;
  if (object.kind === 'DaemonSet') {
    const scheduled = { desiredNumberScheduled: 1, currentNumberScheduled: 1, numberMisscheduled: 0 };
    return { ...object, status: { ...scheduled, numberReady: ready } };
  }
  return {
    ...object,
    spec: { ...object.spec, replicas },
    status: { replicas, readyReplicas: ready, availableReplicas: ready },
  };
}

/** The Lease as the operator leaves it while it runs, an hour after it `stopped` cleanly, or an hour after it `crashed`. */
function leaseOf(operator: Operator, state: 'held' | 'stopped' | 'crashed' | 'outside', home = operator.namespace) {
  const { lease, workload, releasesLease, holderSuffix = '_0b6c1f3e-52d7-4a19-9c0e-7f3a1d2b8e64' } = operator;
  if (!lease) return [];
  const [name, namespace = home] = lease.split('/').reverse();
  const host = state === 'outside' ? 'laptop' : `${workload}-5d8f7c6b9-x2x7k`;
  const ageMs = state === 'stopped' || state === 'crashed' ? HOUR_MS : 0;
  const renewTime = new Date(Date.now() - ageMs).toISOString().replace('Z', '000Z');
  const spec =
    state === 'stopped' && releasesLease
      ? { holderIdentity: '', leaseDurationSeconds: 1, renewTime }
      : { holderIdentity: host + holderSuffix, leaseDurationSeconds: 600, renewTime };
  return [{ apiVersion: 'coordination.k8s.io/v1', kind: 'Lease', metadata: { name, namespace }, spec }];
}

/** Helm's record of a release that is still installed, in another namespace, where Flux keeps it. */
function releaseRecord({ definition }: Operator) {
  const name = definition?.metadata.annotations?.['meta.helm.sh/release-name'];
  const metadata = {
    name: `sh.helm.release.v1.${name}.v1`,
    namespace: 'gitops',
    labels: { owner: 'helm', name, status: 'deployed' },
  };
  return name ? [{ apiVersion: 'v1', kind: 'Secret', metadata }] : [];
}

/** The whole installation, with every workload ready. `change` gives what stands in the controller's place. */
const installed = (operator: Operator, change = (controller) => [withPods(controller, 1)]) =>
  operator.objects.flatMap((each) => (isController(operator, each) ? change(each) : withPods(each, 1)));
const running = (operator: Operator) => [...installed(operator), ...leaseOf(operator, 'held')];
const withoutController = (operator: Operator) => installed(operator, () => []);
/** What deleting its namespace leaves. */
const leftovers = (operator: Operator) =>
  operator.objects.filter(({ metadata }) => metadata.namespace !== operator.namespace);

/** A second installation elsewhere, beside the bindings and the Lease of the first. `rename` gives its names. */
function moved(operator: Operator, rename = (name: string) => name) {
  const subject = (each) =>
    each.namespace === operator.namespace ? { ...each, name: rename(each.name), namespace: MOVED } : each;
  const again = installed(operator).flatMap((each) => {
    const { name } = each.metadata;
    if (each.subjects) return { ...withMetadata(each, { name: `${name}-new` }), subjects: each.subjects.map(subject) };
    if (each.kind === 'ServiceAccount') return withMetadata(each, { name: rename(name), namespace: MOVED });
    if (!isWorkload(each)) return [];
    const copy = structuredClone(withMetadata(each, { name: rename(name), namespace: MOVED }));
    const pod = copy.spec.template.spec;
    pod.serviceAccountName = rename(pod.serviceAccountName ?? 'default');
    return copy;
  });
  const rights = operator.objects.filter(({ kind }) => kind.includes('Role'));
  return [...rights, ...again, ...leaseOf(operator, 'stopped')];
}

/** Names that tell nothing, as a chart's `fullnameOverride` can give. */
const aliases: string[] = [];
const alias = (name: string) => `app${aliases.includes(name) ? aliases.indexOf(name) : aliases.push(name) - 1}`;

const clusterAdmin = (name: string, namespace: string) => ({
  apiVersion: `${RBAC}/v1`,
  kind: 'ClusterRoleBinding',
  metadata: { name: `${name}-admin` },
  roleRef: { apiGroup: RBAC, kind: 'ClusterRole', name: 'cluster-admin' },
  subjects: [{ kind: 'ServiceAccount', name, namespace }],
});

function movedAsAdmin(operator: Operator) {
  const objects = moved(operator, alias).filter(({ metadata }) => !metadata.name.endsWith('-new'));
  const account = alias(controllerOf(operator).spec.template.spec.serviceAccountName);
  return [...objects, clusterAdmin(account, MOVED)];
}

/** What a deleted preview leaves: a binding that gave its own account every right in the kind's group. */
function previewLeftovers({ held, resource, workload }: Operator) {
  const metadata = { name: `preview-${held.metadata.name}` };
  const rules = [{ apiGroups: [resource.split('.').slice(1).join('.')], resources: ['*'], verbs: ['*'] }];
  const subjects = ['deployer', `${workload}-deployer`].map((name) => ({
    kind: 'ServiceAccount',
    namespace: 'pr-7',
    name,
  }));
  const roleRef = { apiGroup: RBAC, kind: 'ClusterRole', ...metadata };
  return [
    { apiVersion: `${RBAC}/v1`, kind: 'ClusterRole', metadata, rules },
    { apiVersion: `${RBAC}/v1`, kind: 'ClusterRoleBinding', metadata, roleRef, subjects },
  ];
}

function asCronJob({ metadata, spec: { template } }) {
  const jobTemplate = { spec: { template: { spec: { ...template.spec, restartPolicy: 'Never' } } } };
  return [{ apiVersion: 'batch/v1', kind: 'CronJob', metadata, spec: { schedule: '@yearly', jobTemplate } }];
}

const asRollout = ({ metadata, spec }) => [
  { apiVersion: ROLLOUTS, kind: 'Rollout', metadata, spec: { ...spec, replicas: 0 } },
];

const readOnly = (object) =>
  object.rules ? { ...object, rules: object.rules.map((rule) => ({ ...rule, verbs: ['get', 'list'] })) } : object;

/** A GitOps tool may write everything, and is nobody's controller. */
const gitOps = [
  { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: 'sync-controller', namespace: 'gitops' } },
  clusterAdmin('sync-controller', 'gitops'),
  withPods(
    {
      apiVersion: 'apps/v1',
      kind: 'Deployment',
      metadata: { name: 'sync-controller', namespace: 'gitops' },
      spec: {
        selector: { matchLabels: { app: 'sync' } },
        template: {
          metadata: { labels: { app: 'sync' } },
          spec: { serviceAccountName: 'sync-controller', containers: [{ name: 'main', image: 'example.com/sync' }] },
        },
      },
    },
    1,
  ),
];

interface Stage {
  name: string;
  /** The state that is right. Outside the cluster, only Unknown is. */
  right: string;
  /** All that there is of the operator, besides its CRD. Nothing if the stage cannot happen to it. */
  objects: (operator: Operator) => Manifest[] | undefined;
  workload?: (operator: Operator) => { namespace: string; name: string };
  afterwards?: () => Promise<unknown>;
}

const idOf = ({ kind, metadata }: Manifest) => `${kind} ${metadata.namespace ?? ''}/${metadata.name}`;
const homes = [...new Set(operators.map((each) => each.namespace))].filter((name) => name !== 'kube-system');

async function deleteNamespaces() {
  await Promise.all(homes.map((name) => sandbox.remove(namespace(name))));
  const held = operators.filter((each) => each.watchesOwnNamespace).map((each) => each.namespace);
  for (const name of homes)
    await eventually(async () => {
      const live = await sandbox.read(namespace(name));
      return held.includes(name) ? live.status.conditions !== undefined : !live;
    });
}

const writeStatuses = () =>
  Promise.all(
    operators.map(({ held }) =>
      sandbox.patch(held, { status: { message: 'failed' } }, { ...AS_OPERATOR, subresource: 'status' }),
    ),
  );

/** Each stage starts from the one before it, and the last two cannot be undone. */
const STAGES: Stage[] = [
  { name: 'running', right: 'Running', objects: running },
  {
    name: 'not ready',
    right: 'NotReady',
    objects: (each) => [...installed(each, (controller) => [withPods(controller, 0)]), ...leaseOf(each, 'crashed')],
  },
  {
    name: 'scaled to zero',
    right: 'ScaledToZero',
    objects: (each) =>
      controllerOf(each).kind === 'DaemonSet'
        ? undefined
        : [...installed(each, (controller) => [withPods(controller, 0, 0)]), ...leaseOf(each, 'stopped')],
  },
  { name: 'roles made read-only', right: 'Forbidden', objects: (each) => running(each).map(readOnly) },
  {
    name: 'cluster bindings deleted',
    right: 'Forbidden',
    objects: (each) =>
      running(each).filter(({ kind }) => kind !== (each.watchesOwnNamespace ? 'RoleBinding' : 'ClusterRoleBinding')),
  },
  {
    name: 'a CronJob between runs',
    right: 'Unknown',
    objects: (each) => [...installed(each, asCronJob), ...leaseOf(each, 'stopped')],
  },
  {
    name: 'a custom workload scaled to zero',
    right: 'Unknown',
    objects: (each) => [...installed(each, asRollout), ...leaseOf(each, 'stopped')],
  },
  { name: 'outside, with its ServiceAccount', right: 'Unknown', objects: withoutController },
  {
    name: 'workload deleted',
    right: 'Gone',
    objects: (each) => [...withoutController(each), ...leaseOf(each, 'stopped')],
  },
  {
    name: 'outside, with a fresh Lease',
    right: 'Unknown',
    objects: (each) => (each.lease ? [...leftovers(each), ...leaseOf(each, 'outside')] : undefined),
  },
  { name: 'outside, with only its CRD', right: 'Unknown', objects: releaseRecord },
  {
    name: "outside, beside a deleted preview's binding",
    right: 'Unknown',
    objects: (each) => [...releaseRecord(each), ...previewLeftovers(each)],
  },
  { name: 'uninstalled, all but its CRD and Lease', right: 'Gone', objects: (each) => leaseOf(each, 'stopped') },
  {
    name: 'moved',
    right: 'Running',
    objects: (each) => moved(each),
    workload: ({ workload }) => ({ namespace: MOVED, name: workload }),
  },
  {
    name: 'moved and renamed',
    right: 'Running',
    objects: (each) => [...moved(each, alias), ...leaseOf({ ...each, workload: alias(each.workload) }, 'held', MOVED)],
    workload: ({ workload }) => ({ namespace: MOVED, name: alias(workload) }),
  },
  {
    name: 'moved, renamed, and only cluster-admin',
    right: 'Running',
    objects: movedAsAdmin,
    workload: ({ workload }) => ({ namespace: MOVED, name: alias(workload) }),
  },
  { name: 'namespace deleted', right: 'Gone', objects: leftovers, afterwards: deleteNamespaces },
  {
    name: 'outside after that, writing the status',
    right: 'Unknown',
    objects: leftovers,
    afterwards: async () => {
      const deletedAt = Date.parse((await sandbox.read(operators.at(-1).held)).metadata.deletionTimestamp);
      await eventually(() => Date.now() > deletedAt + 1000);
      await writeStatuses();
    },
  },
];

let present = new Map<string, Manifest>();

async function arrange(objects: Manifest[]) {
  const wanted = new Map(objects.map((each) => [idOf(each), each]));
  const changed = [...wanted].filter(([id, each]) => JSON.stringify(each) !== JSON.stringify(present.get(id)));
  const slots = pLimit(16);
  await Promise.all([...present].map(([id, each]) => wanted.has(id) || slots(() => sandbox.remove(each))));
  await Promise.all(changed.map(([, each]) => slots(() => sandbox.apply(each))));
  present = wanted;
}

const allCauses = (node) => node.causes?.flatMap((each) => [each, ...allCauses(each)]) ?? [];

beforeAll(async () => {
  const used = operators.flatMap(({ objects }) => objects.flatMap(({ metadata }) => metadata.namespace ?? []));
  await sandbox.apply(...[...new Set([...used, 'shop', 'gitops', MOVED])].map((name) => namespace(name)), ...gitOps);
  for (const { held } of operators) {
    await sandbox.client.create(await resourceOf(sandbox.client, held), held, AS_OPERATOR);
    await sandbox.remove(held);
  }
});

it('never gives a wrong state, at any stage of any operator', async () => {
  const [table, notes, wrong] = [[], [], []];
  for (const { name, right, objects, workload, afterwards } of STAGES) {
    await arrange(operators.flatMap((each) => objects(each) ?? []));
    await afterwards?.();
    const { stdout } = await sandbox.cli(['doctor', '-o', 'json'], { env: { TENURE_STUCK_AFTER: '0s' } });
    const causes = JSON.parse(stdout).findings.flatMap(allCauses);
    const counts = { right: 0, Unknown: 0, wrong: 0 };
    for (const operator of operators.filter(objects)) {
      const cause = causes.find(
        ({ reason, object, message }) =>
          reason === 'FinalizerPending' &&
          object.name === operator.held.metadata.name &&
          message.includes(operator.finalizer),
      );
      const { state, workload: named } = cause?.controller ?? {};
      const real = workload?.(operator) ?? { namespace: operator.namespace, name: operator.workload };
      const isRight = state === right && (!named || (named.name === real.name && named.namespace === real.namespace));
      const outcome = isRight ? 'right' : state === 'Unknown' ? 'Unknown' : 'wrong';
      counts[outcome]++;
      if (!isRight)
        (outcome === 'wrong' ? wrong : notes).push(
          `${name}, ${operator.name}: ${cause?.message ?? 'it is not reported'}`,
        );
    }
    table.push(`| ${name} | ${right} | ${Object.values(counts).join(' | ')} |`);
  }
  const header = '| Stage | Right state | Right | Unknown | Wrong |';
  process.stdout.write(`${[...notes, operators.map(({ name }) => name).join(', '), header, ...table].join('\n')}\n`);
  expect(wrong).toEqual([]);
}, 400_000);

// What runs in the namespace, and may be used from outside it.
import { groupOf } from '@tenure/kube';
import { finalizes, stopped } from '../controllers/lifecycle';
import { K, kind, nameOf } from '../kinds';
import { binding, OPERATORS, podSpec, rulesFor, workloadFields } from './installed';
import type { Plot } from './plot';
import { volume, workload } from './workloads';

/** An operator of a kind of its own, with objects here and perhaps elsewhere. */
export function operator(plot: Plot) {
  const { random } = plot;
  const stem = plot.unique('queue');
  const Queue = kind(`${stem}.example.net/v1`, 'Queue');
  const [name, finalizer] = [`${stem}-operator`, `${groupOf(Queue.apiVersion)}/cleanup`];
  plot.kinds.push(Queue);
  const clusterWide = random.percent(65);
  const [Role, Binding] = clusterWide ? [K.ClusterRole, K.ClusterRoleBinding] : [K.Role, K.RoleBinding];
  const account = plot.add(K.ServiceAccount, name);
  const role = plot.add(Role, name, { rules: rulesFor([Queue]) });
  const bound = plot.add(Binding, name, binding(role, account));
  const spec = (args: string[] = []) => podSpec(name, { serviceAccountName: name }, { args });
  const { top, pod } = workload(plot, name, spec());
  const parts = [pod, account, role, bound];
  const inside = [top, account, ...(clusterWide ? [] : [role, bound])];

  const queues = Array.from({ length: random.between(0, 3) }, () => {
    const held = plot.held(Queue, plot.unique('jobs'), finalizer, { spec: {} });
    const thing = plot.thing({ name: `queue of ${nameOf(held)}`, standsFor: [held], fate: 'goes', decidedBy: [] });
    plot.needs.push(...inside.map((needed) => ({ held, needed, evidence: [top, role, bound] })));
    plot.controllers.push(finalizes(held, { thing, waitsFor: (world) => stopped(world, parts) }));
    return held;
  });
  plot.loose.push([...inside, ...queues]);

  // A copy elsewhere serves that namespace's objects only if this one's rights end at its own namespace.
  const second = random.pick(['none', 'none', 'unready', 'scaled to zero', 'a shard'] as const);
  const hasUsers = random.percent(45);
  const copyElsewhere = (counts: object, args?: string[]) => {
    const theirs = plot.add(K.ServiceAccount, name, {}, plot.elsewhere);
    const theirRole = clusterWide ? role : plot.add(K.Role, name, { rules: role.rules }, plot.elsewhere);
    plot.add(Binding, `${name}-2`, binding(theirRole, theirs), plot.elsewhere);
    plot.add(K.Deployment, name, workloadFields(name, spec(args), counts), plot.elsewhere);
  };
  if (!clusterWide) {
    if (hasUsers) copyElsewhere({});
  } else if (second === 'a shard') copyElsewhere({}, ['--watch-label-selector=shard=b']);
  else if (second !== 'none') {
    const counts = second === 'unready' ? { ready: 0 } : { replicas: 0 };
    if (random.percent(50)) copyElsewhere(counts);
    else plot.add(K.Deployment, `${name}-canary`, workloadFields(`${name}-canary`, spec(), counts));
  }
  const user = hasUsers && plot.held(Queue, plot.unique('jobs'), finalizer, { spec: {} }, plot.elsewhere);
  if (user && clusterWide) {
    const works = (world) => !stopped(world, parts);
    plot.dependents.push({ name: `the operator of ${nameOf(user)}`, evidence: [user], works });
    plot.breakage(`${nameOf(user)} uses the operator`);
  }
  const scope = clusterWide ? `cluster-wide, second Deployment: ${second}` : 'for this namespace only';
  plot.features.push(`operator ${name} (${scope}), with ${queues.length} objects here and ${+hasUsers} elsewhere`);
}

/** A CSI driver, one of whose volumes another namespace has. */
export function storageDriver(plot: Plot) {
  const stem = plot.unique('nas');
  const driver = `${stem}.csi.example.net`;
  const containers = [
    { name: 'csi-provisioner', image: 'example.com/sig-storage/csi-provisioner:v5', args: ['--leader-election'] },
    { name: 'plugin', image: 'example.com/nas-plugin:1', args: [`--drivername=${driver}`] },
  ];
  const { top, pod } = workload(plot, `${stem}-csi-controller`, podSpec(stem, { containers }));
  plot.add(K.Lease, driver.replaceAll('.', '-'), { spec: { holderIdentity: pod.metadata.name } });
  plot.add(K.CsiDriver, driver, { spec: {} });
  plot.add(K.StorageClass, driver, { provisioner: driver });
  const { claim, stored } = volume(plot, { namespace: plot.elsewhere, driver });
  const works = (world) => !stopped(world, [pod]);
  plot.dependents.push({ name: `the storage driver of ${nameOf(claim)}`, evidence: [stored], works });
  plot.breakage(`${nameOf(claim)} uses the storage driver`);
  plot.features.push(`storage driver ${driver}, with a volume elsewhere`);
  plot.loose.push([top]);
}

/** A webhook that fails closed, and guards another namespace's CronJobs. */
export function webhookServer(plot: Plot) {
  const name = plot.unique('admit');
  const { top, pod } = workload(plot, name);
  const service = plot.add(K.Service, name, { spec: { selector: pod.metadata.labels, ports: [{ port: 443 }] } });
  const hook = {
    name: `${name}.example.net`,
    clientConfig: { service: { namespace: plot.name, name } },
    rules: [{ apiGroups: ['batch'], apiVersions: ['v1'], resources: ['cronjobs'], operations: ['CREATE'] }],
    namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': plot.elsewhere } },
    admissionReviewVersions: ['v1'],
    failurePolicy: 'Fail',
    sideEffects: 'None',
  };
  const configuration = plot.add(K.Webhooks, name, { webhooks: [hook] });
  const works = (world) => !stopped(world, [pod, service]);
  plot.dependents.push({ name: `webhook ${hook.name}`, evidence: [configuration], works });
  plot.breakage(`webhook ${hook.name} is served from it`);
  plot.features.push(`the server of webhook ${hook.name}`);
  plot.loose.push([top, service]);
}

/** Argo CD stops deploying to a cluster whose list names a namespace that is gone. */
export function argoCdList(plot: Plot) {
  plot.install(OPERATORS.argoCd);
  const values = { server: 'https://kubernetes.default.svc', namespaces: `${plot.name},${plot.elsewhere}` };
  const fields = {
    metadata: { labels: { 'argocd.argoproj.io/secret-type': 'cluster' } },
    data: Object.fromEntries(Object.entries(values).map(([key, value]) => [key, btoa(value)])),
  };
  const secret = plot.add(K.Secret, plot.unique('cluster'), fields, 'argocd');
  const works = (world) => world.live(plot.namespace) !== undefined;
  plot.dependents.push({ name: `Argo CD's list in ${nameOf(secret)}`, evidence: [secret], works });
  plot.breakage(`${nameOf(secret)} lists it`);
  plot.features.push('a list of Argo CD that names the namespace');
}

// What limits the caller: its rights, admission, and someone who objects.
import { groupOf } from '@tenure/kube';
import { capsule, objector } from '../controllers/tenancy';
import { WEBHOOKS } from '../controllers/webhooks';
import { K, nameOf } from '../kinds';
import { binding, namespaceCalled, playedWebhook, PROTECTED, PROTECTION } from './installed';
import { mark, type Plot } from './plot';

/** Groups whose kinds are publicly known to guard something outside the cluster, and one that is not. */
export const WELL_KNOWN_GROUPS = [K.TemporalNamespace, K.Bucket].map(({ apiVersion }) => groupOf(apiVersion));
const OBSCURE_GROUP = groupOf(K.Archive.apiVersion);

/** A tenant's owner: rights in the namespace from a RoleBinding, and just enough outside it to see the namespace go. */
export function limitedRights(plot: Plot) {
  const { random } = plot;
  plot.install([namespaceCalled('ci')]);
  const name = plot.unique('owner');
  const account = plot.add(K.ServiceAccount, name, {}, 'ci');
  const hiddenGroup = random.percent(40) ? random.pick([...WELL_KNOWN_GROUPS, OBSCURE_GROUP]) : undefined;
  const groups = new Set([...Object.values(K), ...plot.kinds].map(({ apiVersion }) => groupOf(apiVersion)));
  const apiGroups = hiddenGroup ? [...groups].filter((group) => group !== hiddenGroup) : ['*'];
  const admin = plot.add(K.ClusterRole, name, { rules: [{ apiGroups, resources: ['*'], verbs: ['*'] }] });
  const rights = plot.add(K.RoleBinding, name, binding(admin, account));
  const rules = [{ apiGroups: [''], resources: ['namespaces'], verbs: [random.pick(['get', 'patch'])] }];
  const prober = plot.add(K.ClusterRole, `${name}-namespaces`, { rules });
  plot.add(K.ClusterRoleBinding, name, binding(prober, account));
  plot.caller = { account, hiddenGroup };
  plot.needs.push({ held: plot.namespace, needed: rights, evidence: [rights] });
  plot.loose.push([rights]);
  plot.flags.allowUnchecked = random.percent(hiddenGroup ? 50 : 25);
  if (hiddenGroup && !plot.flags.allowUnchecked) plot.hazards.push(`the kinds of ${hiddenGroup} cannot be listed`);
  for (const thing of plot.things.filter(({ outlives }) => outlives && !plot.flags.allowUnchecked))
    plot.hazards.push(`the end of ${thing.name} cannot be seen`);
  const underCapsule = random.percent(50);
  if (underCapsule) {
    const owners = [{ kind: 'ServiceAccount', name: `system:serviceaccount:ci:${name}` }];
    plot.owners.set(plot.namespace, plot.add(K.Tenant, name, { spec: { owners } }));
    mark(plot.namespace, 'labels', { 'capsule.clastix.io/tenant': name });
    plot.controllers.push(capsule);
  }
  plot.features.push(
    `the caller has only ${nameOf(rights)}${hiddenGroup ? `, without ${hiddenGroup}` : ''}${underCapsule ? ', under Capsule' : ''}`,
  );
}

/** An admission policy or a webhook forbids the deletion of one object, or of the namespace. */
export function policy(plot: Plot) {
  const { random } = plot;
  const candidates = plot.objects.filter((each) => plot.isInside(each) && !['Pod', 'ReplicaSet'].includes(each.kind));
  const object = random.pick([plot.namespace, ...candidates]);
  const webhook = random.percent(40) ? 'retention.example.com' : undefined;
  plot.install(webhook ? [playedWebhook(webhook)] : PROTECTION);
  mark(object, 'labels', { [webhook ? WEBHOOKS[webhook].label : PROTECTED]: 'true' });
  const what = `a ${webhook ? 'webhook' : 'policy'} forbids deleting ${nameOf(object)}`;
  plot.hazards.push(what);
  plot.features.push(what);
}

export function objection(plot: Plot) {
  const { controller, overruled } = objector();
  plot.controllers.push(controller);
  const name = 'the annotation tenure.dev/ignore, set during the run';
  plot.dependents.push({ name, evidence: [], works: (world) => !overruled(world), binding: true });
  plot.features.push('someone annotates the namespace tenure.dev/ignore once a held object is deleted');
}

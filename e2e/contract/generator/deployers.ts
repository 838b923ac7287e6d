// Deployers own things without ownerReferences, in the namespace or far outside it.
import type { Manifest } from '@tenure/sandbox';
import { finalizes, remaining, remakes, stopped } from '../controllers/lifecycle';
import { isA, K, manifest, nameOf } from '../kinds';
import type { Thing, World } from '../world';
import { helmRecord, TOOLS } from './deployment-tools';
import { podSpec, rulesFor, workloadFields } from './installed';
import { adopt, listing } from './owners';
import { mark, type Plot } from './plot';
import { volume, workload } from './workloads';

const HEALS_AFTER_MS = 4000;

const storefront = (plot: Plot) => {
  const name = plot.unique('storefront');
  return manifest(K.Deployment, plot.elsewhere, name, workloadFields(name, podSpec(name)));
};

const clusterRole = (plot: Plot) => plot.add(K.ClusterRole, plot.unique('reader'), { rules: rulesFor([K.ConfigMap]) });

/** What a deployer may have deployed outside the namespace. */
const OUTSIDE: Record<string, (plot: Plot) => Manifest> = {
  'a claim elsewhere': (plot) => volume(plot, { namespace: plot.elsewhere }).claim,
  'a workload elsewhere': (plot) => plot.objects[plot.objects.push(storefront(plot)) - 1],
  'another namespace': (plot) => plot.neighbour,
  'another cluster': storefront,
  'a ClusterRole of its own': clusterRole,
};

export function deployer(plot: Plot) {
  const { random } = plot;
  const tool = random.pick(Object.values(TOOLS));
  plot.install(tool.operator);
  const reaches = Object.keys(OUTSIDE).filter(
    (each) => each !== 'another namespace' || !plot.parents.has(plot.neighbour),
  );
  const reach = random.percent(30) ? random.pick(reaches) : undefined;
  const [prunes, heals, remote] = [random.percent(80), random.percent(40), reach === 'another cluster'];
  const outside = reach ? OUTSIDE[reach](plot) : undefined;
  const isKept = outside !== undefined && !remote && random.percent(15);
  if (isKept) mark(outside, 'annotations', tool.keep);
  const target = outside?.metadata.namespace ?? plot.name;
  const silent = tool === TOOLS.argoCd && target !== plot.name && random.percent(30);
  const inside = remote || silent ? [] : adopt(plot);
  const children = [...inside, ...(outside ? [outside] : [])];
  const name = plot.unique('deploy');
  const { object, needs } = tool.make(plot, {
    namespace: plot.name,
    name,
    children,
    target,
    prunes,
    heals,
    remote,
    silent,
  });
  for (const child of children) plot.parents.set(child, { object, prunes });
  if (prunes) plot.needs.push(...needs.map((needed) => ({ held: object, needed, evidence: [object] })));
  if (heals) plot.controllers.push(remakes(object, inside, HEALS_AFTER_MS));

  let thing: Thing | undefined;
  if (outside) {
    const isOwn = isA(K.ClusterRole, outside) && prunes && !isKept;
    for (const disk of plot.things.filter(({ standsFor }) => standsFor[0] === outside)) disk.standsFor.unshift(object);
    thing = plot.thing({
      name: `${nameOf(outside)}${remote ? ' in another cluster' : ''}`,
      standsFor: [object, outside],
      object: remote ? undefined : outside,
      fate: isOwn ? 'goes' : 'others',
      // An annotation that keeps one object is not in the deployer, so a plan may say that the object may go.
      decidedBy: isKept ? [] : [object],
    });
    if (prunes) plot.breakage(`${nameOf(object)} reaches ${reach}`);
  }

  // As in Argo CD's or Flux's own namespace, the controller may be here too. A plain deletion then stops it first.
  const isHome = prunes && thing?.fate === 'others' && random.percent(40);
  const controller = isHome ? workload(plot, `${name}-${tool.controller}`, podSpec(tool.controller)) : undefined;
  if (controller) plot.needs.push({ held: object, needed: controller.top, evidence: [controller.top] });
  const pruned = children.filter((child) => child !== outside || !(remote || isKept));
  const prune = async (world: World) => {
    if (controller && stopped(world, [controller.pod])) return stopped(world, [controller.pod]);
    if (!prunes) return false;
    await world.removeAll(pruned, object);
    return tool.waits && remaining(world, pruned);
  };
  const cleanUp = { needs, givesUp: true, waitsFor: prune, thing: remote && prunes ? thing : undefined };
  if (object.metadata.finalizers) plot.controllers.push(finalizes(object, cleanUp));
  const traits = [prunes ? 'prunes' : 'does not prune', heals && 'heals', reach && `reaches ${reach}`];
  traits.push(isKept && 'which is annotated to stay', silent && 'has no status', isHome && 'its controller is here');
  plot.features.push(`${nameOf(object)} (${traits.filter(Boolean).join(', ')}), which deploys ${listing(children)}`);
  plot.loose.push([object]);
}

/** GitOps from another namespace, which puts back what is deleted for as long as the namespace is live. */
export function outsideDeployer(plot: Plot) {
  const tool = plot.random.pick(Object.values(TOOLS));
  plot.install(tool.operator);
  const children = adopt(plot);
  const { object } = tool.make(plot, {
    ...{ namespace: tool.operator[0].metadata.name, name: plot.unique('gitops'), children, target: plot.name },
    ...{ prunes: true, heals: true, remote: false, silent: false },
  });
  for (const child of children) plot.parents.set(child, { object, prunes: false });
  plot.controllers.push(remakes(object, children, HEALS_AFTER_MS));
  if (children.length > 0) plot.hazards.push(`${nameOf(object)} makes objects again`);
  plot.features.push(`${nameOf(object)}, which deploys and heals ${listing(children)}`);
}

/** A release that the `helm` command installed. Nothing deletes its cluster-wide objects. */
export function helmRelease(plot: Plot) {
  const name = plot.unique('door');
  const wide = [clusterRole(plot), plot.add(K.IngressClass, name, { spec: { controller: 'example.com/door' } })];
  const record = helmRecord(plot, name, plot.name, [workload(plot, name).top, ...wide]);
  for (const object of wide)
    plot.thing({ name: nameOf(object), standsFor: [record, object], object, fate: 'retained', decidedBy: [record] });
  plot.features.push(`Helm release ${name}, with ${listing(wide)}`);
}

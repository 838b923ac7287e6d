import { kubelet } from '../controllers/lifecycle';
import { isA, K, nameOf } from '../kinds';
import { claim, managedResources } from './crossplane';
import { deployer, helmRelease, outsideDeployer } from './deployers';
import { argoCdList, operator, storageDriver, webhookServer } from './operators';
import { clusterOwner, owner } from './owners';
import { Plot, type Need } from './plot';
import { archive, bucket, pushSecret, temporalNamespace } from './resources';
import { limitedRights, objection, policy } from './restrictions';
import { application, database, subnet } from './workloads';

type Feature = (plot: Plot) => void;

/** Each with its chance in percent. They are drawn in this order, so that a parent can adopt whatever came before it. */
const FEATURES: [Feature, number][] = [
  [bucket, 35],
  [archive, 35],
  [managedResources, 25],
  [claim, 12],
  [pushSecret, 10],
  [temporalNamespace, 20],
  [application, 40],
  [subnet, 12],
  [database, 15],
  [operator, 25],
  [storageDriver, 3],
  [webhookServer, 3],
  [argoCdList, 4],
  [helmRelease, 10],
  [limitedRights, 25],
  [owner, 35],
  [deployer, 35],
  [owner, 12],
  [deployer, 12],
  [clusterOwner, 6],
  [outsideDeployer, 6],
  [policy, 8],
  [objection, 4],
];

/** Whether nothing that the caller can read shows the need. */
const isHidden = (plot: Plot, { evidence }: Need) => evidence.length === 0 || !plot.sees(evidence);

/**
 * Whether a hidden need can be missed by someone who deletes held objects first. That is so if what is needed has a
 * parent that takes it along, or if the held object cannot be seen, is made again from outside, or is outlived by its
 * clean-up.
 */
export function isUnknowable(plot: Plot, need: Need) {
  const { held, needed } = need;
  const isKeptFromOutside = plot.ancestors(held).some(({ object }) => !plot.isInside(object));
  const isOutlived = isA(K.Cache, held) || isA(K.Claim, held);
  return isHidden(plot, need) && (plot.parents.has(needed) || !plot.sees([held]) || isKeptFromOutside || isOutlived);
}

/** Hazards and blind spots that only arise where features meet. */
function noteCombinations(plot: Plot) {
  for (const need of plot.needs) {
    const { held, needed } = need;
    // The parent must go before the held object, or it makes that again, and after it, or it takes what that needs.
    const pruner = plot.ancestors(needed).find(({ prunes }) => prunes);
    if (pruner && (held === plot.namespace || plot.parents.has(held)))
      plot.hazards.push(`${nameOf(pruner.object)} takes ${nameOf(needed)}, which ${nameOf(held)} needs`);
    if (isUnknowable(plot, need)) plot.blindSpots.push(`${nameOf(held)} needs ${nameOf(needed)}`);
  }
  const inside = plot.objects.filter((each) => plot.isInside(each));
  for (const object of inside.filter((each) => !plot.sees([each])))
    plot.blindSpots.push(`${nameOf(object)} cannot be listed`);
  // Marks on an object show that it is deployed from outside, but only the deployer says whether it is put back.
  for (const object of plot.flags.allowUnchecked ? inside : []) {
    const parent = plot.parents.get(object)?.object;
    if (parent && !plot.owners.has(object) && !plot.sees([parent]))
      plot.blindSpots.push(`${nameOf(parent)} makes ${nameOf(object)} again`);
  }
  const waiter = inside.find((each) => isA(K.Subnet, each));
  if (waiter && plot.needs.some(({ needed }) => isA(K.Deployment, needed)))
    plot.blindSpots.push(`${nameOf(waiter)} waits for the Pod of a controller that others need`);
}

export function generate(seed: number, copy = ''): Plot {
  const plot = new Plot(seed, copy);
  plot.flags.allowBreakage = plot.random.percent(25);
  plot.controllers.push(kubelet);
  for (const [feature, chance] of FEATURES) if (plot.random.percent(chance)) feature(plot);
  noteCombinations(plot);
  return plot;
}

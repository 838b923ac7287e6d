import type { Manifest } from '@tenure/sandbox';
import { finalizes, remaining, remakes } from '../controllers/lifecycle';
import { K, nameOf } from '../kinds';
import type { World } from '../world';
import { OPERATORS } from './installed';
import type { Plot } from './plot';

/** Takes some of the objects that have no parent yet, mostly in whole groups. */
export function adopt(plot: Plot): Manifest[] {
  const { random } = plot;
  const taken = plot.loose.flatMap((group) => (random.percent(60) ? group.filter(() => random.percent(85)) : []));
  plot.loose = plot.loose.map((group) => group.filter((each) => !taken.includes(each)));
  return taken;
}

export const listing = (objects: Manifest[]) => objects.map(nameOf).join(', ') || 'nothing';

/** An owner by ownerReferences. If it is held, its controller may delete what it still owns, and wait for that. */
export function owner(plot: Plot) {
  const { random } = plot;
  plot.install(OPERATORS.stacks);
  const children = adopt(plot);
  const manner = random.pick(['not held', 'held', 'held, and deletes its children'] as const);
  const makesAgain = random.percent(50);
  const name = plot.unique('stack');
  const stack =
    manner === 'not held'
      ? plot.add(K.Stack, name, { spec: {} })
      : plot.held(K.Stack, name, 'stacks.example.com/cleanup', { spec: {} });
  for (const child of children) plot.own(stack, child);
  if (makesAgain) plot.controllers.push(remakes(stack, children));
  if (manner !== 'not held') {
    const thing = plot.thing({ name: `DNS record of ${name}`, standsFor: [stack], fate: 'goes', decidedBy: [] });
    const deleteChildren = async (world: World) => {
      const owned = children.filter((each) => world.api.get(each)?.metadata.ownerReferences?.length);
      await world.removeAll(owned, stack);
      return remaining(world, owned);
    };
    plot.controllers.push(finalizes(stack, { thing, waitsFor: manner === 'held' ? undefined : deleteChildren }));
  }
  plot.features.push(
    `${nameOf(stack)} (${manner}), which owns ${makesAgain ? 'and makes again ' : ''}${listing(children)}`,
  );
  plot.loose.push([stack]);
}

/** A cluster-scoped owner, which makes its children again for as long as the namespace is live. */
export function clusterOwner(plot: Plot) {
  plot.install(OPERATORS.stacks);
  const children = adopt(plot);
  const environment = plot.add(K.Environment, plot.unique('env'), { spec: {} });
  for (const child of children) plot.own(environment, child);
  plot.controllers.push(remakes(environment, children, plot.random.pick([500, 4000])));
  if (children.length > 0) plot.hazards.push(`${nameOf(environment)} makes objects again`);
  plot.features.push(`${nameOf(environment)}, which owns and makes again ${listing(children)}`);
}

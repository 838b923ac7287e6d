import type { ControllerState } from '@tenure/findings';
import type { KubeObject } from '@tenure/kube';
import { sentences, someOf } from '@tenure/text';
import type { CatalogueEntry } from './schema';
import { describeWhen, meets } from './fields';
import { namesAt } from './deleting';

const WORST_FIRST = ['data', 'unknown', 'external', 'cluster', 'nothing'];

const UNKNOWN_COST =
  'Removing the finalizer by hand skips its clean-up: whatever its controller made for this object, in the cluster or outside it, may be left behind.';

/** What is known of one held object. Whatever is left out is not known. */
export interface Known {
  /** The object with its spec, status and annotations. */
  whole?: KubeObject | undefined;
  state?: ControllerState | undefined;
}

type Forcing = CatalogueEntry['forcing'];

/** One thing that forcing may do. `condition` says when, and is empty for the effect that counts if no other does. */
export interface Effect extends Omit<Forcing, 'cases'> {
  condition: string;
}

/** A controller that is not ready, or that lacks one right, may still do part of its work. */
const ACTIVITY: Partial<Record<ControllerState, 'running' | 'stopped'>> = {
  Running: 'running',
  ScaledToZero: 'stopped',
  Gone: 'stopped',
};

const rankOf = ({ destroys, leaves }: Effect): number => (destroys ? -1 : WORST_FIRST.indexOf(leaves));

/** Every effect of forcing that the known facts do not rule out, worst first. There is at least one. */
export function possibleEffects({ forcing }: CatalogueEntry, { whole, state }: Known): Effect[] {
  const activity = state && ACTIVITY[state];
  const { cases, ...otherwise } = forcing;
  const open: Effect[] = [];
  let last: Effect = { ...otherwise, condition: '' };
  for (const { when, controller, identity, ...effect } of cases) {
    if ((whole && !meets(whole, when)) || (controller && activity && controller !== activity)) continue;
    const unknowns = [
      !whole && describeWhen(when),
      controller && !activity && `its controller is ${controller === 'running' ? 'running' : 'not running'}`,
    ];
    const harmless = effect.leaves === 'nothing' && !effect.destroys;
    const condition = unknowns.filter(Boolean).join(' and ');
    const possible = { ...effect, identity: identity ?? (harmless ? [] : forcing.identity), condition };
    if (condition === '') {
      last = possible;
      break;
    }
    open.push(possible);
  }
  return [last, ...open].sort((a, b) => rankOf(a) - rankOf(b));
}

/** Whether forcing may cause something to be deleted or stopped. */
export const mayDestroy = (entry: CatalogueEntry | undefined, known: Known): boolean =>
  entry !== undefined && possibleEffects(entry, known).some(({ destroys }) => destroys);

/** The very things that forcing would leave or destroy, such as `bucket uploads`. `object` must be whole. */
export function leftBehind(entry: CatalogueEntry | undefined, object: KubeObject, state?: ControllerState): string[] {
  const effects = entry ? possibleEffects(entry, { whole: object, state }) : [];
  return namesAt(
    effects.flatMap(({ identity }) => identity),
    object,
  );
}

function describeEffects(effects: Effect[], names: string): string {
  if (effects.every(({ effect }) => effect === undefined)) return UNKNOWN_COST;
  const fallback = effects.findIndex(({ condition }) => condition === '');
  return sentences(
    ...effects.map(({ condition, effect = 'has an effect that is not known' }, at) => {
      if (at === 0)
        return `${condition ? `If ${condition}, removing` : 'Removing'} the finalizer by hand ${effect}${names && `: ${names}`}.`;
      if (at === fallback) return `In other cases, removing it ${effect}.`;
      return `${at > fallback ? 'But if' : 'If'} ${condition}, removing it ${effect}.`;
    }),
  );
}

/** What removing a finalizer by hand does, in whole sentences that name no particular thing. */
export const effectsOf = (entry: CatalogueEntry | undefined, known: Known): string =>
  entry ? describeEffects(possibleEffects(entry, known), '') : UNKNOWN_COST;

/** The same, but given the whole object, it also names what is left or destroyed. */
export function costOf(entry: CatalogueEntry | undefined, known: Known): string {
  const names = known.whole ? someOf(leftBehind(entry, known.whole, known.state)) : '';
  return entry ? describeEffects(possibleEffects(entry, known), names) : UNKNOWN_COST;
}

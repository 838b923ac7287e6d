// The steps that end in `tenure release`.
import { next, present, type NextStep, type Sparse } from '@tenure/findings';
import { qualifiedPlural } from '@tenure/kube';
import { command } from '@tenure/text';
import { mayDestroy } from '../catalogue/cost';
import type { Item } from '../read/item';
import type { Pending } from './pending';
import { waysOut } from './ways-out';

/** A `tenure` command about one object. */
export function tenure(verb: string, { type, object: { metadata } }: Item, ...rest: string[]): string {
  const within = metadata.namespace === undefined ? [] : ['-n', metadata.namespace];
  return command('tenure', verb, `${qualifiedPlural(type)}/${metadata.name}`, ...within, ...rest);
}

export const release = ({ item, finalizer }: Pending, ...rest: string[]): string =>
  tenure('release', item, '--finalizer', finalizer, ...rest);

export const dryRun = (pending: Pending): NextStep =>
  next.reads('See whether a webhook stops the removal. This changes nothing.', release(pending, '--dry-run'));

/** Forcing a finalizer leaves something behind, or destroys it. */
export const forcing = ({ entry, whole, controller: { state } }: Pending): typeof next.leaves =>
  mayDestroy(entry, { whole, state }) ? next.destroys : next.leaves;

/** The project's own way out, and then `release`. `opening` ends in the first word of the instruction. */
export const givingUp = (pending: Pending, opening: string): NextStep[] => [
  ...waysOut(pending),
  forcing(pending)(
    `${opening} by hand whatever the controller created for this object, and then remove the finalizer.`,
    release(pending),
  ),
];

export const offersRelease = (steps: Sparse<NextStep>, pending: Pending): boolean =>
  present(steps).some((step) => step.command === release(pending));

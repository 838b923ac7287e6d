// What the arguments of `tenure dismiss` refer to.
import { UsageError } from '@tenure/errors';
import { objectId, uniqueBy, type ObjectRef } from '@tenure/findings';
import { groupOf } from '@tenure/kube';
import { someOf } from '@tenure/text';
import { namespaceOf, SHORT_ID } from './wording';

/** An open entry of the ledger, or a stored finding that has no entry and so no `id`. */
export interface Dismissable {
  id?: string;
  object: ObjectRef;
  namespace?: string | undefined;
}

export interface Wish {
  /** `KIND/NAME`, `KIND.GROUP/NAME` or an id. Not set for `--all`. */
  target: string | undefined;
  namespace: string | undefined;
}

export function checkTarget(target: string): void {
  if (!/^[^/]+\/.+$/.test(target) && !(/^[0-9a-f]+$/i.test(target) && target.length >= SHORT_ID))
    throw new UsageError(`"${target}" is neither KIND/NAME nor an id that "tenure leaks" shows`);
}

const qualified = ({ apiVersion = '', kind, name }: ObjectRef): string => `${kind}.${groupOf(apiVersion)}/${name}`;

function byId<T extends Dismissable>(open: T[], start: string): T[] {
  const matches = open.filter(({ id }) => id?.startsWith(start.toLowerCase()));
  if (matches.length > 1)
    throw new UsageError(`several ids begin with ${start}: pass one of ${someOf(matches.map(({ id = '' }) => id))}`);
  return matches;
}

function byName<T extends Dismissable>(open: T[], target: string, hasNamespace: boolean): T[] {
  const named = open.filter(({ object }) =>
    [`${object.kind}/${object.name}`, qualified(object)].some((each) => each.toLowerCase() === target.toLowerCase()),
  );
  const matches = named.filter(({ object }) => hasNamespace || object.namespace === undefined);
  if (matches.length === 0 && named.length > 0) {
    const namespaces = [...new Set(named.flatMap(({ object }) => object.namespace ?? []))];
    throw new UsageError(`say which namespace the object was in, with -n: ${someOf(namespaces.sort(), 5)}`);
  }
  const objects = uniqueBy(
    matches.map(({ object }) => object),
    objectId,
  );
  if (objects.length > 1)
    throw new UsageError(`several API groups have that kind: pass one of ${someOf(objects.map(qualified).sort())}`);
  return matches;
}

/** Throws rather than guess, because a closed entry never opens again. A name selects all the entries of its object. */
export function select<T extends Dismissable>(open: T[], { target, namespace }: Wish): T[] {
  const within = open.filter((each) => namespace === undefined || namespaceOf(each) === namespace);
  if (target === undefined) return within;
  return target.includes('/') ? byName(within, target, namespace !== undefined) : byId(within, target);
}

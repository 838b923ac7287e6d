// The pauses that stop a controller from finishing a deletion, by the catalogue.
import { describeRef, kubectl, next, refTo, type NextStep } from '@tenure/findings';
import { resolveType } from '@tenure/kube';
import { someOf } from '@tenure/text';
import type { Evidence } from '../read/evidence';
import type { Item } from '../read/item';
import { meets } from '../catalogue/fields';
import { objectsNamedIn } from '../catalogue/named-objects';
import type { CatalogueEntry } from '../catalogue/schema';

export interface Pause {
  field: string;
  /** The object that has the field. */
  on: Item;
  /** Whether that is another object than the held one, such as its parent. */
  inherited: boolean;
}

/** The pauses that are set. The item's object must be whole. */
export async function pausesOn(evidence: Evidence, item: Item, entry: CatalogueEntry | undefined): Promise<Pause[]> {
  const parents = async (parent: NonNullable<CatalogueEntry['pausedBy'][number]['of']>): Promise<Item[]> => {
    const type = resolveType(await evidence.discovery(), parent.resource);
    if (!type) return [];
    const lookups = objectsNamedIn([parent], item.object).map(({ name, namespace }) =>
      evidence.get(type, type.namespaced ? { name, namespace } : { name }),
    );
    return (await Promise.all(lookups)).flatMap((each) => (each.state === 'found' ? { type, object: each.value } : []));
  };
  const pauses = (entry?.pausedBy ?? []).map(async ({ of, ...test }) =>
    (of ? await parents(of) : [item])
      .filter(({ object }) => meets(object, [test]))
      .map((each) => ({ field: test.field, on: each, inherited: of !== undefined })),
  );
  return (await Promise.all(pauses)).flat();
}

const nameOf = ({ field, on, inherited }: Pause): string =>
  inherited ? `${field} of ${describeRef(refTo(on.type, on.object.metadata))}` : field;

export const describePauses = (pauses: Pause[]): string | false =>
  pauses.length > 0 && `The controller leaves the object alone while ${someOf(pauses.map(nameOf))} is set.`;

/** No command ends the pause, because that lets the deletion go on, and someone may have paused it to prevent that. */
export const pauseSteps = (first: Pause, ...more: Pause[]): NextStep[] => [
  next.reads(
    'Find out why it was paused. This shows who set the pause.',
    kubectl('get', first.on.type, first.on.object.metadata, '-o', 'yaml', '--show-managed-fields'),
  ),
  next.repairs(
    `If the deletion is meant to go on, unset ${[first, ...more].map(nameOf).join(' and ')}. The controller will then finish it.`,
  ),
];

import {
  TEMPORAL_FINALIZER,
  TemporalClusters,
  TemporalNamespaces,
  TemporalSchedules,
  type TemporalResource,
} from '@tenure/events';
import { describeRef, next, refTo } from '@tenure/findings';
import { keyOf, qualifiedPlural } from '@tenure/kube';
import { command, someOf } from '@tenure/text';
import { groupBy } from '../../read/group-by';
import { isOneOf, refOf } from '../../read/item';
import {
  forbidsDeletion,
  mayBeSameData,
  parentOf,
  placeOfNamespace,
  placeOfSchedule,
  type Addresses,
} from '../../temporal/same-data';
import type { NamespaceFacts } from '../facts';
import { allNamespaces } from '../marks';
import type { Risk } from '../types';

/** Temporal objects that other namespaces use, and data that objects in other namespaces stand for too. */
export function temporalBreaks({ temporal, items, namespace }: NamespaceFacts, addresses: Addresses): Risk[] {
  const { name } = namespace.metadata;
  const byKey = new Map(temporal.namespaces.map((each) => [keyOf(each), each]));
  const wantsData = (other: TemporalResource): boolean =>
    !other.deletedAt || forbidsDeletion(other) || temporal.ignoredNamespaces.includes(other.namespace ?? '');
  const links = [
    [TemporalClusters, TemporalNamespaces, temporal.namespaces, placeOfNamespace],
    [
      TemporalNamespaces,
      TemporalSchedules,
      temporal.schedules,
      (each: TemporalResource) => placeOfSchedule(each, byKey.get(keyOf(parentOf(each)))),
    ],
  ] as const;

  return links.flatMap(([parentKind, kind, objects, placeOf]) => {
    const others = objects.filter((each) => each.namespace !== name);
    const byParent = groupBy(others, (each) => [keyOf(parentOf(each))]);
    const used = items.flatMap((item) => {
      const users = isOneOf(item, qualifiedPlural(parentKind)) && byParent.get(keyOf(item.object.metadata));
      if (!users) return [];
      return {
        object: refOf(item),
        message: `Other namespaces use it: ${kind.kind} ${someOf(users.map(keyOf))}. The operator could no longer manage them.`,
        reliers: allNamespaces(users.map((each) => each.namespace)),
        steps: [
          next.reads(
            `Keep namespace ${name} while those objects are needed. Deleting one of them can destroy its data on the Temporal server. List them.`,
            command('kubectl', 'get', qualifiedPlural(kind), '-A'),
          ),
        ],
      };
    });
    const byName = groupBy(others.filter(wantsData), (each) => [each.name]);
    const shared = objects.flatMap((object) => {
      if (object.namespace !== name || !object.finalizers.includes(TEMPORAL_FINALIZER)) return [];
      const twins = (byName.get(object.name) ?? []).filter((each) =>
        mayBeSameData(placeOf(object), placeOf(each), addresses),
      );
      if (twins.length === 0) return [];
      return {
        object: refTo(kind, object),
        message: `This object uses the same Temporal data as ${someOf(twins.map(keyOf))}, which temporal-operator would destroy.`,
        title: `Deleting ${describeRef(refTo(kind, object))} would destroy data that another namespace uses`,
        steps: [
          next.reads(
            `Keep namespace ${name} while that data is needed, or first stop this object from deleting the data. This command shows how.`,
            command('tenure', 'doctor', '-n', name),
          ),
        ],
      };
    });
    return [...used, ...shared];
  });
}

// Why a teardown must not begin.
import { hash } from 'node:crypto';
import { hasIgnoreAnnotation, IGNORE_ANNOTATION, Namespaces } from '@tenure/events';
import { kubectl, next, refTo, type NextStep } from '@tenure/findings';
import { qualifiedPlural } from '@tenure/kube';
import { command, sentences, someOf } from '@tenure/text';
import { groupBy } from '../../read/group-by';
import { describeItem, isOneOf, refOf, type Item } from '../../read/item';
import { KEEP_UNTIL_ANNOTATION, keepingOf } from '../../selection/keep-until';
import type { DeletionConfig } from '../../settings';
import { BLIND_SPOTS } from '../blind-spots';
import type { NamespaceFacts } from '../facts';
import type { Risk, Step } from '../types';
import { reach } from './graph';
import { isVital, type Needs } from './needs';
import type { Relations } from './relations';
import { dangerOfStaying, type Stay } from './staying';
import { isInUse } from './usages';

/** Why a namespace of this name is never torn down, if it is not. */
export function refusalByName(name: string, config: Pick<DeletionConfig, 'namespace'>): string | undefined {
  if (name === 'default' || name.startsWith('kube-')) return 'It belongs to Kubernetes.';
  return name === config.namespace ? 'The "namespace" setting says that it is Tenure\'s own.' : undefined;
}

const itselfOf = ({ namespace }: NamespaceFacts): Item => ({ type: Namespaces, object: namespace });
const lookThen = ({ type, object }: Item, advice: string): NextStep[] => [
  next.reads(`Look at the ${type.kind}.`, kubectl('describe', type, object.metadata)),
  next.repairs(advice),
];

function protectedByChoice(facts: NamespaceFacts, steps: Step[], { bus }: Pick<DeletionConfig, 'bus'>): Risk[] {
  const isTenure = (item: Item): boolean =>
    isOneOf(item, 'deployments.apps', 'statefulsets.apps', 'pods')
      ? item.object.metadata.labels?.['app.kubernetes.io/name'] === 'tenure'
      : isOneOf(item, 'leases.coordination.k8s.io') && item.object.metadata.name === `${bus.prefix}-watcher`;
  const own = facts.items.filter(isTenure);
  const itself = itselfOf(facts);
  const message = `This is Tenure's own namespace: it holds ${someOf(own.map(describeItem), 3)}.`;
  const keeping = keepingOf(itself.object, facts.now);
  const askKeeper = `Wait, or ask whoever set ${KEEP_UNTIL_ANNOTATION} whether it may be removed.`;
  return [
    ...(keeping ? [{ object: refOf(itself), message: keeping.message, steps: lookThen(itself, askKeeper) }] : []),
    ...(own.length > 0 ? [{ object: refOf(itself), message, steps: lookThen(itself, 'Uninstall Tenure first.') }] : []),
    ...[itself, ...steps.map(({ item }) => item)]
      .filter(({ object }) => hasIgnoreAnnotation(object))
      .map((item) => ({
        object: refOf(item),
        message: `It is annotated ${IGNORE_ANNOTATION}, so teardown does not delete it.`,
        steps: lookThen(item, 'Ask whoever set the annotation whether it may be removed.'),
      })),
  ].map((each) => ({ ...each, harmless: true }));
}

/** A Usage whose user goes with the namespace only orders the deletion. Any other is a lock. */
function locks(relations: Relations): Risk[] {
  const usages = groupBy(relations.usages, ({ of }) => [of]);
  return [itselfOf(relations.facts), ...relations.facts.items].filter(isInUse).flatMap((item) => {
    const own = usages.get(item) ?? [];
    const lock = own.find(({ endsHere }) => !endsHere);
    if (own.length > 0 && !lock) return [];
    return {
      object: refOf(item),
      message: `Crossplane refuses its deletion, because ${lock ? describeItem(lock.item) : 'a Usage that was not found in the namespace'} protects it.`,
      steps: [
        next.reads(
          'Find the Usage, and ask its owner whether the Usage may be deleted.',
          command('kubectl', 'get', 'usages', '-A'),
        ),
      ],
    };
  });
}

function cannotGoFirst(relations: Relations, needs: Needs, stays: Map<Item, Stay>): Risk[] {
  return [...stays].flatMap(([item, { why, remedy }]) => {
    const danger = relations.goingFirst.has(item) && dangerOfStaying(item, relations, needs);
    if (!danger) return [];
    const message = `This object cannot be deleted before the namespace, because ${why}. Nor can it be deleted with the namespace, because ${danger}.`;
    return { object: refOf(item), message, steps: lookThen(item, remedy) };
  });
}

/** A deployer that restores what is deleted must go first, and then takes the object and its need at the same time. */
function prunedWithItsNeed(relations: Relations, needs: Needs, steps: Step[]): Risk[] {
  const restoring = new Set(
    relations.facts.deployers.flatMap(({ item, prunes, restores }) => (prunes && restores ? item : [])),
  );
  if (restoring.size === 0) return [];
  return steps.flatMap(({ item }) => {
    const deployers = [...reach(relations.makers(item), relations.makers)].filter((each) => restoring.has(each));
    const conflicts = deployers.flatMap((deployer) =>
      needs
        .of(item)
        .filter(isVital)
        .flatMap((need) => (relations.takers(need.item).has(deployer) ? { deployer, need } : [])),
    );
    return conflicts.slice(0, 1).map(({ deployer, need }) => ({
      object: refOf(item),
      message: `Its clean-up needs ${describeItem(need.item)}. ${describeItem(deployer)} would delete both at the same time, and would make this object again if it were deleted first.`,
      steps: lookThen(deployer, `Turn off self-healing in ${describeItem(deployer)} first.`),
    }));
  });
}

function failingKinds(facts: NamespaceFacts): Risk[] {
  const failing = facts.unlisted
    .filter(({ error }) => error.errorClass === 'Transient')
    .map(({ type }) => qualifiedPlural(type));
  if (failing.length === 0) return [];
  return [
    {
      object: refOf(itselfOf(facts)),
      message: `The API server failed to list its ${someOf(failing)}, so its deletion could hang or leak.`,
      steps: [
        next.reads(
          'See whether the list still fails.',
          command('kubectl', 'get', failing.join(','), '-n', facts.namespace.metadata.name),
        ),
      ],
      harmless: true,
    },
  ];
}

export function refusalsOf(
  relations: Relations,
  needs: Needs,
  stays: Map<Item, Stay>,
  steps: Step[],
  config: Pick<DeletionConfig, 'bus'>,
): Risk[] {
  return [
    ...protectedByChoice(relations.facts, steps, config),
    ...failingKinds(relations.facts),
    ...locks(relations),
    ...cannotGoFirst(relations, needs, stays),
    ...prunedWithItsNeed(relations, needs, steps),
  ];
}

/** The kinds that guard something and may not be listed, with the role that would let the caller see to them. */
function unseenGuards({ unlisted, unseenContinuations, namespace, caller }: NamespaceFacts): Risk[] {
  const { name } = namespace.metadata;
  const inside = unlisted
    .filter(({ guards, error }) => guards && error.errorClass !== 'Transient')
    .map(({ type }) => qualifiedPlural(type));
  const outside = unseenContinuations.map(qualifiedPlural);
  if (inside.length + outside.length === 0) return [];
  const grant = (kinds: string[], verbs: string, binding: string, ...where: string[]): string | false => {
    // The name differs with the kinds, so that a role for other kinds is neither overwritten nor taken for this one.
    const role = `tenure-teardown-${hash('sha256', kinds.toSorted().join()).slice(0, 8)}`;
    const create = command(
      'kubectl',
      'create',
      'clusterrole',
      role,
      `--verb=${verbs}`,
      `--resource=${kinds.join(',')}`,
    );
    const bind = command(
      'kubectl',
      'create',
      binding,
      role,
      ...where,
      `--clusterrole=${role}`,
      `--user=${caller?.user ?? 'USER'}`,
    );
    return kinds.length > 0 && `${create}; ${bind}`;
  };
  const commands = [
    grant(inside, 'get,list,delete', 'rolebinding', '-n', name),
    grant(outside, 'list', 'clusterrolebinding'),
  ];
  return [
    {
      object: refTo(Namespaces, { name }),
      harmless: true,
      message: sentences(
        inside.length > 0 &&
          `You may not list the namespace's ${someOf(inside, Infinity)}. Objects of those kinds guard data or something outside the cluster, which could be left behind.`,
        outside.length > 0 &&
          `You may not list ${someOf(outside, Infinity)}. Part of the clean-up happens in those objects, so Tenure cannot see when it ends.`,
      ),
      title: `You may not list every kind that can leak when namespace ${name} is deleted`,
      steps: [next.repairs('A cluster administrator can grant those rights.', commands.filter(Boolean).join('; '))],
    },
  ];
}

/** A GitOps tool that cannot be read may make an object again, which then could not be left to the namespace's deletion. */
function unseenMakers(relations: Relations, needs: Needs): Risk[] {
  if (!relations.facts.blindSpots.includes(BLIND_SPOTS.makers)) return [];
  return [...relations.goingFirst].flatMap((item) => {
    const family = [item, ...relations.ancestors(item)];
    const keeper = family.flatMap((each) => relations.unreadKeeperOf(each) ?? [])[0];
    if (!keeper || !dangerOfStaying(item, relations, needs)) return [];
    return {
      object: refOf(item),
      harmless: true,
      message: `${keeper} manages this object, and may create it again after its data is deleted. You lack the rights to check that.`,
      steps: lookThen(item, `Remove it from ${keeper} first.`),
    };
  });
}

/** What the caller's rights hide, and could make the teardown leak or stop halfway. */
export const unverifiedOf = (relations: Relations, needs: Needs): Risk[] => [
  ...unseenGuards(relations.facts),
  ...unseenMakers(relations, needs),
];

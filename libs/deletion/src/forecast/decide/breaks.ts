// What a namespace's deletion would break or delete for others.
import { ClusterSecrets, Namespaces } from '@tenure/events';
import { describeRef, homeOf, kubectl, next, refTo, type ObjectRef } from '@tenure/findings';
import { groupOf, keyOf } from '@tenure/kube';
import { command, sentences, someOf } from '@tenure/text';
import { willBePruned } from '../../argocd/pruning';
import { ownerWarning, removal } from '../../argocd/remedies';
import { removeOwners } from '../../causes/removals';
import { waysOut } from '../../causes/ways-out';
import { describeItem, isOneOf, refOf } from '../../read/item';
import type { Deployer, NamespaceFacts } from '../facts';
import { allNamespaces, isContainer } from '../marks';
import type { ForecastOptions, Risk } from '../types';
import { referrerRisk } from './consequences';
import { storageBreaks } from './storage';
import { temporalBreaks } from './temporal';

/** What it deployed outside the namespaces that are `settled`, if that is known. */
const reachOf = ({ deployed, otherCluster }: Deployer, settled: string[]): ObjectRef[] | undefined =>
  otherCluster ? deployed : deployed?.filter((each) => !settled.includes(homeOf(each) ?? ''));

function describeReach(
  outside: ObjectRef[] | undefined,
  otherCluster: boolean,
  isCatalogued: boolean,
): string | undefined {
  if (!outside)
    return 'Deleting this object also deletes what it deployed. The list of those objects could not be read, so some may be outside the namespace.';
  if (outside.length === 0) return undefined;
  const worstFirst = outside.toSorted((a, b) => Number(b.kind === 'Namespace') - Number(a.kind === 'Namespace'));
  const where = otherCluster ? 'in another cluster, or through another login' : 'outside the namespace';
  const whole = worstFirst[0]?.kind === 'Namespace' && 'Deleting a Namespace deletes everything in it.';
  return sentences(
    `Deleting it ${isCatalogued ? 'also deletes' : 'may also delete'} what it deployed ${where}: ${someOf(worstFirst.map(describeRef))}.`,
    whole,
  );
}

function deployerBreaks({ deployers, holds, namespace }: NamespaceFacts, gone: string[]): Risk[] {
  const holdOn = new Map(holds.filter(({ entry }) => entry?.deploys).map((hold) => [hold.item, hold]));
  return deployers.flatMap((deployer) => {
    const { item, prunes, restores, otherCluster } = deployer;
    const outside = reachOf(deployer, [namespace.metadata.name, ...gone]);
    const hold = holdOn.get(item);
    const message = prunes && describeReach(outside, otherCluster, hold !== undefined);
    if (!message) return [];
    const risk = {
      object: refOf(item),
      message,
      title: `Deleting ${describeItem(item)} may delete objects outside its namespace`,
      // A deployer that restores would undo the teardown of a namespace that went before it.
      reliers: outside && !otherCluster && !restores ? allNamespaces(outside.map(homeOf)) : undefined,
      takesAlong: otherCluster ? [] : outside?.flatMap(({ kind, name }) => (kind === Namespaces.kind ? name : [])),
    };
    const look = next.reads('See what it deployed.', kubectl('describe', item.type, item.object.metadata));
    if (!hold?.entry)
      return { ...risk, steps: [look, next.reads("Check in its operator's manual what else a deletion removes.")] };
    const keeping = { ...hold.entry, waysOut: hold.entry.waysOut.filter(({ outcome }) => outcome === 'keeps') };
    const ways = waysOut({ item, whole: item.object, entry: keeping, controller: hold.controller, paused: false });
    const byHand = next.leaves(
      `To keep those objects, remove finalizer ${hold.finalizer} from ${describeItem(item)} before you delete it.`,
    );
    return { ...risk, steps: [look, ...(ways.length > 0 ? ways : [byHand])] };
  });
}

/** Deleting a Namespace or a CRD takes along objects that may be anyone's. */
function ownedBreaks({ owned, namespace }: NamespaceFacts): Risk[] {
  return owned
    .filter(({ item }) => isContainer(item))
    .map(({ item }) => ({
      object: refOf(item),
      message: `Namespace ${namespace.metadata.name} owns this object, so the garbage collector would delete it too, with every object ${isOneOf(item, Namespaces.plural) ? 'in it' : 'of its kind'}.`,
      reliers: isOneOf(item, Namespaces.plural) ? [item.object.metadata.name] : undefined,
      takesAlong: isOneOf(item, Namespaces.plural) ? [item.object.metadata.name] : [],
      steps: [
        next.repairs('To keep this object, remove its ownerReference.', removeOwners(item)),
        next.destroys('If it should be deleted too, delete it first.'),
      ],
    }));
}

function operatorBreaks({ operators, namespace }: NamespaceFacts): Risk[] {
  return operators.map(({ workload, user, homes }) => ({
    object: workload,
    reliers: allNamespaces(homes),
    message: `This workload is the controller, or a part of the controller, of objects in other namespaces, such as ${describeRef(user)}.`,
    steps: [
      next.reads(
        `Keep namespace ${namespace.metadata.name} while that operator is needed. See the objects of that kind.`,
        command(
          'kubectl',
          'get',
          [user.kind.toLowerCase(), groupOf(user.apiVersion ?? '')].filter(Boolean).join('.'),
          '-A',
        ),
      ),
    ],
  }));
}

/** A list that stops Argo CD is a break. One that will be pruned, or that Argo CD can do without, is only a caution. */
export function argoRisks(
  { argoLists, namespace }: NamespaceFacts,
  going: string[],
): { breaks: Risk[]; cautions: Risk[] } {
  const { name } = namespace.metadata;
  const judged = argoLists.map(({ secret, impact }) => {
    const pruned = willBePruned(secret, ...going);
    const risk: Risk = {
      object: refTo(ClusterSecrets, secret),
      title: `Argo CD's Secret ${keyOf(secret)} lists namespace ${name}`,
      harmless: pruned || impact.severity === 'info',
      message: sentences(
        `Argo CD's list includes namespace ${name}, which would no longer exist.`,
        impact.consequence,
        pruned ? 'Tenure, in enforce mode, then prunes the list.' : 'Nothing will take the name out of the list.',
        ownerWarning(secret)?.text,
      ),
      steps: removal(secret, [name], `Keep namespace ${name}.`),
    };
    return { risk, stops: !pruned && (impact.severity === undefined || impact.unknown.length > 0) };
  });
  return {
    breaks: judged.filter(({ stops }) => stops).map(({ risk }) => risk),
    cautions: judged.filter(({ stops }) => !stops).map(({ risk }) => risk),
  };
}

export function breaksOf(facts: NamespaceFacts, { going, gone = [], addresses }: ForecastOptions): Risk[] {
  const { name } = facts.namespace.metadata;
  return [
    ...deployerBreaks(facts, gone),
    ...ownedBreaks(facts),
    ...facts.referrers.flatMap(({ referrer, object }) => (referrer.served ? referrerRisk(referrer, object, name) : [])),
    ...operatorBreaks(facts),
    ...storageBreaks(facts),
    ...temporalBreaks(facts, addresses),
    ...argoRisks(facts, going).breaks,
  ];
}

import type { V1Namespace, V1Pod } from '@kubernetes/client-node';
import { indexOn } from '@tenure/bus';
import type { Context } from '@tenure/controller';
import { known } from '@tenure/errors';
import { Namespaces, type Namespace } from '@tenure/events';
import type { Unchecked } from '@tenure/findings';
import {
  claimsOf,
  keyOf,
  qualifiedPlural,
  type KubeObject,
  type ObjectId,
  type Raw,
  type Resource,
} from '@tenure/kube';
import { someOf } from '@tenure/text';
import type { Evidence } from './evidence';
import { gapsIn, listEveryKind, mayList, type EveryKind } from './every-kind';
import { finderBy, groupBy } from './group-by';
import { isPod, type Item } from './item';

export type RawNamespace = Raw<V1Namespace>;

/** What namespaces hold, as far as that could be read. */
export interface Contents extends Pick<EveryKind, 'kinds' | 'read' | 'failures'> {
  byNamespace: Map<string, Item[]>;
  unchecked: Unchecked[];
}

const byPhase = indexOn(Namespaces, ({ deletedAt }) => [deletedAt && 'Terminating']);

export const terminating = (cache: Pick<Context, 'find'>): Namespace[] => cache.find(byPhase, 'Terminating');

export const terminatingMs = ({ deletedAt }: Namespace, now: number): number =>
  deletedAt === undefined ? -Infinity : Math.max(0, now - Date.parse(deletedAt));

/** A Pod's spec can hold credentials, so only where it runs and what it mounts is kept. */
function placed(raw: KubeObject): Item['object'] {
  const pod = raw as Raw<V1Pod>;
  return { metadata: raw.metadata, placement: { node: pod.spec?.nodeName, claims: claimsOf(pod) } };
}

const inNamespace = finderBy<KubeObject>(({ metadata }) => [metadata.namespace ?? '']);
const withKey = finderBy<KubeObject>(({ metadata }) => [keyOf(metadata)]);

/** A shared list that has the objects of one namespace, and perhaps those of the others. */
async function listAround(
  evidence: Evidence,
  type: Resource,
  within: string | undefined,
): Promise<KubeObject[] | undefined> {
  if (!mayList(evidence, type)) return undefined;
  const namespace = type.namespaced ? evidence.scopeOf(within) : undefined;
  const listed = await evidence.tryList(type, {
    namespace,
    ...(isPod(type) ? { keep: placed } : { metadataOnly: true }),
  });
  return 'objects' in listed ? listed.objects : undefined;
}

/** The objects of one kind, in one namespace or in all. Returns nothing if they could not be listed. */
export async function itemsOf(
  evidence: Evidence,
  type: Resource,
  within: string | undefined,
): Promise<Item[] | undefined> {
  const all = await listAround(evidence, type, within);
  const own = all && type.namespaced && within !== undefined ? inNamespace(all, within) : all;
  return own?.map((object) => ({ type, object }));
}

/** No item if the object is certainly not there, and `undefined` if that is not known. */
export async function itemNamed(
  evidence: Evidence,
  type: Resource | undefined,
  id: ObjectId,
): Promise<Item[] | undefined> {
  if (!type || (type.namespaced && id.namespace === undefined)) return undefined;
  const all = await listAround(evidence, type, id.namespace);
  return all && withKey(all, type.namespaced ? keyOf(id) : id.name).map((object) => ({ type, object }));
}

/** The Pods that protect a claim. Only one that was scheduled does. */
export const usersOf = ({ object: { metadata } }: Item, items: Item[]): Item[] =>
  items.filter(({ object: { placement } }) => placement?.node && placement.claims.includes(metadata.name));

/** A service stores this with every stuck namespace, so it sums up the forbidden kinds in one entry. */
function gapsInBrief(all: EveryKind, namespace: string | undefined): Unchecked[] {
  const isRefused = ({ error }: EveryKind['failures'][number]): boolean => error.reason === 'Forbidden';
  const refused = all.failures.filter(isRefused).map(({ type }) => qualifiedPlural(type));
  const also = refused.length > 0 ? `, and lacks the right to list ${someOf(refused.sort(), 5)}` : '';
  return [
    {
      what: 'some of what remains in stuck namespaces',
      why: `the service lists no secrets${also}; tenure explain looks with your own rights`,
    },
    ...gapsIn({ ...all, failures: all.failures.filter((each) => !isRefused(each)) }, namespace),
  ];
}

async function listContents(evidence: Evidence, namespace: string | undefined, wholePods: boolean): Promise<Contents> {
  const all = await listEveryKind(
    evidence,
    ({ namespaced }) => namespaced,
    (type) =>
      evidence.tryList(type, { namespace, ...(wholePods && isPod(type) ? { keep: placed } : { metadataOnly: true }) }),
  );
  const { kinds, read, failures } = all;
  return {
    ...{ kinds, read, failures },
    byNamespace: groupBy(all.items, ({ object }) => [object.metadata.namespace ?? '']),
    unchecked: (evidence.context.policy.readsSensitive ? gapsIn : gapsInBrief)(all, namespace),
  };
}

/** Up to this many stuck namespaces, listing inside each costs less than listing the whole cluster. */
const FEW = 3;

const overdue = (context: Context, stuckAfter: number): Namespace[] =>
  terminating(context).filter((each) => context.focus.explaining ?? terminatingMs(each, context.now()) >= stuckAfter);

/** Whether the namespaces that are stuck now are read one by one, rather than by lists that they share. */
const readsOneByOne = (context: Context, stuckAfter: number): boolean =>
  !context.policy.looksOnce && overdue(context, stuckAfter).length <= FEW;

/** Conditions are not in the cache: they change during every deletion, and only a stuck one needs them. */
export async function wholeNamespace(
  evidence: Evidence,
  stuckAfter: number,
  name: string,
): Promise<RawNamespace | undefined> {
  if (!readsOneByOne(evidence.context, stuckAfter) && !evidence.context.gap(Namespaces)) {
    const listed = await evidence.tryList(Namespaces, { fieldSelector: 'status.phase=Terminating' });
    if ('objects' in listed) return withKey(listed.objects, name)[0];
  }
  return known(await evidence.get<RawNamespace>(Namespaces, { name }));
}

/** A command lists each kind once, in the namespace that it was asked about or else everywhere, for all of its rules. */
export async function contentsOf(evidence: Evidence, stuckAfter: number, name?: string): Promise<Contents> {
  const { context, maxAgeMs } = evidence;
  const namespace = readsOneByOne(context, stuckAfter) ? name : context.focus.namespace;
  const contents = await context.lists.once(`contents ${namespace ?? ''}`, maxAgeMs, () =>
    listContents(evidence, namespace, namespace !== undefined || overdue(context, stuckAfter).length > 0),
  );
  evidence.unchecked.push(...contents.unchecked);
  return contents;
}

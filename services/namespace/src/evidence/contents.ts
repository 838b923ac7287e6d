import type { V1Namespace, V1Pod } from '@kubernetes/client-node';
import { indexOn } from '@tenure/bus';
import { unlisted, type Context } from '@tenure/controller';
import { known, type TenureError } from '@tenure/errors';
import { Namespaces, type Namespace } from '@tenure/events';
import type { Unchecked } from '@tenure/findings';
import {
  claimsOf,
  preferredResources,
  qualifiedPlural,
  type Discovery,
  type KubeObject,
  type Raw,
  type Resource,
  type Served,
} from '@tenure/kube';
import { someOf } from '@tenure/text';
import type { Evidence, LiveEvidence } from './evidence';

export type RawNamespace = Raw<V1Namespace>;

export interface Item {
  type: Resource;
  /** The object's metadata, without annotations. A Pod that was listed whole also has `placement`. */
  object: KubeObject & { placement?: { node: string | undefined; claims: string[] } };
}

/** What namespaces hold, as far as that could be read. */
export interface Contents {
  byNamespace: Map<string, Item[]>;
  kinds: Served[];
  /** The qualified plurals of the kinds that were listed. */
  read: Set<string>;
  failures: { type: Resource; error: TenureError }[];
  unchecked: Unchecked[];
}

const byPhase = indexOn(Namespaces, ({ deletedAt }) => [deletedAt && 'Terminating']);

export const terminating = (cache: Pick<Context, 'find'>): Namespace[] => cache.find(byPhase, 'Terminating');

export const terminatingMs = ({ deletedAt }: Namespace, now: number): number =>
  deletedAt === undefined ? -Infinity : Math.max(0, now - Date.parse(deletedAt));

export const isPod = (type: Resource): boolean => qualifiedPlural(type) === 'pods';

/** A Pod's spec can hold credentials, so only where it runs and what it mounts is kept. */
function placed(raw: KubeObject): Item['object'] {
  const pod = raw as Raw<V1Pod>;
  return { metadata: raw.metadata, placement: { node: pod.spec?.nodeName, claims: claimsOf(pod) } };
}

/** Events are left out: they are many, and expire by themselves. */
export const isDeletable = ({ verbs, plural, kind }: Served): boolean =>
  verbs.includes('list') && verbs.includes('delete') && !(plural === 'events' && kind === 'Event');

/** The kinds that the namespace controller deletes. */
const isContent = (type: Served): boolean => type.namespaced && isDeletable(type);

/** The objects of one kind, in one namespace or in all. Returns nothing if they could not be listed. */
export async function itemsOf(
  evidence: LiveEvidence,
  type: Resource,
  within: string | undefined,
): Promise<Item[] | undefined> {
  if (!evidence.context.survey && qualifiedPlural(type) === 'secrets') return undefined;
  const namespace = type.namespaced ? evidence.scopeOf(within) : undefined;
  const listed = await evidence.tryList(type, {
    namespace,
    ...(isPod(type) ? { keep: placed } : { metadataOnly: true }),
  });
  if ('error' in listed) return undefined;
  const isWithin = ({ metadata }: KubeObject): boolean =>
    !type.namespaced || (within ?? metadata.namespace) === metadata.namespace;
  return listed.objects.filter(isWithin).map((object) => ({ type, object }));
}

/** The Pods that protect a claim. Only one that was scheduled does. */
export const usersOf = ({ object: { metadata } }: Item, items: Item[]): Item[] =>
  items.filter(({ object: { placement } }) => placement?.node && placement.claims.includes(metadata.name));

/**
 * What could not be listed. A command reports each kind. A service stores this with every stuck namespace, so it sums
 * up the forbidden kinds in one entry.
 */
function gaps({ failures }: Contents, namespace: string | undefined, inCommand: boolean): Unchecked[] {
  if (inCommand) return failures.map(({ type, error }) => unlisted(type, namespace, error));
  const refused = failures.filter(({ error }) => error.reason === 'Forbidden').map(({ type }) => qualifiedPlural(type));
  const also = refused.length > 0 ? `, and lacks the right to list ${someOf(refused.sort(), 5)}` : '';
  return [
    {
      what: 'some of what remains in stuck namespaces',
      why: `the service lists no secrets${also}; tenure explain looks with your own rights`,
    },
    ...failures.flatMap(({ type, error }) => (error.reason === 'Forbidden' ? [] : unlisted(type, namespace, error))),
  ];
}

export const undiscovered = ({ unavailable }: Discovery): Unchecked[] =>
  unavailable.map((apiVersion) => ({ what: `every kind in ${apiVersion}`, why: 'its APIService does not answer' }));

async function listContents(evidence: Evidence, namespace: string | undefined, wholePods: boolean): Promise<Contents> {
  const { survey } = evidence.context;
  const discovery = await evidence.discovery();
  const kinds = preferredResources(discovery).filter(isContent);
  const contents: Contents = { byNamespace: new Map(), kinds, read: new Set(), failures: [], unchecked: [] };
  const answers = await Promise.all(
    kinds
      .filter((type) => survey ?? qualifiedPlural(type) !== 'secrets')
      .map(async (type) => {
        const shape = wholePods && isPod(type) ? { keep: placed } : { metadataOnly: true };
        return { type, listed: await evidence.tryList(type, { namespace, ...shape }) };
      }),
  );
  for (const { type, listed } of answers) {
    if ('error' in listed) {
      // A kind that was uninstalled since discovery holds nothing.
      if (listed.error.reason !== 'KindMissing') contents.failures.push({ type, error: listed.error });
      continue;
    }
    contents.read.add(qualifiedPlural(type));
    for (const object of listed.objects) {
      const home = object.metadata.namespace ?? '';
      if (!contents.byNamespace.has(home)) contents.byNamespace.set(home, []);
      contents.byNamespace.get(home)?.push({ type, object });
    }
  }
  contents.unchecked = [...gaps(contents, namespace, survey !== undefined), ...undiscovered(discovery)];
  return contents;
}

/** Up to this many stuck namespaces, listing inside each costs less than listing the whole cluster. */
const FEW = 3;

const overdue = (context: Context, stuckAfter: number): Namespace[] =>
  terminating(context).filter((each) => context.survey?.explaining ?? terminatingMs(each, context.now()) >= stuckAfter);

/** Whether the namespaces that are stuck now are read one by one, rather than by lists that they share. */
const readsOneByOne = (context: Context, stuckAfter: number): boolean =>
  !context.survey && overdue(context, stuckAfter).length <= FEW;

/** Conditions are not in the cache: they change during every deletion, and only a stuck one needs them. */
export async function wholeNamespace(
  evidence: Evidence,
  stuckAfter: number,
  name: string,
): Promise<RawNamespace | undefined> {
  if (!readsOneByOne(evidence.context, stuckAfter) && !evidence.context.gap(Namespaces)) {
    const listed = await evidence.tryList(Namespaces, { fieldSelector: 'status.phase=Terminating' });
    if ('objects' in listed) return listed.objects.find(({ metadata }) => metadata.name === name);
  }
  return known(await evidence.get<RawNamespace>(Namespaces, { name }));
}

/** A command lists each kind once, in the namespace that it was asked about or else everywhere, for all of its rules. */
export async function contentsOf(evidence: Evidence, stuckAfter: number, name?: string): Promise<Contents> {
  const { context, maxAgeMs } = evidence;
  const namespace = readsOneByOne(context, stuckAfter) ? name : context.survey?.namespace;
  const contents = await context.lists.once(`contents ${namespace ?? ''}`, maxAgeMs, () =>
    listContents(evidence, namespace, namespace !== undefined || overdue(context, stuckAfter).length > 0),
  );
  evidence.unchecked.push(...contents.unchecked);
  return contents;
}

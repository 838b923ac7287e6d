import { Cache } from '@tenure/bus';
import { classify, lookUp, type TenureError } from '@tenure/errors';
import { eventFor, isOfKind, Namespaces, type Kind, type Scope } from '@tenure/events';
import type { Unchecked } from '@tenure/findings';
import { qualifiedPlural, type Discovery, type KubeObject, type KubeReader, type Resource } from '@tenure/kube';
import { filledBy, type WatchedKind } from '@tenure/manifest';
import { withoutAnnotations, type SharedLists } from '../shared-lists';

const REFUSED = 'forbidden: it needs the right to list';

/** Whether `unlisted` made this entry for a missing right. */
export const isRefusedList = ({ why }: Unchecked): boolean => why.startsWith(REFUSED);

/** The same words wherever a list fails, so that a kind which several rules read is reported once. */
export function unlisted(target: Resource, namespace: string | undefined, error: TenureError): Unchecked {
  const plural = qualifiedPlural(target);
  const where = namespace === undefined ? 'across the cluster' : `in namespace ${namespace}`;
  return {
    what: namespace === undefined ? plural : `${plural} in ${namespace}`,
    why: error.reason === 'Forbidden' ? `${REFUSED} ${plural} ${where}` : error.message,
  };
}

interface Parts {
  api: KubeReader;
  lists: SharedLists;
  discovery: Discovery;
  /** Read by name if namespaces cannot be listed, as its own users may. */
  namespace: string | undefined;
}

/** A cache that is filled by one list of each kind, in place of the watcher and the bus. */
export class Listing {
  readonly cache: Cache;
  readonly unchecked: Unchecked[] = [];
  private readonly loading = new Map<Kind, Promise<TenureError | undefined>>();

  constructor(
    private readonly plan: WatchedKind[],
    private readonly parts: Parts,
  ) {
    this.cache = new Cache(plan.map(({ kind }) => kind));
  }

  async fill(): Promise<void> {
    await Promise.all(this.plan.map(({ kind }) => this.load(kind)));
  }

  /** Lists a kind, once. Resolves to the error if that failed. */
  load(wanted: Kind): Promise<TenureError | undefined> {
    const kind = wanted.subset?.of ?? wanted;
    const watched = this.plan.find((each) => each.kind === kind);
    if (!watched) throw new TypeError(`no service's manifest lists ${qualifiedPlural(kind)}`);
    const loading = this.loading.get(kind) ?? this.fillKind(watched);
    this.loading.set(kind, loading);
    return loading;
  }

  private async fillKind({ kind, namespaces, optional }: WatchedKind): Promise<TenureError | undefined> {
    let failure: TenureError | undefined;
    const scopeOf = async (namespace: string | undefined): Promise<Scope> => {
      if (kind.derived || !this.mayBeServed(kind)) return { namespace, state: 'absent' };
      if (optional && namespace !== undefined) {
        await this.load(Namespaces);
        if (this.cache.get(Namespaces, { name: namespace }).state === 'absent') return { namespace, state: 'absent' };
      }
      try {
        await this.list(kind, namespace);
        return { namespace, state: 'synced' };
      } catch (error) {
        failure = classify(error);
        const entry = unlisted(kind, namespace, failure);
        this.unchecked.push(entry);
        return { namespace, state: 'unavailable', why: entry.why };
      }
    };
    const scopes = await Promise.all(namespaces.map(scopeOf));
    for (const each of filledBy(kind, this.plan)) this.cache.apply({ type: 'coverage', kind: each, scopes });
    if (kind === Namespaces && failure) await this.readOwnNamespace();
    return failure;
  }

  private async readOwnNamespace(): Promise<void> {
    const { api, namespace: name } = this.parts;
    const live = name === undefined ? undefined : await lookUp(api.get(Namespaces, { name }));
    if (live?.state === 'found') this.cache.apply(eventFor(Namespaces, live.value));
  }

  /** A list could not tell: RBAC refuses it before the kind is looked up. */
  private mayBeServed({ custom, apiVersion, plural }: Kind): boolean {
    const { resources, unavailable } = this.parts.discovery;
    if (!custom || unavailable.includes(apiVersion)) return true;
    return resources.some((each) => each.apiVersion === apiVersion && each.plural === plural);
  }

  private async list(kind: Kind, namespace: string | undefined): Promise<void> {
    const { api, lists } = this.parts;
    const { labelSelector, fieldSelector, pageSize } = kind;
    const lent = namespace === undefined && !labelSelector && !fieldSelector;
    const kept: KubeObject[] = [];
    const filled = filledBy(kind, this.plan);
    for await (const { items } of api.pages(kind, { namespace, labelSelector, fieldSelector, pageSize })) {
      for (const raw of items) {
        for (const each of filled) if (isOfKind(each, raw)) this.cache.apply(eventFor(each, raw));
        if (lent) kept.push(withoutAnnotations(kind === Namespaces ? raw : { metadata: raw.metadata }));
      }
    }
    if (lent) lists.offer(kind, kept);
  }
}

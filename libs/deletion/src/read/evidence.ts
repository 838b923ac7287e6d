import { unlisted, type Context, type SharedListOptions } from '@tenure/controller';
import { classify, lookUp, TenureError, type Lookup } from '@tenure/errors';
import type { Unchecked } from '@tenure/findings';
import {
  discover,
  type Discovery,
  groupOf,
  keyOf,
  NOWHERE,
  permits,
  qualifiedPlural,
  type KubeObject,
  type ListOptions,
  type ObjectId,
  type Resource,
} from '@tenure/kube';

const RIGHTS_MS = 60_000;

export type Listed<T = KubeObject> = { objects: T[] } | { error: TenureError };

/**
 * Makes the live reads for one verdict. Reconciles of other objects share them. A failed read is added to `unchecked`,
 * and never thrown.
 */
export class Evidence {
  readonly unchecked: Unchecked[] = [];

  constructor(
    readonly context: Context,
    readonly maxAgeMs = 0,
  ) {}

  discovery(): Promise<Discovery> {
    const { api, lists } = this.context;
    return lists.once('discovery', this.maxAgeMs, () => discover(api));
  }

  /** Where to list, to find what is in `namespace`. A command about the whole cluster lists each kind only once. */
  scopeOf(namespace: string | undefined): string | undefined {
    return this.context.policy.listsClusterWide ? undefined : namespace;
  }

  /** Bounds a command's work on a large cluster. It is true for the first `most` keys that are given for a purpose. */
  async isAmongFirst(most: number, purpose: string, key: string): Promise<boolean> {
    const keys = await this.context.lists.once(`first ${purpose}`, this.maxAgeMs, () =>
      Promise.resolve(new Set<string>()),
    );
    return keys.has(key) || (keys.size < most && !!keys.add(key));
  }

  async get<T = KubeObject>(target: Resource, id: ObjectId): Promise<Lookup<T>> {
    const { api, lists } = this.context;
    const what = `${qualifiedPlural(target)}/${keyOf(id)}`;
    const read = async (): Promise<T> => {
      await this.require('get', target, id.namespace);
      return api.get<T>(target, id);
    };
    const lookup = await lookUp(lists.once(`get ${what}`, this.maxAgeMs, read));
    if (lookup.state === 'unknown') this.unchecked.push({ what, why: lookup.error.message });
    return lookup;
  }

  /** Returns nothing if the list failed. */
  async list(target: Resource, options: Omit<SharedListOptions, 'maxAgeMs'>): Promise<KubeObject[] | undefined> {
    const listed = await this.tryList(target, options);
    if ('objects' in listed) return listed.objects;
    this.unchecked.push(unlisted(target, options.namespace, listed.error));
    return undefined;
  }

  /** Like `list`, but returns a failure and does not add it to `unchecked`. */
  async tryList(target: Resource, options: Omit<SharedListOptions, 'maxAgeMs'>): Promise<Listed> {
    try {
      await this.require('list', target, options.namespace);
      return { objects: await this.context.lists.list(target, { ...options, maxAgeMs: this.maxAgeMs }) };
    } catch (error) {
      return { error: classify(error) };
    }
  }

  /**
   * Like `tryList`, but `pick` sees each object whole, and only what it returns is kept. Calls with the same `purpose`
   * and options share an answer.
   */
  async collect<T>(
    purpose: string,
    target: Resource,
    options: ListOptions,
    pick: (object: KubeObject) => T[],
  ): Promise<Listed<T>> {
    const read = async (): Promise<T[]> => {
      await this.require('list', target, options.namespace);
      const pages: T[][] = [];
      for await (const { items } of this.pages(target, options)) pages.push(items.flatMap(pick));
      return pages.flat();
    };
    const key = `${purpose} ${qualifiedPlural(target)} ${JSON.stringify(options)}`;
    return this.context.lists.once(key, this.maxAgeMs, read).then(
      (objects) => ({ objects }),
      (error: unknown) => ({ error: classify(error) }),
    );
  }

  /** Where `collect` gets its objects. */
  protected pages(target: Resource, options: ListOptions): AsyncIterable<{ items: KubeObject[] }> {
    return this.context.api.pages(target, options);
  }

  /**
   * The rights for these reads are optional. A service reviews them first, so that it does not fill the audit log with
   * 403s.
   */
  private async require(verb: string, target: Resource, namespace: string | undefined): Promise<void> {
    const { api, lists, policy } = this.context;
    if (!policy.reviewsRights) return;
    let incomplete = false;
    for (const scope of new Set([NOWHERE, namespace ?? NOWHERE])) {
      const review = await lists.once(`rights ${scope}`, RIGHTS_MS, () => api.rulesReview(scope));
      if (permits(review, verb, target)) return;
      incomplete ||= review.incomplete;
    }
    // A webhook authorizer cannot list what it grants, but it answers a question about one right.
    const right = { verb, group: groupOf(target.apiVersion), resource: target.plural, namespace };
    const ask = () => lists.once(`right ${JSON.stringify(right)}`, RIGHTS_MS, () => api.accessReview(right));
    if (incomplete && (await ask()).allowed) return;
    throw new TenureError('Denied', 'Forbidden', `forbidden: it needs the right to ${verb} ${qualifiedPlural(target)}`);
  }
}

import { classifyKubernetes, TenureError } from '@tenure/errors';
import { PODS } from './pods';
import { FIELD_MANAGER, parse, Requester } from './requester';
import { keyOf, pathOf, qualifiedPlural, type KubeObject, type ObjectId, type Resource } from './resources';
import { readAtMost, type Call } from './transport';
import { splitLines } from './watch-lines';

const PAGE_SIZE = 500;
/** A limit on the size of one page. The API server limits only the number of objects, and those can be large. */
export const PAGE_BYTES = 4 * 1024 * 1024;
export interface CallOptions {
  signal?: AbortSignal | undefined;
  timeoutMs?: number;
}

export interface GetOptions extends CallOptions {
  metadataOnly?: boolean | undefined;
}

export interface ListOptions extends GetOptions {
  namespace?: string | undefined;
  labelSelector?: string | undefined;
  fieldSelector?: string | undefined;
  pageSize?: number | undefined;
  /** Lists the objects as they were at exactly this resourceVersion. Once etcd has dropped that, the list is `Expired`. */
  atVersion?: string | undefined;
}

export interface WriteOptions extends CallOptions {
  subresource?: 'status' | undefined;
  dryRun?: boolean | undefined;
  fieldManager?: string;
  /** When the reads behind this write began, by `performance.now()`. See `assertFresh`. */
  decidedAt?: number | undefined;
}

export interface LogOptions extends CallOptions {
  container: string;
  /** The container's run before its last restart. */
  previous?: boolean | undefined;
  tailLines: number;
  limitBytes: number;
}

export interface Page<T> {
  items: T[];
  metadata: { resourceVersion: string; continue?: string };
}

export interface WatchEvent {
  type: 'ADDED' | 'MODIFIED' | 'DELETED' | 'BOOKMARK';
  object: KubeObject;
}

export interface JsonPatchOperation {
  op: 'add' | 'remove' | 'replace' | 'test';
  path: string;
  value?: unknown;
}

const metadataAs = (kind: string): string => `application/json;as=${kind};g=meta.k8s.io;v=v1,application/json`;

/** The verbs of the Kubernetes API, on objects as plain JSON. */
export class KubeClient extends Requester {
  get<T = KubeObject>(resource: Resource, id: ObjectId, { metadataOnly, ...options }: GetOptions = {}): Promise<T> {
    const accept = metadataOnly ? metadataAs('PartialObjectMetadata') : undefined;
    return this.act('get', 'GET', resource, id, { ...options, accept });
  }

  /**
   * A consistent list, a page at a time. It throws unless every page arrived. A page of more than `PAGE_BYTES` is broken
   * off and asked for again with fewer objects, so that memory does not depend on what the objects hold.
   */
  async *pages<T = KubeObject>(resource: Resource, options: ListOptions = {}): AsyncGenerator<Page<T>> {
    const { pageSize = PAGE_SIZE } = options;
    let limit = pageSize;
    let next: string | undefined;
    for (;;) {
      const answer = await this.page<T>(resource, options, limit, next);
      if (!answer) {
        limit = Math.ceil(limit / 8);
        continue;
      }
      const { page, bytes } = answer;
      next = page.metadata.continue;
      // The next page aims at half of what is allowed, so that objects which are a little larger still fit.
      limit = Math.min(pageSize, Math.ceil(limit * Math.min(2, PAGE_BYTES / 2 / bytes)));
      yield page;
      if (!next) return;
    }
  }

  async list<T = KubeObject>(resource: Resource, options: ListOptions = {}): Promise<T[]> {
    const items: T[][] = [];
    for await (const page of this.pages<T>(resource, options)) items.push(page.items);
    return items.flat();
  }

  /** The end of a container's log. Each line begins with the time at which the container runtime received it. */
  log(pod: ObjectId, { signal, timeoutMs, ...query }: LogOptions): Promise<string> {
    const call: Call = {
      ...describe('read the log of', PODS, pod),
      ...{ method: 'GET', path: pathOf(PODS, pod, 'log'), query: { ...query, timestamps: true }, signal, timeoutMs },
    };
    return this.fetch('get', call, 'get Pod log', async (body) => {
      // The API allows a kubelet to send slightly more than the limit.
      const log = await readAtMost(body, 2 * query.limitBytes);
      if (!log) throw new TenureError('Terminal', 'BadAnswer', `cannot ${call.action}: the answer is too long`);
      return log.toString();
    });
  }

  create<T = KubeObject>(resource: Resource, object: object, options: WriteOptions = {}): Promise<T> {
    const { namespace } = (object as Partial<KubeObject>).metadata ?? {};
    return this.act('create', 'POST', resource, { namespace }, { ...writeCall(options), body: object });
  }

  /** An array is a JSON Patch, and an object a merge patch. */
  patch<T = KubeObject>(
    resource: Resource,
    id: ObjectId,
    patch: object | JsonPatchOperation[],
    options: WriteOptions = {},
  ): Promise<T> {
    const contentType = `application/${Array.isArray(patch) ? 'json' : 'merge'}-patch+json`;
    return this.act(
      'patch',
      'PATCH',
      resource,
      id,
      { ...writeCall(options), body: patch, contentType },
      options.subresource,
    );
  }

  /** A server-side apply. If it would change a field that another `fieldManager` holds, that is a Conflict. */
  apply<T = KubeObject>(resource: Resource, id: ObjectId, manifest: object, options: WriteOptions = {}): Promise<T> {
    const call = { ...writeCall(options), body: manifest, contentType: 'application/apply-patch+yaml' };
    return this.act('patch', 'PATCH', resource, id, call);
  }

  /** `deleteOptions` is the API's DeleteOptions: `preconditions`, `propagationPolicy` and so on. */
  async delete(
    resource: Resource,
    id: ObjectId,
    deleteOptions: object = {},
    options: WriteOptions = {},
  ): Promise<void> {
    const body = { ...deleteOptions, dryRun: options.dryRun ? ['All'] : undefined };
    const { signal, timeoutMs, decidedAt } = options;
    await this.act('delete', 'DELETE', resource, id, { signal, timeoutMs, decidedAt, body });
  }

  /**
   * Delivers events in order until the server ends the watch after `seconds`, and reads no further while `deliver` is
   * busy. A watch that does not end on time has lost its connection, and throws a Timeout.
   */
  async watch(
    resource: Resource,
    options: ListOptions & { resourceVersion: string; seconds: number },
    deliver: (event: WatchEvent) => Promise<void> | void,
  ): Promise<void> {
    const { namespace, labelSelector, fieldSelector, resourceVersion, seconds, signal } = options;
    const call: Call = {
      ...describe('watch', resource, { namespace }),
      method: 'GET',
      path: pathOf(resource, { namespace }),
      query: {
        watch: true,
        allowWatchBookmarks: true,
        timeoutSeconds: seconds,
        resourceVersion,
        labelSelector,
        fieldSelector,
      },
      accept: options.metadataOnly ? metadataAs('PartialObjectMetadata') : undefined,
      timeoutMs: (seconds + 5) * 1000,
      signal,
    };
    await this.send('watch', call, async (body) => {
      for await (const line of splitLines(body)) {
        const event = parse(call, line) as WatchEvent | { type: 'ERROR'; object: { code?: number } };
        if (event.type === 'ERROR')
          throw classifyKubernetes(call, { code: event.object.code ?? 500, body: JSON.stringify(event.object) });
        await deliver(event);
      }
    });
  }

  /**
   * A client with the same credential and connections, for a few calls that must not queue behind those of this one.
   */
  withOwnLimits(): KubeClient {
    const sibling = new KubeClient(this.credentials, this.options);
    sibling.onOutcome = (error) => this.onOutcome?.(error);
    return sibling;
  }

  /** Resolves to `undefined` if the page is too large. A page of one object is never too large. */
  private page<T>(
    resource: Resource,
    { namespace, labelSelector, fieldSelector, metadataOnly, atVersion, signal, timeoutMs }: ListOptions,
    limit: number,
    next: string | undefined,
  ): Promise<{ page: Page<T>; bytes: number } | undefined> {
    const version = atVersion && !next ? { resourceVersion: atVersion, resourceVersionMatch: 'Exact' } : {};
    const call: Call = {
      ...describe('list', resource, { namespace }),
      method: 'GET',
      path: pathOf(resource, { namespace }),
      query: { labelSelector, fieldSelector, limit, continue: next, ...version },
      accept: metadataOnly ? metadataAs('PartialObjectMetadataList') : undefined,
      signal,
      timeoutMs,
    };
    return this.fetch('list', call, `list ${resource.kind}`, async (body) => {
      const whole = await readAtMost(body, limit > 1 ? PAGE_BYTES : Infinity);
      if (!whole) return undefined;
      const { items, metadata } = parse(call, whole.toString()) as Partial<Page<T>>;
      if (!metadata)
        throw new TenureError('Transient', 'BadAnswer', `cannot list ${resource.plural}: the answer is not a list`);
      return { page: { items: items ?? [], metadata }, bytes: whole.length };
    });
  }

  private async act<T>(
    verb: string,
    method: Call['method'],
    resource: Resource,
    id: Partial<ObjectId>,
    rest: Partial<Call>,
    subresource?: string,
  ): Promise<T> {
    const call = { ...rest, ...describe(verb, resource, id), method, path: pathOf(resource, id, subresource) };
    return this.request(verb, call, [verb, resource.kind, subresource].filter(Boolean).join(' '));
  }
}

function describe(
  verb: string,
  resource: Resource,
  { name, namespace }: Partial<ObjectId>,
): Pick<Call, 'action' | 'plural' | 'name'> {
  const where = name === undefined ? namespace && `in ${namespace}` : keyOf({ name, namespace });
  return { action: [verb, qualifiedPlural(resource), where].filter(Boolean).join(' '), plural: resource.plural, name };
}

function writeCall({
  signal,
  timeoutMs,
  decidedAt,
  dryRun,
  fieldManager = FIELD_MANAGER,
}: WriteOptions): Partial<Call> {
  return { signal, timeoutMs, decidedAt, query: { fieldManager, dryRun: dryRun ? 'All' : undefined } };
}

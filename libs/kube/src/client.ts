import { text } from 'node:stream/consumers';
import { abortable, RateLimiter } from '@tenure/async';
import { classify, classifyKubernetes, TenureError } from '@tenure/errors';
import type { Telemetry } from '@tenure/telemetry';
import pLimit from 'p-limit';
import { Credentials, type Access } from './credentials';
import type { KubeConfig } from './kubeconfig';
import { keyOf, pathOf, qualifiedPlural, type KubeObject, type ObjectId, type Resource } from './resources';
import { ServerClock } from './server-clock';
import { exchange, readAtMost, type Call } from './transport';
import { splitLines } from './watch-lines';

export const FIELD_MANAGER = 'tenure';
const PAGE_SIZE = 500;
/** The API server counts a page in objects, and whoever creates those chooses their size. */
export const PAGE_BYTES = 4 * 1024 * 1024;
const LONGEST_HOLD_MS = 30_000;
/** The usual Retry-After is one second. A write may wait that out, or a busy server would starve every write. */
const TOLERATED_HOLD_MS = 2000;

export interface ClientOptions {
  userAgent?: string;
  requestsPerSecond?: number;
  concurrency?: number;
  timeoutMs?: number;
  /** How long a call waits for a credential plugin. By default it waits for as long as the plugin may run. */
  credentialTimeoutMs?: number;
  telemetry?: Telemetry;
}

export interface CallOptions {
  signal?: AbortSignal | undefined;
  timeoutMs?: number;
}

export interface ListOptions extends CallOptions {
  namespace?: string | undefined;
  labelSelector?: string | undefined;
  fieldSelector?: string | undefined;
  metadataOnly?: boolean | undefined;
  pageSize?: number | undefined;
}

export interface WriteOptions extends CallOptions {
  subresource?: 'status' | undefined;
  dryRun?: boolean | undefined;
  fieldManager?: string;
  /** When the reads behind this write began, by `performance.now()`. See `assertFresh`. */
  decidedAt?: number | undefined;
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

type Consume<T> = (body: AsyncIterable<Buffer>) => Promise<T>;

const metadataAs = (kind: string): string => `application/json;as=${kind};g=meta.k8s.io;v=v1,application/json`;

/** JSON in and out, over kept-alive connections, with a deadline on every call and every failure classified. */
export class KubeClient {
  /** Hears of every finished call: its error, or nothing when the server answered well. */
  onOutcome: ((error?: TenureError) => void) | undefined;
  readonly credentials: Credentials;
  readonly clock = new ServerClock();
  private readonly rateLimiter: RateLimiter;
  private readonly slots;

  /** `load` is called again from time to time, to pick up a rotated credential. */
  constructor(
    load: (() => KubeConfig) | Credentials,
    private readonly options: ClientOptions = {},
  ) {
    this.credentials = load instanceof Credentials ? load : new Credentials(load);
    this.rateLimiter = new RateLimiter(options.requestsPerSecond ?? 1000);
    this.slots = pLimit(options.concurrency ?? 32);
  }

  get<T = KubeObject>(resource: Resource, id: ObjectId, options: CallOptions = {}): Promise<T> {
    return this.act('get', 'GET', resource, id, options);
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
   * busy. A connection that has gone silent is told from a quiet one by its failure to end on time.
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

  /** Any other call, such as discovery. `verb` labels its metric and names its span. */
  async request<T>(verb: string, call: Call, spanName = call.action): Promise<T> {
    return (await this.fetch(verb, call, spanName, async (body) => parse(call, await text(body)))) as T;
  }

  private fetch<T>(verb: string, call: Call, spanName: string, consume: Consume<T>): Promise<T> {
    const attempt = (): Promise<T> =>
      abortable(
        this.slots(() => this.send(verb, call, consume)),
        call.signal,
      );
    const patiently = async (tries: number): Promise<T> => {
      try {
        return await attempt();
      } catch (thrown) {
        const error = classify(thrown);
        if (error.reason !== 'Throttled') throw error;
        // The server asked this client to slow down, so every request waits, not only the one that was refused.
        this.rateLimiter.hold(Math.min(error.retryAfterMs ?? 1000, LONGEST_HOLD_MS));
        // A write is not sent again from here: after the wait, the reads behind it may be out of date.
        if (call.method !== 'GET' || tries === 1) throw error;
        return patiently(tries - 1);
      }
    };
    const attributes = {
      'http.request.method': call.method,
      'url.path': call.path,
      'server.address': this.credentials.server.hostname,
    };
    return this.options.telemetry?.tracing.call(spanName, attributes, () => patiently(3)) ?? patiently(3);
  }

  /**
   * Throws a Conflict if a 429 or a sign-in has held this client's requests since `decidedAt`, and so aged the reads behind a write.
   * The caller then reads and decides again.
   */
  assertFresh(decidedAt: number): void {
    if (this.rateLimiter.heldUntil > decidedAt && performance.now() - decidedAt > TOLERATED_HOLD_MS)
      throw new TenureError('Conflict', 'Conflict', 'requests had to wait after this change was decided');
  }

  /** The same credential and connections, for a few calls that must not wait behind this client's others. */
  withOwnLimits(): KubeClient {
    const sibling = new KubeClient(this.credentials, this.options);
    sibling.onOutcome = (error) => this.onOutcome?.(error);
    return sibling;
  }

  close(): void {
    this.credentials.close();
  }

  /** Nothing if the page is too large. A page of one object is never too large. */
  private page<T>(
    resource: Resource,
    { namespace, labelSelector, fieldSelector, metadataOnly, signal, timeoutMs }: ListOptions,
    limit: number,
    next: string | undefined,
  ): Promise<{ page: Page<T>; bytes: number } | undefined> {
    const call: Call = {
      ...describe('list', resource, { namespace }),
      method: 'GET',
      path: pathOf(resource, { namespace }),
      query: { labelSelector, fieldSelector, limit, continue: next },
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

  /** The wait for a credential is no part of a call's deadline, because a person may be signing in. */
  private async access(signal: AbortSignal | undefined): Promise<Access> {
    const { credentialTimeoutMs: ms } = this.options;
    const askedAt = performance.now();
    let timer: NodeJS.Timeout | undefined;
    const access = new Promise<Access>((resolve, reject) => {
      this.credentials.access().then(resolve, reject);
      if (ms)
        timer = setTimeout(() => reject(this.credentials.failure(`its plugin gave none within ${ms / 1000} s`)), ms);
    });
    try {
      return await abortable(access, signal);
    } finally {
      clearTimeout(timer);
      if (performance.now() - askedAt > TOLERATED_HOLD_MS) this.rateLimiter.hold(0);
    }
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

  private async send<T>(verb: string, call: Call, consume: Consume<T>): Promise<T> {
    const { telemetry, userAgent = FIELD_MANAGER, timeoutMs = 15_000 } = this.options;
    const record = (error?: TenureError): void => {
      telemetry?.metrics.count('tenure_api_requests', { verb, outcome: error?.errorClass ?? 'OK' });
      this.onOutcome?.(error);
    };
    const failed = (error: unknown): never => {
      if (!call.signal?.aborted) record(classify(error));
      throw error;
    };
    await this.rateLimiter.take(call.signal);
    const access = await this.access(call.signal).catch(failed);
    if (call.decidedAt !== undefined) this.assertFresh(call.decidedAt);
    const sentAt = performance.now();
    const timed = { ...call, timeoutMs: call.timeoutMs ?? timeoutMs };
    return exchange(this.credentials, access, timed, userAgent, (body, headers) => {
      this.clock.observe(headers.date, performance.now() - sentAt);
      record();
      return consume(body);
    }).catch(failed);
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

/** The parser's own message is not kept: it quotes the text, which may be a Secret. */
function parse(call: Call, json: string): object {
  try {
    const value: unknown = JSON.parse(json);
    if (typeof value === 'object' && value !== null) return value;
  } catch {
    // Reported below.
  }
  throw new TenureError('Transient', 'BadAnswer', `cannot ${call.action}: the answer is not a JSON object`);
}

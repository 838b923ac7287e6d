import { request, type IncomingMessage } from 'node:http';
import { createInterface } from 'node:readline';
import { pause } from '@tenure/async';

const PLURALS = [
  'namespaces',
  'tenants',
  'persistentvolumes',
  'resourcequotas',
  'secrets',
  'temporalnamespaces',
  'temporalschedules',
  'buckets',
  'configmaps',
] as const;
export type Plural = (typeof PLURALS)[number];

const KEY = new RegExp(`^/registry/(?:[^/]+\\.io/)?(${PLURALS.join('|')})/(.+)$`);
const base64 = (text: string) => Buffer.from(text).toString('base64');
const text = (encoded: string) => Buffer.from(encoded, 'base64').toString();

/** An object as the API server stored it, with the revision that created it as `bornAt`. */
export type Stored = ReturnType<typeof JSON.parse>;

export interface Change {
  revision: number;
  plural: Plural;
  /** `NAME` or `NAMESPACE/NAME`. */
  key: string;
  before?: Stored;
  after?: Stored;
}

/**
 * Every change to the cluster, in the one order in which they happened. It is read from etcd, because watches give no
 * order across kinds and have gaps when the API server is killed. The API server must be told to store JSON.
 */
export class History {
  readonly listeners: ((change: Change) => void)[] = [];
  /** The latest changes, as JSON lines, for the report of a failure. */
  readonly recent: string[] = [];
  private readonly objects = new Map(PLURALS.map((plural) => [plural, new Map<string, Stored>()]));

  async follow(etcdUrl: string) {
    const watch = { key: base64('/registry/'), range_end: base64('/registry0'), start_revision: 1 };
    const response = await new Promise<IncomingMessage>((resolve, reject) =>
      request(`${etcdUrl}/v3/watch`, { method: 'POST' }, resolve)
        .on('error', reject)
        .end(JSON.stringify({ create_request: watch })),
    );
    if (response.statusCode !== 200) throw new Error(`etcd refused the watch with ${response.statusCode}`);
    createInterface(response)
      .on('line', (line) => JSON.parse(line).result?.events?.forEach((event) => this.take(event)))
      // It breaks when etcd is stopped.
      .on('error', () => undefined);
  }

  get(plural: Plural, key: string): Stored | undefined {
    return this.objects.get(plural).get(key);
  }

  all(plural: Plural): Stored[] {
    return [...this.objects.get(plural).values()];
  }

  /** Waits until `holds`, or until `signal` aborts. */
  async until(holds: () => unknown, signal?: AbortSignal) {
    while (!holds() && !signal?.aborted) await pause(20);
  }

  private take({ type, kv }) {
    const [plural, key] = (KEY.exec(text(kv.key))?.slice(1) ?? []) as [Plural, string];
    if (!plural) return;
    const before = this.get(plural, key);
    const after = type === 'DELETE' ? undefined : JSON.parse(text(kv.value));
    if (after) {
      Object.assign(after.metadata, { resourceVersion: kv.mod_revision, managedFields: undefined });
      after.bornAt = Number(kv.create_revision);
      this.objects.get(plural).set(key, after);
    } else {
      this.objects.get(plural).delete(key);
    }
    const revision = Number(kv.mod_revision);
    if (this.recent.push(JSON.stringify({ time: new Date(), revision, plural, key, after })) > 5000)
      this.recent.shift();
    for (const listener of this.listeners) listener({ revision, plural, key, before, after });
  }
}

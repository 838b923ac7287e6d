import { qualifiedPlural, type KubeObject, type KubeReader, type ListOptions, type Resource } from '@tenure/kube';
import { LRUCache } from 'lru-cache';

/** A service keeps nothing for longer, whatever age a caller would accept. */
const LONGEST_SHARE_MS = 5 * 60_000;

export interface SharedListOptions extends Pick<ListOptions, 'namespace' | 'fieldSelector' | 'metadataOnly'> {
  maxAgeMs: number;
  /** Applied to each object on receipt, so that a long list is never held whole. */
  keep?: (object: KubeObject) => KubeObject;
}

/** These say only which Helm release owns an object, and whether Helm would keep it. */
const HELM_MARKS = ['meta.helm.sh/release-name', 'meta.helm.sh/release-namespace', 'helm.sh/resource-policy'];

/**
 * Drops every annotation but Helm's marks. Annotations can hold a whole Secret, as `last-applied-configuration` does.
 * Field managers matter only for finalizers.
 */
export function withoutAnnotations({ metadata, ...rest }: KubeObject): KubeObject {
  const managedFields = metadata.finalizers?.length ? metadata.managedFields : undefined;
  const marks = Object.entries(metadata.annotations ?? {}).filter(([key]) => HELM_MARKS.includes(key));
  const annotations = marks.length > 0 ? Object.fromEntries(marks) : undefined;
  return { ...rest, metadata: { ...metadata, annotations, managedFields } };
}

const listKey = (target: Resource, options: ListOptions): string =>
  `list ${qualifiedPlural(target)} ${JSON.stringify(options)}`;

/** Reads that many keys need and no write depends on, so an answer that is a little old will do. Failures are shared too. */
export class SharedLists {
  private readonly answers = new LRUCache<string, { endedAt: number; answer: Promise<unknown> }>({
    ttl: LONGEST_SHARE_MS,
    ttlAutopurge: true,
  });
  private readonly whole = new Map<string, Promise<KubeObject[]>>();

  /** With `forGood`, as in a command that looks once, no answer is ever too old. */
  constructor(
    private readonly api: KubeReader,
    private readonly forGood = false,
  ) {}

  once<T>(key: string, maxAgeMs: number, read: () => Promise<T>): Promise<T> {
    const held = this.answers.get(key);
    if (held && (this.forGood || performance.now() - held.endedAt < maxAgeMs)) return held.answer as Promise<T>;
    const entry = { endedAt: Infinity, answer: read() };
    // A `ttl` of 0 is for ever. An answer's age counts from the end of its read, so that a slow read is not begun again.
    this.answers.set(key, entry, { ttl: 0 });
    const ended = (): void => {
      entry.endedAt = performance.now();
      if (!this.forGood) this.answers.set(key, entry, { ttl: Math.min(2 * maxAgeMs + 1, LONGEST_SHARE_MS) });
    };
    entry.answer.then(ended, ended);
    return entry.answer;
  }

  /** A list of the whole kind answers a narrower request, so filter what comes back. Only Helm's annotations are kept. */
  list(target: Resource, { maxAgeMs, keep, ...options }: SharedListOptions): Promise<KubeObject[]> {
    const take = async (): Promise<KubeObject[]> => {
      const objects: KubeObject[] = [];
      for await (const { items } of this.api.pages(target, options))
        for (const item of items) objects.push(withoutAnnotations(keep?.(item) ?? item));
      return objects;
    };
    return this.whole.get(qualifiedPlural(target)) ?? this.once(listKey(target, options), maxAgeMs, take);
  }

  /** Whether a list of a kind's metadata across the cluster has been taken or begun. */
  hasMetadata(target: Resource): boolean {
    return this.whole.has(qualifiedPlural(target)) || this.answers.has(listKey(target, { metadataOnly: true }));
  }

  /** Lends the answer to a list of a kind's metadata across the cluster, unless that list has been asked for already. */
  offerMetadata(target: Resource, objects: KubeObject[]): void {
    void this.once(listKey(target, { metadataOnly: true }), 0, () => Promise.resolve(objects));
  }

  /** Lends a list of a whole kind that was taken for another purpose. */
  offer(target: Resource, objects: KubeObject[]): void {
    this.whole.set(qualifiedPlural(target), Promise.resolve(objects));
  }
}

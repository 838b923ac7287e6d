import type { Identity, Kind } from '@tenure/events';

/** A way to find objects by something other than their name. The cache builds it at first use. */
export interface Index<T extends Identity = Identity> {
  kind: Kind<T>;
  values(object: T): readonly (string | undefined)[];
}

export const indexOn = <T extends Identity>(kind: Kind<T>, values: Index<T>['values']): Index<T> => ({ kind, values });

function updateIndex(
  entries: Map<string, Set<Identity>>,
  index: Index,
  object: Identity,
  action: 'add' | 'delete',
): void {
  for (const value of index.values(object)) {
    if (value === undefined) continue;
    const objects = entries.get(value) ?? new Set();
    objects[action](object);
    if (objects.size > 0) entries.set(value, objects);
    else entries.delete(value);
  }
}

/** Objects of one kind, by key and by any index. */
export class ObjectStore {
  private readonly objects = new Map<string, Identity>();
  private readonly indexes = new Map<Index, Map<string, Set<Identity>>>();

  get(key: string): Identity | undefined {
    return this.objects.get(key);
  }

  /** `undefined` removes the object. */
  set(key: string, object: Identity | undefined): void {
    const previous = this.objects.get(key);
    if (previous) for (const [index, entries] of this.indexes) updateIndex(entries, index, previous, 'delete');
    this.objects.delete(key);
    if (!object) return;
    this.objects.set(key, object);
    for (const [index, entries] of this.indexes) updateIndex(entries, index, object, 'add');
  }

  list(): Identity[] {
    return [...this.objects.values()];
  }

  find(index: Index, value: string): Identity[] {
    let entries = this.indexes.get(index);
    if (!entries) {
      this.indexes.set(index, (entries = new Map<string, Set<Identity>>()));
      for (const object of this.objects.values()) updateIndex(entries, index, object, 'add');
    }
    return [...(entries.get(value) ?? [])];
  }
}

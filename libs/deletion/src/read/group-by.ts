/** Files each value under every one of its keys. */
export function groupBy<K, T>(values: Iterable<T>, keysOf: (value: T) => Iterable<K>): Map<K, T[]> {
  const groups = new Map<K, T[]>();
  for (const value of values)
    for (const key of keysOf(value)) if (!groups.get(key)?.push(value)) groups.set(key, [value]);
  return groups;
}

/**
 * Makes `derive` run once for each list. A list that was read once is shared by thousands of searches, and each of them
 * would otherwise build its own index of it.
 */
export function oncePerList<List extends object, T>(derive: (list: List) => T): (list: List) => T {
  const derived = new WeakMap<List, T>();
  return (list) => {
    if (!derived.has(list)) derived.set(list, derive(list));
    return derived.get(list) as T;
  };
}

/** Gives the function that finds the values of a shared list by their key. */
export function finderBy<T>(keysOf: (value: T) => Iterable<string>): <V extends T>(list: V[], key: string) => V[] {
  const indexOf = oncePerList((list: T[]) => groupBy(list, keysOf));
  return <V extends T>(list: V[], key: string) => (indexOf(list).get(key) ?? []) as V[];
}

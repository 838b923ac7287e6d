import { groupBy } from '../../read/group-by';

export interface Edge<T> {
  from: T;
  to: T;
}

/** `starts`, and everything that `next` leads to from them. */
export function reach<T>(starts: Iterable<T>, next: (each: T) => Iterable<T>): Set<T> {
  const seen = new Set(starts);
  for (const each of seen) for (const other of next(each)) seen.add(other);
  return seen;
}

/** The nodes in an order in which every edge points forwards, except within a cycle. It does not recurse. */
export function inOrder<T>(nodes: T[], edges: Edge<T>[]): T[] {
  const outgoing = groupBy(edges, ({ from }) => [from]);
  const seen = new Set<T>();
  const finished: T[] = [];
  const stack = nodes.map((node) => ({ node, entered: false }));
  for (let top = stack.pop(); top; top = stack.pop()) {
    if (top.entered) finished.push(top.node);
    if (seen.has(top.node)) continue;
    seen.add(top.node);
    stack.push({ node: top.node, entered: true });
    for (const { to } of outgoing.get(top.node) ?? []) stack.push({ node: to, entered: false });
  }
  return finished.reverse();
}

/** Maps the nodes that lie on a cycle together to one of them. This is Kosaraju's algorithm. */
function components<T>(nodes: T[], edges: Edge<T>[]): Map<T, T> {
  const incoming = groupBy(edges, ({ to }) => [to]);
  const leaders = new Map<T, T>();
  const unassignedBefore = (node: T): T[] =>
    (incoming.get(node) ?? []).map(({ from }) => from).filter((each) => !leaders.has(each));
  for (const leader of inOrder(nodes, edges))
    if (!leaders.has(leader)) for (const member of reach([leader], unassignedBefore)) leaders.set(member, leader);
  return leaders;
}

/** Takes the edges tier by tier, and drops each one that would lie on a cycle. So an earlier tier wins a contradiction. */
export function withoutCycles<T, E extends Edge<T>>(nodes: T[], tiers: E[][]): E[] {
  return tiers.reduce<E[]>((kept, tier) => {
    const leaders = components(nodes, [...kept, ...tier]);
    return [...kept, ...tier.filter(({ from, to }) => leaders.get(from) !== leaders.get(to))];
  }, []);
}

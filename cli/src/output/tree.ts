import { findingId, type Cause, type Finding } from '@tenure/findings';
import { printable } from '@tenure/text';
import { alsoOn, heading, labelled, treeTops } from './report';
import { groupsOf, originOf } from './similar';

/**
 * Findings as chains, each from what is affected down to what is to blame. If a namespace is given, other stuck
 * namespaces are left out.
 */
export function renderTrees(findings: Finding[], namespace: string | undefined, verbose = false): string[] {
  const drawn = new Set<string>();
  const draw = ([node, ...alike]: [Cause, ...Cause[]], title: string): string[] => {
    const id = `${findingId(node)} ${node.message}`;
    if (drawn.has(id)) return [`${title} (see above)`];
    drawn.add(id);
    const causes = groupsOf(
      (node.causes ?? []).filter(
        ({ reason, object }) => reason !== 'NamespaceStuck' || object.name === (namespace ?? object.name),
      ),
      (cause) => (verbose || cause.causes?.length ? undefined : originOf(cause)),
    );
    const remedy = (alike.length > 0 ? node.groupRemedy : undefined) ?? node.remedy;
    const differ = alike.some(
      (each) => each.message !== node.message || (each.remedy !== node.remedy && !node.groupRemedy),
    );
    const lines = [
      printable(node.message),
      ...(alike.length > 0
        ? [
            alsoOn(
              alike.map(({ object }) => object),
              differ,
            ),
          ]
        : []),
      // Only the end of a chain is worth acting on.
      ...(causes.length === 0 && remedy ? [labelled('next', remedy)] : []),
    ];
    return [
      title,
      ...lines.map((line) => `${causes.length > 0 ? '│' : ' '} ${line}`),
      ...causes.flatMap((group, at) => {
        const [first, rest] = at === causes.length - 1 ? ['└─ ', '   '] : ['├─ ', '│  '];
        return draw(group, `because ${heading(group[0])}`).map((line, row) => (row === 0 ? first : rest) + line);
      }),
    ];
  };
  return treeTops(findings, verbose).flatMap((group) => [...draw(group, heading(group[0], group[0].severity)), '']);
}

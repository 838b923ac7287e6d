import { findingId, type Cause, type Finding } from '@tenure/findings';
import { printable } from '@tenure/text';
import { heading, labelled } from './report';
import { withoutEchoes } from './root-causes';

const everyCause = ({ causes = [] }: Cause): Cause[] => causes.flatMap((cause) => [cause, ...everyCause(cause)]);

/** Findings as chains, each from what is affected down to what is to blame. Other stuck namespaces are left out. */
export function renderTrees(findings: Finding[], namespace: string): string[] {
  const drawn = new Set<string>();
  const draw = (node: Cause, title: string): string[] => {
    const id = `${findingId(node)} ${node.message}`;
    if (drawn.has(id)) return [`${title} (see above)`];
    drawn.add(id);
    const causes = (node.causes ?? []).filter(
      ({ reason, object }) => reason !== 'NamespaceStuck' || object.name === namespace,
    );
    // Only the end of a chain is worth acting on.
    const next = causes.length === 0 && node.remedy ? [labelled('next', node.remedy)] : [];
    return [
      title,
      ...[printable(node.message), ...next].map((line) => `${causes.length > 0 ? '│' : ' '} ${line}`),
      ...causes.flatMap((cause, at) => {
        const [first, rest] = at === causes.length - 1 ? ['└─ ', '   '] : ['├─ ', '│  '];
        return draw(cause, `because ${heading(cause)}`).map((line, row) => (row === 0 ? first : rest) + line);
      }),
    ];
  };
  const nested = new Set(findings.flatMap(everyCause).map(findingId));
  return withoutEchoes(findings)
    .filter((each) => !nested.has(findingId(each)))
    .flatMap((each) => [...draw(each, heading(each, each.severity)), '']);
}

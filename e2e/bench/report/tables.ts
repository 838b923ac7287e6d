// The results as Markdown: the headline ratios first, and then one table for each scenario.

/** A measure, its figure, its target, and whether that was met. */
export type Cells = [string, string, string, string];
/** By the name of the scenario. */
export type Tables = Record<string, Cells[]>;

/** The scenario, the start of the measure, and the words for the first table. */
const HEADLINES: [string, RegExp, string][] = [
  ['volumes', /^p50 against Capsule .*unlimited$/, 'Time to label a new volume, against Capsule'],
  ['burst', /^p50 against Capsule/, 'The same, in a Tenant of one namespace'],
  ['volumes', /^p50 against floor$/, 'Time to label a new volume, against floor'],
  ['volumes', /^Rate in a burst/, 'Rate in a burst of 300 new volumes, against Capsule'],
  ['burst', /^Rate in a burst/, 'The same, in a Tenant of one namespace'],
  ['backlog', /^Rate against Capsule .*unlimited$/, 'Rate on a backlog of 5,000 volumes, against Capsule'],
  ['tenants', /^Rate against Capsule/, 'The same, in Tenants of five namespaces'],
  ['previews', /^Time against/, 'Time to tear down 20 previews, against `kubectl delete`'],
  ['plain', /^Time against/, 'The same, with no finalizers'],
  ['doctor', /^Time against/, 'Time of `doctor`, against `kubectl get`'],
];

const table = (head: string[], rows: string[][]) =>
  [head, head.map(() => '-'), ...rows].map((cells) => `| ${cells.join(' | ')} |\n`).join('');

export function render(titles: Record<string, string>, tables: Tables) {
  const headlines = HEADLINES.flatMap(([name, measure, words]) => {
    const [, figure, target, result] = tables[name]?.find(([each]) => measure.test(each)) ?? [];
    return figure ? [[words, figure.replace(/(?<=×\*\*).*/, ''), target!, result!]] : [];
  });
  const details = Object.entries(titles).map(([name, title]) => {
    const rows = tables[name] ?? [];
    const body = rows.length > 0 ? table(['Measure', 'Figure', 'Target', 'Result'], rows) : 'Not measured.\n';
    return `### ${title} (\`${name}\`)\n\n${body}`;
  });
  return [table(['Work', 'Ratio', 'Target', 'Result'], headlines), ...details].join('\n');
}

/** Reads back what `render` wrote, so that one scenario can be published without running the others. */
export function parse(markdown: string): Tables {
  const sections = [...markdown.matchAll(/^### .*\(`(\w+)`\)\n\n((?:\|.*\n)*)/gm)];
  const cellsOf = (line: string) =>
    line
      .split('|')
      .slice(1, -1)
      .map((cell) => cell.trim()) as Cells;
  return Object.fromEntries(sections.map(([, name, lines]) => [name, lines!.split('\n').slice(2, -1).map(cellsOf)]));
}

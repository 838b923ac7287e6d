import { describeRef, fact, type Cause, type Finding, type LabelledFact } from '@tenure/findings';
import { counted } from '@tenure/text';

/** Up to this many similar findings are each shown in full. A forecast's findings differ more than the others do. */
const MOST_SIMILAR = { risks: 10, others: 2 };

/** The labels of the facts that say what is wrong, and what is at stake. */
const TELLING = ['why', 'log', 'refers', 'effect', 'destroys'];
const MOST_DIFFERENCES = 3;

/** The labels of the facts that are a diagnosis of their own, with other steps. */
const DIAGNOSES = ['role', 'renamed'];

/** Causes with the same key have one origin and one next step. One controller may fail on two objects in two ways. */
export function originOf({ reason, source, controller, evidence = [], steps = [] }: Cause): string | undefined {
  const diagnoses = evidence.filter(({ label }) => DIAGNOSES.includes(label)).map(({ label }) => label);
  const offersRelease =
    controller?.state === 'Running' && steps.some(({ command }) => command?.startsWith('tenure release'));
  return source && JSON.stringify([reason, source, controller, diagnoses, offersRelease]);
}

/** Splits items into groups by key, in the order of each group's first. An item with no key is a group of its own. */
export function groupsOf<T>(items: T[], keyOf: (item: T) => string | undefined): [T, ...T[]][] {
  const groups = new Map<unknown, [T, ...T[]]>();
  for (const item of items) {
    const key = keyOf(item) ?? item;
    if (!groups.get(key)?.push(item)) groups.set(key, [item]);
  }
  return [...groups.values()];
}

/**
 * Groups findings of one reason, on one kind, with the same causes. Twenty bindings that point into dead namespaces are
 * one problem, though each has a command of its own.
 */
export function similarFindings(findings: Finding[], verbose: boolean): [Finding, ...Finding[]][] {
  const keyOf = ({ reason, severity, object, state, causes }: Finding): string =>
    JSON.stringify([reason, severity, object.kind, state, causes.map((each) => originOf(each) ?? each.object)]);
  return groupsOf(findings, keyOf).flatMap((group) =>
    verbose || group.length <= MOST_SIMILAR[group[0].reason === 'DeletionRisk' ? 'risks' : 'others']
      ? group.map((each): [Finding] => [each])
      : [group],
  );
}

const wordsOf = (text: string): string[] => text.match(/[\p{L}\p{N}]+/gu) ?? [];

/** A fact without its object's namespaces, and without words that have a digit, such as a request ID. */
function gistOf({ label, text }: LabelledFact, each: Cause | Finding): string {
  const { name, namespace } = each.object;
  // An error often repeats the object's name. Elsewhere that word may matter, as when a binding is named after its role.
  const names = [
    ['why', 'log', 'refers'].includes(label) ? name : '',
    namespace,
    ...(('namespaces' in each && each.namespaces) || []),
  ];
  const own = new Set(wordsOf(names.join(' ')));
  return wordsOf(text)
    .filter((word) => !own.has(word) && !/\d/.test(word))
    .join(' ');
}

const tellingFacts = (each: Cause | Finding): { about: string; text: string; gist: string }[] =>
  (each.evidence ?? [])
    .filter(({ label, verbose }) => TELLING.includes(label) && !verbose)
    .map((own) => ({ about: describeRef(each.object), text: own.text, gist: gistOf(own, each) }));

/** What the other objects of an entry say and the first does not, such as another error, or a more powerful role. */
export function differencesOf(first: Cause | Finding, others: (Cause | Finding)[]): LabelledFact[] {
  const said = new Set<string>();
  const isNew = ({ text, gist }: { text: string; gist: string }): boolean => {
    const known = said.has(text) || said.has(gist);
    said.add(text).add(gist);
    return !known;
  };
  tellingFacts(first).forEach(isNew);
  const differences = others.flatMap(tellingFacts).filter(isNew);
  const more = differences.length - MOST_DIFFERENCES;
  return [
    ...differences.slice(0, MOST_DIFFERENCES).map(({ about, text }) => fact('differs', `${about}: ${text}`)),
    ...(more > 0 ? [fact('differs', `--verbose shows ${counted(more, 'more difference')}.`)] : []),
  ];
}

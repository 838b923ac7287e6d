import { quote, wholeWords } from '@tenure/text';

export interface Condition {
  type: string;
  status: string;
  message?: string;
}

export type Failure =
  | { type: 'outage'; webhook: string; words: string }
  | { type: 'refusal'; webhook: string; words: string }
  | { type: 'policy'; policy: string; binding: string | undefined; words: string }
  | { type: 'conversion'; apiVersion: string; kind: string; words: string }
  | { type: 'lingering'; plural: string }
  | { type: 'other'; words: string };

/**
 * What the namespace controller wrote into the conditions at its last try. It can be a minute old, and omits many
 * causes.
 */
export interface ConditionReport {
  /** The group versions that the controller could not discover. */
  undiscovered: string[];
  failures: Failure[];
  /** How many objects remain, by qualified plural. */
  remaining: Map<string, number>;
  finalizers: Map<string, number>;
}

const LONGEST_MESSAGE = 32 * 1024;

/** The controller joins its errors with commas, which a refusal may hold too, so they are split where a new one begins. */
const NEXT_FAILURE =
  /, (?=Internal error occurred: |admission webhook "|conversion webhook for |unexpected items still remain |[\w.-]+ "[^"]*" is forbidden: )/;

const PATTERNS: [RegExp, (parts: (string | undefined)[]) => Failure][] = [
  [
    /^admission webhook "([^"]+)" denied the request:?(.*)/s,
    ([webhook = '', words]) => ({ type: 'refusal', webhook, words: quote(words) }),
  ],
  [
    /ValidatingAdmissionPolicy '([^']+)' (?:with binding '([^']+)' )?denied request:(.*)/s,
    ([policy = '', binding, words]) => ({ type: 'policy', policy, binding, words: quote(words) }),
  ],
  [
    /failed calling webhook "([^"]+)":(?: failed to call webhook:)?(.*)/s,
    ([webhook = '', words]) => ({ type: 'outage', webhook, words: quote(words) }),
  ],
  [
    /conversion webhook for (\S+), Kind=(\w+) (?:failed:)?(.*)/s,
    ([apiVersion = '', kind = '', words]) => ({ type: 'conversion', apiVersion, kind, words: quote(words) }),
  ],
  [
    /^unexpected items still remain in namespace: \S+ for gvr: ([^/\s]*)\/\w+, Resource=([\w-]+)/,
    ([group, plural]) => ({ type: 'lingering', plural: [plural, group].filter(Boolean).join('.') }),
  ],
];

export function parseFailure(text: string): Failure {
  for (const [pattern, read] of PATTERNS) {
    const match = pattern.exec(text);
    if (match) return read(match.slice(1));
  }
  return { type: 'other', words: quote(text) };
}

function counts(message: string, link: 'has' | 'in'): Map<string, number> {
  const pattern = new RegExp(` ([^\\s,]+?)\\.? ${link} (\\d+) resource instances`, 'g');
  return new Map([...message.matchAll(pattern)].map(([, name = '', count]) => [name, Number(count)]));
}

export function readConditions(conditions: Condition[]): ConditionReport {
  const messageOf = (type: string): string =>
    wholeWords(conditions.find((each) => each.type === type && each.status === 'True')?.message ?? '', LONGEST_MESSAGE);
  const discovery = messageOf('NamespaceDeletionDiscoveryFailure');
  const undiscovered = [...new Set(discovery.match(/(?<= )[a-z0-9.-]+\/v[a-z0-9]+(?=:|,|$)/g))];
  const failures = [
    ...messageOf('NamespaceDeletionContentFailure')
      .replace(/^Failed to delete all resource types, \d+ remaining: /, '')
      .split(NEXT_FAILURE),
    messageOf('NamespaceDeletionGroupVersionParsingFailure'),
    undiscovered.length === 0 ? discovery : '',
  ];
  return {
    undiscovered,
    failures: failures.filter(Boolean).map(parseFailure),
    remaining: counts(messageOf('NamespaceContentRemaining'), 'has'),
    finalizers: counts(messageOf('NamespaceFinalizersRemaining'), 'in'),
  };
}

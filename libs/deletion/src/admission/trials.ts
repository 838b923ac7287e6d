// Asks the gates about a namespace that does not exist. Only a call shows whether the API server can reach a webhook.
import { classify, isBug, messageOf, type TenureError } from '@tenure/errors';
import { describeRef, uniqueBy } from '@tenure/findings';
import type { KubeReader } from '@tenure/kube';
import { parseFailure } from '../causes/conditions';
import type { Labels } from '../causes/webhooks';
import { isTried, labelsFor, type Gate } from './gates';

/** Gates that want the same labels share a trial. A round has at most this many. */
const MOST_TRIALS = 5;
const ROUNDS = 2;

/** A gate that refuses a request `works`. `namesakes` are other gates of which the same error may be. */
export type Answer =
  | { state: 'works' }
  | { state: 'fails'; words: string; namesakes: Gate[] }
  | { state: 'unknown'; why: string; wasAsked?: true };

const WORKS: Answer = { state: 'works' };
const unknown = (why: string): Answer => ({ state: 'unknown', why });

const POLICY_ERROR = /^(failed to configure|compilation error)|resulted in error/;
/** A policy that reads a label without testing for it refuses in these words, and still admits the right namespaces. */
const MISSING_KEY = /no such key/;

function policyAnswer(words: string): Answer {
  if (!POLICY_ERROR.test(words)) return WORKS;
  return MISSING_KEY.test(words)
    ? { state: 'unknown', why: `it could not judge the namespace of a dry run: ${words}`, wasAsked: true }
    : { state: 'fails', words, namesakes: [] };
}

/** What one trial shows of each gate that it was meant for. The API server reports only the first refusal. */
export function readTrial(tried: Gate[], error: TenureError | undefined): Map<Gate, Answer> {
  const passed = (gate: Gate): Answer =>
    gate.conditional ? unknown('a dry run passed it, but its matchConditions may have skipped the call') : WORKS;
  const each = (answer: (gate: Gate) => Answer) => new Map(tried.map((gate) => [gate, answer(gate)]));
  if (!error) return each(passed);
  const failure = parseFailure(messageOf(error.cause ?? error));
  if (failure.type !== 'outage' && failure.type !== 'refusal' && failure.type !== 'policy')
    return each(() =>
      unknown(error.is('Forbidden') ? `the dry run that calls it was refused: ${error.message}` : error.message),
    );

  const name = failure.type === 'policy' ? failure.policy : failure.webhook;
  const named = tried.filter((gate) => gate.name === name && (gate.stage === 'policy') === (failure.type === 'policy'));
  const atHost = named.filter(({ registered }) => {
    const service = registered?.webhook.service;
    return service && failure.words.includes(`${service.name}.${service.namespace}.svc`);
  });
  const [stopper, ...namesakes] = atHost.length > 0 ? atHost : named;
  const isLate = failure.type === 'policy' || (named.length > 0 && named.every(({ stage }) => stage !== 'mutating'));
  return each((gate) => {
    if (gate === stopper && failure.type === 'outage') return { state: 'fails', words: failure.words, namesakes };
    if (gate === stopper && failure.type === 'policy') return policyAnswer(failure.words);
    if (gate === stopper && namesakes.length === 0) return WORKS;
    if (gate.stage === 'mutating' && isLate) return passed(gate);
    return unknown(`${failure.type === 'policy' ? 'policy' : 'webhook'} ${name} stopped the dry run first`);
  });
}

const RANK = { unknown: 0, works: 1, fails: 2 };

/**
 * Tries each gate with the fewest labels. A policy that demands a label may stop that trial before it shows anything of
 * another gate, so the second round uses `usualLabels`, those of a namespace that was admitted.
 */
export async function tryGates(
  api: Pick<KubeReader, 'tryNamespace'>,
  gates: Gate[],
  usualLabels: (gate: Gate, answers: Map<Gate, Answer>) => Promise<Labels>,
): Promise<Map<Gate, Answer>> {
  const answers = new Map<Gate, Answer>();
  const made = new Set<string>();
  const keyOf = (labels: object): string => JSON.stringify(Object.entries(labels).sort());
  const labelsToTry = async (gate: Gate): Promise<Record<string, string>[]> => {
    const state = answers.get(gate)?.state;
    const labels = state ? state === 'unknown' && (await usualLabels(gate, answers)) : labelsFor(gate);
    return labels && isTried(gate, labels) && !made.has(keyOf(labels)) ? [labels] : [];
  };
  for (let round = 1; round <= ROUNDS; round++) {
    const wanted = (await Promise.all(gates.map(labelsToTry))).flat();
    const trials = uniqueBy(wanted, keyOf).slice(0, MOST_TRIALS);
    const errors = await Promise.all(trials.map((labels) => api.tryNamespace(labels).then(() => undefined, classify)));
    for (const [at, labels] of trials.entries()) {
      const error = errors[at];
      if (error && isBug(error)) throw error;
      made.add(keyOf(labels));
      const tried = gates.filter((gate) => isTried(gate, labels));
      for (const [gate, answer] of readTrial(tried, error))
        if (RANK[answer.state] >= RANK[answers.get(gate)?.state ?? 'unknown']) answers.set(gate, answer);
    }
    if (errors.some((error) => error?.is('Forbidden'))) break;
  }
  return answers;
}

export const describeGate = ({ stage, name, object }: Gate): string =>
  stage === 'policy' ? `admission policy ${name}` : `webhook ${name} (${describeRef(object)})`;

/** Why no trial was shown to a gate. */
export function whyUntried(gate: Gate): string {
  if (labelsFor(gate)) return `Tenure makes at most ${ROUNDS * MOST_TRIALS} dry runs`;
  return 'only a request about a real namespace calls it, and Tenure makes none, because a webhook may ignore the dry-run flag';
}

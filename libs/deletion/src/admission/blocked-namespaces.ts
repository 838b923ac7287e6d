import type { Check } from '@tenure/controller';
import { Namespaces } from '@tenure/events';
import {
  describeRef,
  fact,
  isSilenced,
  kubectl,
  next,
  objectId,
  present,
  uniqueBy,
  type Finding,
  type LabelledFact,
  type NextStep,
  type ObjectRef,
  type Unchecked,
} from '@tenure/findings';
import type { KubeObject } from '@tenure/kube';
import { counted, someOf } from '@tenure/text';
import { outageSteps, POLICIES } from '../causes/admission';
import { WEBHOOK_KINDS, type Labels } from '../causes/webhooks';
import { Evidence } from '../read/evidence';
import { groupBy } from '../read/group-by';
import { describeService, isDead, serviceHealth } from '../read/service-health';
import { finding, type DeletionConfig } from '../settings';
import { callFault } from './call-faults';
import { applies, labelsFor, webhookGates, withoutName, type Gate } from './gates';
import { policyGates, type PolicyGate } from './policies';
import { answersOfSameServer, bundleFault, serverOf } from './servers';
import { describeGate, tryGates, whyUntried, type Answer } from './trials';

/** A gate that refuses every request that it matches, and not because it wants to. */
interface Broken {
  gate: Gate;
  state: string;
  evidence: LabelledFact[];
  steps: NextStep[];
}

type Judgement = Broken | Unchecked | undefined;

function judgePolicy(gate: PolicyGate, answer: Answer | undefined): Judgement {
  const look = next.reads('See the policy.', kubectl('get', POLICIES, gate.object, '-o', 'yaml'));
  if (gate.missing) {
    const step = next.repairs("Restore the parameters, or correct the policy's reference to them.");
    return { gate, state: 'lacks its parameters', evidence: [fact('cause', gate.missing)], steps: [look, step] };
  }
  if (answer?.state === 'fails') {
    const evidence = [fact('why', `A dry run of creating a namespace failed: ${answer.words}.`)];
    return { gate, state: 'cannot be evaluated', evidence, steps: [look, next.repairs('Correct the policy.')] };
  }
  // A policy that was not asked has no server that could be down.
  return answer?.state === 'unknown' && answer.wasAsked ? { what: describeGate(gate), why: answer.why } : undefined;
}

async function judgeWebhook(evidence: Evidence, gate: Gate, answers: Map<Gate, Answer>): Promise<Judgement> {
  const { registered } = gate;
  const answer = answers.get(gate);
  if (!registered || answer?.state === 'works') return undefined;
  const { service } = registered.webhook;
  const { context } = evidence;
  // DanglingReference reports that already, or a forecast does. `doctor` shows neither for one other namespace.
  const isSaid = context.focus.namespace === undefined || context.focus.explaining;
  if (service && isSaid && context.get(Namespaces, { name: service.namespace }).state === 'absent') return undefined;
  const health = service ? await serviceHealth(evidence, service) : 'unknown';
  const broken = (words: string, ...facts: (LabelledFact | false)[]): Broken => {
    const fault = isDead(health) ? undefined : callFault(words);
    return {
      ...{ gate, state: fault?.state ?? 'does not answer', steps: outageSteps(registered, health, words) },
      evidence: present([fault?.meaning ?? (service && describeService(service, health)), ...facts]),
    };
  };
  if (answer?.state === 'fails') {
    const others = someOf(answer.namesakes.map(({ object }) => describeRef(object)));
    return broken(
      answer.words,
      fact('why', `A dry run of creating a namespace failed: ${answer.words}.`),
      others !== '' && fact('doubt', `${others} has a webhook of the same name, and the error may be that one's.`),
    );
  }
  if (isDead(health)) return broken('');

  const server = await serverOf(evidence, gate);
  const fault = server && bundleFault(server.caBundle, context.now());
  if (fault) return { gate, state: fault.state, evidence: [fault.meaning], steps: [fault.step] };
  for (const [other, its] of await answersOfSameServer(evidence, gate, answers)) {
    if (its.state === 'works') return undefined;
    if (its.state === 'fails' && callFault(its.words)?.isServerWide) {
      const shared = `Webhook ${other.name} has the same server and caBundle, and a call to it failed: ${its.words}.`;
      return broken(its.words, fact('why', shared));
    }
  }
  return { what: `whether ${describeGate(gate)} answers`, why: answer?.why ?? whyUntried(gate) };
}

const inWords = (words: string[]): string => [words.slice(0, -1).join(', '), words.at(-1)].filter(Boolean).join(' or ');

/** An object has one finding of a reason, so the broken webhooks of one configuration share theirs. */
function blocking(
  all: Broken[],
  answers: Map<Gate, Answer>,
  namespaces: KubeObject[],
  focus: string | undefined,
): Finding[] {
  return [...groupBy(all, ({ gate }) => [objectId(gate.object)]).values()].flatMap((own) =>
    own.slice(0, 1).map(({ gate, state }) => {
      const gates = own.map((each) => each.gate);
      const noun = gate.stage === 'policy' ? 'policy' : 'webhook';
      const subject = `${noun === 'policy' ? 'Admission policy' : 'Webhook'} ${gate.name}`;
      const writes = inWords([...new Set(gates.flatMap((each) => each.writes))]);
      const hit = namespaces.filter(({ metadata }) => gates.some((each) => applies(each, metadata.labels)));
      const names = hit.map(({ metadata }) => metadata.name);
      const others = [...new Set(gates.map(({ name }) => name))].slice(1);
      const doubt = gates.some(({ conditional }) => conditional) ? ', if its conditions hold' : '';
      const isSure = gates.some((each) => !each.conditional || answers.get(each)?.state === 'fails');
      return finding('AdmissionBlocking', gate.object, {
        title: `${subject} ${isSure ? 'blocks' : 'may block'} namespaces: it ${state}`,
        state,
        namespaces: focus === undefined ? undefined : [focus],
        evidence: [
          fact('effect', `${subject} fails closed, so no namespace that it matches can be ${writes}${doubt}.`),
          ...uniqueBy(
            own.flatMap(({ evidence }) => evidence),
            ({ label, text }) => (label === 'why' ? label : text),
          ),
          others.length > 0 && fact('webhooks', `Webhook ${someOf(others, 5)} in the same configuration fails too.`),
          focus === undefined &&
            names.length > 0 &&
            fact('matches', `The ${noun} matches ${counted(names.length, 'existing namespace')}: ${someOf(names, 5)}.`),
        ],
        steps: uniqueBy(
          own.flatMap(({ steps }) => steps),
          ({ text, command }) => `${text} ${command}`,
        ),
      });
    }),
  );
}

async function namespacesInView(evidence: Evidence): Promise<KubeObject[]> {
  const { context } = evidence;
  const { namespace: name } = context.focus;
  const listed = context.gap(Namespaces) ? [] : await evidence.list(Namespaces, { metadataOnly: true });
  if (name === undefined) return listed ?? [];
  if (!context.gap(Namespaces)) return listed?.filter(({ metadata }) => metadata.name === name) ?? [];
  const own = await evidence.get(Namespaces, { name });
  return own.state === 'found' ? [own.value] : [];
}

/**
 * Finds the webhooks and policies that fail closed on namespaces, and are broken. One that only refuses is working. It
 * makes dry runs, so only a command runs it, and never for a gate whose finding is silenced. The report already says
 * that the webhooks in `doubted` may be down, so those are not listed as unchecked too. `only` narrows it to
 * the gates of some namespaces.
 */
export const blockedNamespaces =
  ({ silence }: DeletionConfig, doubted: ObjectRef[] = [], only?: string[]): Check =>
  async (context) => {
    // The survey has said so if the webhooks cannot be listed, and whoever may not list those may not list policies.
    if (WEBHOOK_KINDS.every((kind) => context.gap(kind))) return {};
    const evidence = new Evidence(context);
    const { namespace: focus } = context.focus;
    const policies = await policyGates(evidence);
    const all = [...webhookGates(context), ...policies];
    if (all.length === 0) return { unchecked: evidence.unchecked };

    const namespaces = (await namespacesInView(evidence)).filter(
      ({ metadata }) => only?.includes(metadata.name) ?? true,
    );
    const matched = (gate: Gate): KubeObject[] => namespaces.filter(({ metadata }) => applies(gate, metadata.labels));
    const coversNewOnes = (gate: Gate): boolean =>
      focus === undefined && !only && (labelsFor(gate) !== undefined || context.gap(Namespaces) !== undefined);
    const gates = all
      .filter(({ object }) => !isSilenced({ reason: 'AdmissionBlocking', object }, silence))
      .filter((gate) => coversNewOnes(gate) || matched(gate).length > 0);
    // A real namespace's labels may name a real Tenant, so they are used only if nothing else tells of the server.
    const usualLabels = async (gate: Gate, known: Map<Gate, Answer>): Promise<Labels> =>
      (await answersOfSameServer(evidence, gate, known)).some(([, { state }]) => state === 'works')
        ? undefined
        : matched(gate)
            .map(({ metadata }) => withoutName(metadata.labels))
            .sort((a, b) => Object.keys(b).length - Object.keys(a).length)[0];
    const answers = await tryGates(context.api, gates, usualLabels);

    // The diagnosis of a Terminating namespace names each webhook that may hold it.
    const isDiagnosed = focus !== undefined && namespaces[0]?.metadata.deletionTimestamp !== undefined;
    const judgements = present(
      await Promise.all(
        gates.map(async (gate) => {
          const policy = policies.find((each) => each === gate);
          const judged = policy ? judgePolicy(policy, answers.get(gate)) : await judgeWebhook(evidence, gate, answers);
          const isSaid = isDiagnosed || doubted.some((each) => objectId(each) === objectId(gate.object));
          return judged && 'why' in judged && isSaid ? undefined : judged;
        }),
      ),
    );
    return {
      findings: blocking(
        judgements.filter((each) => 'gate' in each),
        answers,
        namespaces,
        focus,
      ),
      unchecked: [...judgements.filter((each) => 'why' in each), ...evidence.unchecked],
    };
  };

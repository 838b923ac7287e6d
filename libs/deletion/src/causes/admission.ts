import { Definitions } from '@tenure/events';
import { fact, kubectl, next, refTo, type Cause, type NextStep, type ObjectRef } from '@tenure/findings';
import { groupOf, keyOf, qualifiedPlural, resource, type Resource } from '@tenure/kube';
import { command } from '@tenure/text';
import { callFault } from '../admission/call-faults';
import type { Contents } from '../read/contents';
import type { Item } from '../read/item';
import type { Evidence } from '../read/evidence';
import { describeService, isDead, serviceHealth, serviceSteps, type ServiceHealth } from '../read/service-health';
import { cause, RETRIES, type Explained } from './cause';
import type { Failure } from './conditions';
import { dropConversion, removeWebhooks } from './removals';
import {
  allWebhooks,
  configurationRef,
  intercepts,
  selects,
  WEBHOOK_KINDS,
  webhookSource,
  type Labels,
  type Registered,
} from './webhooks';

export const POLICIES = resource(
  'admissionregistration.k8s.io/v1',
  'ValidatingAdmissionPolicy',
  'validatingadmissionpolicies',
  'cluster',
);

/** `words` is the error of a call that failed. A server that shows a bad certificate is up, and needs other steps. */
export function outageSteps(
  { kind, configuration, webhook: { service } }: Registered,
  health: ServiceHealth,
  words = '',
): NextStep[] {
  const fault = isDead(health) ? undefined : callFault(words);
  if (fault)
    return [
      next.reads("See the webhook's clientConfig.", kubectl('get', kind, configuration, '-o', 'yaml')),
      fault.step,
    ];
  if (!service)
    return [
      next.reads("See the webhook's URL.", kubectl('describe', kind, configuration)),
      next.repairs('Bring back the server at that URL.'),
    ];
  return serviceSteps(
    service,
    health,
    removeWebhooks(kind, configuration, (each) => keyOf(each) === keyOf(service)),
  );
}

const meetDemand = (what: string, describe: string): NextStep[] => [
  next.reads(`See the ${what}'s rules.`, describe),
  next.repairs(`Do what the ${what} asks, or ask its owner to exempt the namespace.`),
];

/** The conditions name a webhook, and not the configuration that holds it. */
export async function webhookCause(
  evidence: Evidence,
  failure: Extract<Failure, { webhook: string }>,
  namespace: ObjectRef,
  labels: Labels,
): Promise<Cause> {
  const { context } = evidence;
  const namesakes = allWebhooks(context).filter(({ webhook }) => webhook.name === failure.webhook);
  const registered = namesakes.find(({ webhook }) => selects(webhook.namespaceSelector, labels)) ?? namesakes[0];
  const source = webhookSource(failure.webhook);
  const refuses = failure.type === 'refusal';
  const account = {
    source,
    title: `Webhook ${failure.webhook} ${refuses ? 'refuses a deletion' : 'is in an outage, and blocks deletions'}`,
    state: refuses ? 'refuses the deletion' : 'does not answer',
  };
  const why = fact(
    'why',
    refuses
      ? `The webhook says: "${failure.words}".`
      : `The webhook fails closed, and the call failed: ${failure.words}.`,
  );
  if (!registered) {
    const removed = WEBHOOK_KINDS.every((kind) => !context.gap(kind));
    const find = command('kubectl', 'get', WEBHOOK_KINDS.map(({ plural }) => plural).join(','), '-o', 'yaml');
    const step = removed
      ? next.reads(`Wait: the webhook has since been removed. ${RETRIES}`)
      : next.reads("Find the webhook's configuration.", find);
    return cause('AdmissionBlocking', namespace, { ...account, evidence: [why], steps: [step] });
  }
  const { kind, configuration, webhook } = registered;
  const { service } = webhook;
  if (refuses)
    return cause('AdmissionBlocking', configurationRef(registered), {
      ...account,
      evidence: [why, service && fact('service', `The webhook's Service is ${keyOf(service)}.`)],
      steps: meetDemand('webhook', kubectl('describe', kind, configuration)),
    });
  const health = service ? await serviceHealth(evidence, service) : 'unknown';
  return cause('AdmissionBlocking', configurationRef(registered), {
    ...account,
    evidence: [why, callFault(failure.words)?.meaning ?? (service && describeService(service, health))],
    steps: outageSteps(registered, health, failure.words),
  });
}

export function policyCause({ policy: name, binding, words }: Extract<Failure, { type: 'policy' }>): Cause {
  return cause('AdmissionBlocking', refTo(POLICIES, { name }), {
    title: `Admission policy ${name} refuses a deletion`,
    state: 'refuses the deletion',
    evidence: [
      binding && fact('binding', `The policy applies through binding ${binding}.`),
      fact('why', `The policy says: "${words}".`),
    ],
    steps: meetDemand('policy', kubectl('describe', POLICIES, { name })),
  });
}

const REFUSED = {
  DELETE: 'a deletion',
  UPDATE: 'the removal of a finalizer',
  finalize: "the last step of a namespace's deletion, which writes to namespaces/finalize",
};

/**
 * Webhooks that would be called for these objects, fail closed, and have no Service to answer. No condition reports
 * these.
 */
export async function deadWebhooks(
  evidence: Evidence,
  operation: 'UPDATE' | 'DELETE',
  items: Item[],
  labels: Labels,
  subresource?: 'finalize',
): Promise<Explained[]> {
  const causes: Explained[] = [];
  for (const registered of allWebhooks(evidence.context)) {
    const { webhook } = registered;
    const { name, service, failsClosed, conditional } = webhook;
    const called = (item: Item): boolean => intercepts(webhook, operation, item, labels, subresource);
    if (!service || !failsClosed || !items.some(called)) continue;
    const health = await serviceHealth(evidence, service);
    if (!isDead(health)) continue;
    const refused = REFUSED[subresource ?? operation];
    causes.push(
      cause('AdmissionBlocking', configurationRef(registered), {
        source: webhookSource(name),
        title: `Webhook ${name} is in an outage, and blocks deletions`,
        state: 'does not answer',
        evidence: [
          fact(
            'effect',
            `The webhook fails closed, so it would refuse ${refused}${conditional ? ', if its matchConditions hold' : ''}.`,
          ),
          describeService(service, health),
        ],
        steps: outageSteps(registered, health),
      }),
    );
  }
  return causes;
}

export async function conversionCause(
  evidence: Evidence,
  type: Pick<Resource, 'apiVersion' | 'kind' | 'plural'>,
  words: string,
): Promise<Explained> {
  const id = { name: qualifiedPlural(type) };
  const definition = evidence.context.get(Definitions, id);
  const service = definition.state === 'found' ? definition.value.conversionService : undefined;
  const health = service ? await serviceHealth(evidence, service) : 'unknown';
  return cause('ConversionWebhookFailing', refTo(Definitions, id), {
    title: `${type.kind} objects cannot be read or deleted, because their conversion webhook fails`,
    state: 'conversion fails',
    evidence: [fact('why', `The call failed: ${words}.`), service && describeService(service, health)],
    steps: service
      ? serviceSteps(service, health, dropConversion(id, service))
      : [
          next.reads('See where the conversion webhook runs.', kubectl('describe', Definitions, id)),
          next.repairs('Bring back the conversion webhook.'),
        ],
  });
}

/**
 * Returns no cause if the objects can be listed now, because the condition that blamed the webhook is then out of date.
 */
export async function conversionCauses(
  evidence: Evidence,
  { apiVersion, kind, words }: Extract<Failure, { type: 'conversion' }>,
  { kinds, read }: Pick<Contents, 'kinds' | 'read'>,
): Promise<Explained[]> {
  const served = kinds.find((each) => each.kind === kind && groupOf(each.apiVersion) === groupOf(apiVersion));
  const type = served ?? { apiVersion, kind, plural: kind.toLowerCase() };
  return read.has(qualifiedPlural(type)) ? [] : [await conversionCause(evidence, type, words)];
}

import { Definitions } from '@tenure/events';
import { kubectl, refTo, type Cause, type ObjectRef } from '@tenure/findings';
import { groupOf, keyOf, qualifiedPlural, resource, type Resource } from '@tenure/kube';
import { command, sentences } from '@tenure/text';
import type { Contents } from '../read/contents';
import type { Item } from '../read/item';
import type { Evidence } from '../read/evidence';
import { describeService, isDead, serviceHealth, serviceRemedy, type ServiceHealth } from '../read/service-health';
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

export function outageRemedy({ kind, configuration, webhook: { service } }: Registered, health: ServiceHealth): string {
  if (!service) return `Bring back the server at its URL. See that: ${kubectl('describe', kind, configuration)}`;
  const removal = removeWebhooks(kind, configuration, (each) => keyOf(each) === keyOf(service));
  return serviceRemedy(service, health, removal);
}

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
  const what =
    failure.type === 'refusal'
      ? `Webhook ${failure.webhook} refuses a deletion: "${failure.words}".`
      : `Webhook ${failure.webhook} is in an outage, and fails closed: ${failure.words}.`;
  if (!registered) {
    const removed = WEBHOOK_KINDS.every((kind) => !context.gap(kind));
    const find = command('kubectl', 'get', WEBHOOK_KINDS.map(({ plural }) => plural).join(','), '-o', 'yaml');
    const remedy = removed ? `It has since been removed. ${RETRIES}` : `Find its configuration: ${find}`;
    return cause('AdmissionBlocking', namespace, { source, message: what, remedy });
  }
  const { kind, configuration, webhook } = registered;
  const { service } = webhook;
  if (failure.type === 'refusal') {
    return cause('AdmissionBlocking', configurationRef(registered), {
      source,
      message: sentences(what, service && `Its Service is ${service.namespace}/${service.name}.`),
      remedy: `Meet its demand, or ask its owner to exempt the namespace. See its rules: ${kubectl('describe', kind, configuration)}`,
    });
  }
  const health = service ? await serviceHealth(evidence, service) : 'unknown';
  return cause('AdmissionBlocking', configurationRef(registered), {
    source,
    message: sentences(what, service && describeService(service, health)),
    remedy: outageRemedy(registered, health),
  });
}

export function policyCause({ policy: name, binding, words }: Extract<Failure, { type: 'policy' }>): Cause {
  return cause('AdmissionBlocking', refTo(POLICIES, { name }), {
    message: `Policy ${name}${binding ? `, through binding ${binding},` : ''} refuses a deletion: "${words}".`,
    remedy: `Meet its demand, or ask its owner to exempt the namespace. See its rules: ${kubectl('describe', POLICIES, { name })}`,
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
        message: sentences(
          `Webhook ${name} is in an outage, and fails closed, so it would refuse ${refused}${conditional ? ', if its matchConditions hold' : ''}.`,
          describeService(service, health),
        ),
        remedy: outageRemedy(registered, health),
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
    message: sentences(
      `Its ${type.kind} objects cannot be read or deleted, because its conversion webhook fails: ${words}.`,
      service && describeService(service, health),
    ),
    remedy: service
      ? serviceRemedy(service, health, dropConversion(id, service))
      : `Bring back its conversion webhook. See where that is: ${kubectl('describe', Definitions, id)}`,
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

import type { V1LabelSelector } from '@kubernetes/client-node';
import type { CacheReader } from '@tenure/bus';
import {
  MutatingWebhooks,
  ValidatingWebhooks,
  type Kind,
  type LabelSelector,
  type Webhook,
  type WebhookConfiguration,
} from '@tenure/events';
import { refTo, type Cause } from '@tenure/findings';
import { groupOf } from '@tenure/kube';
import type { Item } from '../read/item';

export const WEBHOOK_KINDS = [ValidatingWebhooks, MutatingWebhooks];

export interface Registered {
  kind: Kind;
  configuration: WebhookConfiguration;
  webhook: Webhook;
}

export type Labels = Record<string, string> | undefined;

export const allWebhooks = (cache: CacheReader): Registered[] =>
  WEBHOOK_KINDS.flatMap((kind) =>
    cache
      .list(kind)
      .flatMap((configuration) => configuration.webhooks.map((webhook) => ({ kind, configuration, webhook }))),
  );

export const webhookSource = (name: string): string => `webhook ${name}`;

export const configurationRef = ({ kind, configuration }: Registered): Cause['object'] => refTo(kind, configuration);

/** A selector as an object has it, where an expression such as `Exists` has no `values`. */
export const selectorOf = ({ matchLabels, matchExpressions = [] }: V1LabelSelector = {}): LabelSelector => ({
  matchLabels,
  matchExpressions: matchExpressions.map(({ key, operator, values = [] }) => ({ key, operator, values })),
});

export function selects({ matchLabels = {}, matchExpressions = [] }: LabelSelector = {}, labels: Labels = {}): boolean {
  return (
    Object.entries(matchLabels).every(([key, value]) => labels[key] === value) &&
    matchExpressions.every(({ key, operator, values }) => {
      const present = Object.hasOwn(labels, key);
      if (operator === 'Exists' || operator === 'DoesNotExist') return present === (operator === 'Exists');
      return (present && values.includes(labels[key] ?? '')) === (operator === 'In');
    })
  );
}

/** Whether the API server would call the webhook. Versions are not compared: by default it converts between them. */
export function intercepts(
  { rules, namespaceSelector, objectSelector }: Webhook,
  operation: 'CREATE' | 'UPDATE' | 'DELETE',
  { type, object }: Item,
  namespaceLabels: Labels,
  subresource?: string,
): boolean {
  const suffix = subresource ? `/${subresource}` : '';
  const names = [type.plural, '*'].flatMap((plural) => [plural + suffix, `${plural}/*`]);
  const has = (values: string[], wanted: string): boolean => values.includes('*') || values.includes(wanted);
  return (
    // A namespace selector does not apply to an object at cluster scope, unless that is a Namespace.
    ((!type.namespaced && type.plural !== 'namespaces') || selects(namespaceSelector, namespaceLabels)) &&
    selects(objectSelector, object.metadata.labels) &&
    rules.some(
      ({ operations, apiGroups, resources, scope = '*' }) =>
        has(operations, operation) &&
        has(apiGroups, groupOf(type.apiVersion)) &&
        names.some((name) => resources.includes(name)) &&
        has([scope], type.namespaced ? 'Namespaced' : 'Cluster'),
    )
  );
}

// A gate is a webhook or a policy that fails closed, and that some write to a Namespace must pass.
import type { CacheReader } from '@tenure/bus';
import { MutatingWebhooks, Namespaces, type LabelSelector, type Webhook } from '@tenure/events';
import { present, type ObjectRef } from '@tenure/findings';
import type { KubeObject } from '@tenure/kube';
import { allWebhooks, configurationRef, intercepts, selects, type Labels, type Registered } from '../causes/webhooks';

export type Write = 'created' | 'changed' | 'deleted';

export interface Gate {
  /** The name by which the API server's errors call it. */
  name: string;
  /** Its webhook configuration, or the policy itself. */
  object: ObjectRef;
  /** Mutating webhooks run first, one after another. Policies run next, and validating webhooks last. */
  stage: 'mutating' | 'policy' | 'validating';
  writes: Write[];
  /** On a Namespace, an object selector and a namespace selector both look at its own labels. */
  selectors: LabelSelector[];
  /** It has `matchConditions`, so a request that passes may not have been shown to it. */
  conditional: boolean;
  /** Not set for a policy. */
  registered?: Registered;
}

export const NAME_LABEL = 'kubernetes.io/metadata.name';

const ANY = { type: Namespaces, object: { metadata: {} } as KubeObject };

/** The last step of a deletion is a write to `finalize`. A webhook on `status` alone holds nothing. */
export function writesOf(webhook: Webhook): Write[] {
  const unselective = { ...webhook, namespaceSelector: undefined, objectSelector: undefined };
  const covers = (operation: 'CREATE' | 'UPDATE' | 'DELETE', subresource?: string): boolean =>
    intercepts(unselective, operation, ANY, {}, subresource);
  return present<Write>([
    covers('CREATE') && 'created',
    covers('UPDATE') && 'changed',
    (covers('DELETE') || covers('UPDATE', 'finalize')) && 'deleted',
  ]);
}

export const webhookGates = (cache: CacheReader): Gate[] =>
  allWebhooks(cache).flatMap((registered): Gate[] => {
    const { webhook, kind } = registered;
    const writes = webhook.failsClosed ? writesOf(webhook) : [];
    if (writes.length === 0) return [];
    return [
      {
        ...{ name: webhook.name, object: configurationRef(registered), writes, registered },
        stage: kind === MutatingWebhooks ? 'mutating' : 'validating',
        selectors: present([webhook.namespaceSelector, webhook.objectSelector]),
        conditional: webhook.conditional,
      },
    ];
  });

export const applies = ({ selectors }: Pick<Gate, 'selectors'>, labels: Labels): boolean =>
  selectors.every((selector) => selects(selector, labels));

/** Whether a trial with these labels is shown to the gate. No selector names a trial namespace, whose name is random. */
export const isTried = (gate: Pick<Gate, 'selectors' | 'writes'>, labels: Labels): boolean =>
  gate.writes.includes('created') && applies(gate, { ...labels, [NAME_LABEL]: '?' });

/** The fewest labels with which a trial is shown to the gate. Nothing if the gate chooses namespaces by name. */
export function labelsFor(gate: Pick<Gate, 'selectors' | 'writes'>): Labels {
  const labels: Record<string, string> = {};
  const expressions = gate.selectors.flatMap(({ matchExpressions = [] }) => matchExpressions);
  for (const { key, operator } of expressions) {
    if (operator !== 'In' && operator !== 'Exists') continue;
    const own = expressions.filter((each) => each.key === key);
    const value = [...own.flatMap(({ values }) => values), 'true', 'tenure-dry-run'].find((each) =>
      selects({ matchExpressions: own }, { [key]: each }),
    );
    if (value !== undefined) labels[key] = value;
  }
  for (const { matchLabels } of gate.selectors) Object.assign(labels, matchLabels);
  return isTried(gate, labels) ? withoutName(labels) : undefined;
}

export const withoutName = (labels: Labels = {}): Record<string, string> =>
  Object.fromEntries(Object.entries(labels).filter(([key]) => key !== NAME_LABEL));

import type { CacheReader } from '@tenure/bus';
import { Namespaces } from '@tenure/events';
import { fact, kubectl, next } from '@tenure/findings';
import { keyOf, type KubeObject } from '@tenure/kube';
import type { Evidence } from '../read/evidence';
import { describeService, isDead, serviceHealth } from '../read/service-health';
import { outageSteps } from './admission';
import { cause, type Explained } from './cause';
import { allWebhooks, configurationRef, intercepts, webhookSource, type Registered } from './webhooks';

/** The namespace controller writes its conditions to `status`, and ends a deletion by a write to `finalize`. */
const SUBRESOURCES = ['status', 'finalize'] as const;

export interface NamespaceWebhook extends Registered {
  covers: (typeof SUBRESOURCES)[number][];
}

/** The webhooks that the namespace controller's writes to this Namespace must pass. No condition ever names one. */
export function namespaceWebhooks(cache: CacheReader, object: KubeObject): NamespaceWebhook[] {
  return allWebhooks(cache).flatMap((registered) => {
    const covers = SUBRESOURCES.filter((subresource) =>
      intercepts(registered.webhook, 'UPDATE', { type: Namespaces, object }, object.metadata.labels, subresource),
    );
    return covers.length > 0 ? { ...registered, covers } : [];
  });
}

/**
 * A dry run changes nothing, and fails with the webhook's own message. Tenure only prints it, because it needs the
 * right to patch.
 */
const askWebhook = ({ metadata }: KubeObject): string =>
  kubectl('patch', Namespaces, metadata, '--subresource=status', '--type=merge', '-p', '{}', '--dry-run=server');

/** Names a webhook that may be down or may refuse. `symptom` is a sentence that says why it is suspected. */
export async function suspectCause(
  evidence: Evidence,
  suspect: NamespaceWebhook,
  namespace: KubeObject,
  symptom: string,
): Promise<Explained> {
  const { kind, configuration, webhook, covers } = suspect;
  const { name, service, failsClosed, conditional } = webhook;
  const health = service ? await serviceHealth(evidence, service) : 'unknown';
  const out = service && failsClosed && isDead(health);
  const doubt = `Without calling the webhook, Tenure cannot tell whether it ${failsClosed ? 'is down or refuses' : 'refuses'}.`;
  const look = covers.includes('status')
    ? next.reads("See the webhook's answer. This dry run changes nothing.", askWebhook(namespace))
    : next.reads(
        "The log of kube-controller-manager has the webhook's answer. See the webhook's rules.",
        kubectl('describe', kind, configuration),
      );
  return cause('AdmissionBlocking', configurationRef(suspect), {
    source: webhookSource(name),
    title: `Webhook ${name} ${out ? 'is down, and blocks' : 'may block'} the deletion of namespaces`,
    state: out ? 'does not answer' : 'may be down, or refusing',
    evidence: [
      fact('sign', symptom),
      fact(
        'why',
        `The namespace controller's writes to ${covers.map((each) => `namespaces/${each}`).join(' and ')} must pass webhook ${name}${conditional ? ', if its matchConditions hold' : ''}.`,
      ),
      out
        ? describeService(service, health)
        : fact(
            'service',
            `The webhook is called ${service ? `through Service ${keyOf(service)}` : 'by URL'}. ${doubt}`,
          ),
    ],
    steps: out
      ? outageSteps(suspect, health)
      : [
          look,
          next.repairs('If the webhook is down, bring it back. If it refuses, do what it asks, or ask its owner.'),
        ],
  });
}

import type { CacheReader } from '@tenure/bus';
import { Namespaces } from '@tenure/events';
import { kubectl } from '@tenure/findings';
import { keyOf, type KubeObject } from '@tenure/kube';
import { sentences } from '@tenure/text';
import type { Evidence } from '../read/evidence';
import { describeService, isDead, serviceHealth } from '../read/service-health';
import { outageRemedy } from './admission';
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
  const doubt = `Reading cannot show whether it ${failsClosed ? 'is down or refuses' : 'refuses'}.`;
  const see = covers.includes('status')
    ? `This dry run changes nothing, and fails with the answer that you get: ${askWebhook(namespace)}`
    : `The log of kube-controller-manager has its answer. See its rules: ${kubectl('describe', kind, configuration)}`;
  return cause('AdmissionBlocking', configurationRef(suspect), {
    source: webhookSource(name),
    message: sentences(
      symptom,
      `The namespace controller's writes to ${covers.map((each) => `namespaces/${each}`).join(' and ')} must pass webhook ${name}${conditional ? ', if its matchConditions hold' : ''}.`,
      out
        ? describeService(service, health)
        : `It is called ${service ? `through Service ${keyOf(service)}` : 'by URL'}. ${doubt}`,
    ),
    remedy: out
      ? outageRemedy(suspect, health)
      : `If it is down, bring it back. If it refuses, meet its demand or ask its owner. ${see}`,
  });
}

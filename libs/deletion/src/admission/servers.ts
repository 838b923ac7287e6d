// What can be told of a webhook that no trial has reached.
import { X509Certificate } from 'node:crypto';
import type { V1ValidatingWebhookConfiguration } from '@kubernetes/client-node';
import type { KubeObject, Raw } from '@tenure/kube';
import type { Evidence } from '../read/evidence';
import { EXPIRED_BUNDLE, UNUSABLE_BUNDLE, type CallFault } from './call-faults';
import type { Gate } from './gates';
import type { Answer } from './trials';

/** Webhooks with the same address and caBundle stand or fall together. */
export interface Server {
  address: string;
  caBundle: string;
}

/** A URL's path may hold a token, so only its host is kept. */
function serversIn(object: KubeObject): (Server & { key: string })[] {
  const { metadata, webhooks = [] } = object as Raw<V1ValidatingWebhookConfiguration>;
  return webhooks.map(({ name, clientConfig: { service, url = '', caBundle = '' } }) => ({
    key: `${metadata.name}/${name}`,
    address: service ? `${service.namespace}/${service.name}:${service.port}` : (url.split('/')[2] ?? ''),
    caBundle,
  }));
}

export async function serverOf(evidence: Evidence, { registered, object, name }: Gate): Promise<Server | undefined> {
  const listed = registered && (await evidence.collect('servers', registered.kind, {}, serversIn));
  return listed && 'objects' in listed ? listed.objects.find(({ key }) => key === `${object.name}/${name}`) : undefined;
}

/** What the trials have shown of the webhooks that have this one's server and caBundle. */
export async function answersOfSameServer(
  evidence: Evidence,
  gate: Gate,
  answers: Map<Gate, Answer>,
): Promise<[Gate, Answer][]> {
  const own = await serverOf(evidence, gate);
  if (!own) return [];
  const known = [...answers].filter(([, { state }]) => state !== 'unknown');
  const servers = await Promise.all(known.map(([other]) => serverOf(evidence, other)));
  return known.filter((_, at) => servers[at]?.address === own.address && servers[at].caBundle === own.caBundle);
}

/** A fault that the caBundle shows by itself. With no caBundle, the API server trusts its system's CAs. */
export function bundleFault(caBundle: string, now: number): CallFault | undefined {
  if (caBundle === '') return undefined;
  const text = Buffer.from(caBundle, 'base64').toString();
  const blocks = text.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g);
  if (!blocks) return UNUSABLE_BUNDLE;
  try {
    return blocks.every((pem) => Date.parse(new X509Certificate(pem).validTo) < now) ? EXPIRED_BUNDLE : undefined;
  } catch {
    // Go may accept a certificate that Node does not.
    return undefined;
  }
}

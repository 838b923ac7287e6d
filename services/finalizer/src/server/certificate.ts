import { createSecureContext } from 'node:tls';
import type { V1Secret } from '@kubernetes/client-node';
import { lookUp, type ErrorReason } from '@tenure/errors';
import { keyOf, resource, type KubeReader, type ObjectId, type OptionalRights, type Raw } from '@tenure/kube';
import { Obstacle, unreadable } from '../obstacle';

const SECRETS = resource('v1', 'Secret', 'secrets', 'namespaced');

export interface Certificate {
  ca: Buffer;
  cert: Buffer;
  key: Buffer;
}

/** Read for each connection, so a rotated one is used at once. No error quotes anything that the Secret holds. */
export async function readCertificate(api: KubeReader, rights: OptionalRights, id: ObjectId): Promise<Certificate> {
  const unusable = (reason: ErrorReason, what: string): Obstacle =>
    new Obstacle(
      'Transient',
      reason,
      `the client certificate, Secret ${keyOf(id)}, ${what}`,
      'Have cert-manager issue it again. Tenure keeps trying.',
    );
  const secret = await lookUp(rights.require(api, 'get', SECRETS, id).then(() => api.get<Raw<V1Secret>>(SECRETS, id)));
  if (secret.state === 'unknown') throw unreadable(secret.error);
  if (secret.state === 'absent') throw unusable('CertificateMissing', 'is missing');
  const part = (key: string): Buffer => {
    const value = secret.value.data?.[key];
    if (!value) throw unusable('CertificateInvalid', `has no ${key}`);
    return Buffer.from(value, 'base64');
  };
  const certificate = { ca: part('ca.crt'), cert: part('tls.crt'), key: part('tls.key') };
  try {
    createSecureContext(certificate);
  } catch {
    throw unusable('CertificateInvalid', 'does not hold a certificate and its key in PEM');
  }
  return certificate;
}

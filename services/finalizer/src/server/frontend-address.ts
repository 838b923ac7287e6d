import type { Addresses } from '@tenure/deletion/temporal';
import type { TemporalCluster } from '@tenure/events';
import { isNamespaceName, keyOf, type ObjectId } from '@tenure/kube';
import { Obstacle } from '../obstacle';

const FRONTEND_PORT = 7233;
const INTERNAL_FRONTEND_PORT = 7236;

export interface Frontend {
  /** The TemporalCluster, as `NAMESPACE/NAME`. */
  cluster: string;
  address: string;
  /** The service mesh that adds the TLS, such as `istio`. */
  mesh?: string;
  tls?: { secret: ObjectId; serverName: string };
}

export const describeFrontend = ({ cluster, address }: Frontend): string =>
  `the frontend of TemporalCluster ${cluster} (${address})`;

/**
 * The Service that the operator dials, with `.svc` added. Without that, a cluster in a namespace called `dev` or `com`
 * would name a host on the Internet wherever its Service does not resolve.
 */
function serviceAddress(cluster: TemporalCluster): string {
  const { name, namespace = '', internalFrontend, mtlsProvider, frontendPort } = cluster;
  const [service, port] =
    internalFrontend && mtlsProvider === undefined
      ? [`${name}-internal-frontend-headless`, internalFrontend.port ?? INTERNAL_FRONTEND_PORT]
      : [`${name}-frontend`, frontendPort ?? FRONTEND_PORT];
  if (!isNamespaceName(service) || !Number.isInteger(port) || port < 1 || port > 65_535) {
    const message = `TemporalCluster ${keyOf(cluster)} has no valid address: no Service can be ${service}, on port ${port}`;
    throw new Obstacle(
      'Terminal',
      'InvalidAddress',
      message,
      'Correct the TemporalCluster, or give its address in temporal.addresses.',
    );
  }
  return `${service}.${namespace}.svc:${port}`;
}

export function frontendOf(cluster: TemporalCluster, addresses: Addresses): Frontend {
  const { name, namespace = '' } = cluster;
  return {
    cluster: keyOf(cluster),
    address: addresses[keyOf(cluster)] ?? serviceAddress(cluster),
    ...(cluster.mtlsProvider !== undefined &&
      cluster.mtlsProvider !== 'cert-manager' && { mesh: cluster.mtlsProvider }),
    ...(cluster.mtlsProvider === 'cert-manager' && {
      tls: {
        secret: { namespace, name: `${name}-frontend-certificate` },
        serverName: `${name}-frontend.${namespace}.svc.cluster.local`,
      },
    }),
  };
}

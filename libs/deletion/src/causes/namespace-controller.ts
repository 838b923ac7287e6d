import type { V1Lease } from '@kubernetes/client-node';
import { Namespaces } from '@tenure/events';
import { fact, next, refTo } from '@tenure/findings';
import { LEASES, type KubeObject, type Raw } from '@tenure/kube';
import { command } from '@tenure/text';
import type { Evidence } from '../read/evidence';
import { cause, type Explained } from './cause';

const LEASE = { namespace: 'kube-system', name: 'kube-controller-manager' };
const ONLY_THAT = `metadata.name=${LEASE.name}`;
/** Longer than a change of leader takes, and than the age of a shared read. */
const LAPSED_MS = 60_000;

/** Whether kube-controller-manager has stopped renewing its Lease. False if the Lease is missing or unreadable. */
export async function hasLapsed(evidence: Evidence): Promise<boolean> {
  const listed = await evidence.tryList(LEASES, { namespace: LEASE.namespace, fieldSelector: ONLY_THAT });
  const leases = 'objects' in listed ? (listed.objects as Raw<V1Lease>[]) : [];
  return leases.some(
    ({ metadata, spec }) =>
      metadata.name === LEASE.name && evidence.context.now() - Date.parse(spec?.renewTime ?? '') > LAPSED_MS,
  );
}

export function stalledCause({ metadata }: KubeObject, why: string): Explained {
  const lease = command('kubectl', 'get', 'leases', '-n', LEASE.namespace, '--field-selector', ONLY_THAT, '-o', 'yaml');
  return cause('NamespaceControllerStalled', refTo(Namespaces, metadata), {
    source: 'the namespace controller',
    title: `Kubernetes' namespace controller is not finishing namespace ${metadata.name}`,
    state: 'waits for the namespace controller',
    evidence: [fact('why', why)],
    steps: [
      next.reads('See when kube-controller-manager last renewed its Lease.', lease),
      next.repairs('If this lasts, check that kube-controller-manager is running, and read its log.'),
    ],
  });
}

import type { V1EndpointSlice, V1Service } from '@kubernetes/client-node';
import { Namespaces, type ServiceRef } from '@tenure/events';
import { fact, next, type LabelledFact, type NextStep } from '@tenure/findings';
import { keyOf, resource, type Raw } from '@tenure/kube';
import { command } from '@tenure/text';
import type { Evidence } from './evidence';

const SERVICES = resource('v1', 'Service', 'services', 'namespaced');
const SLICES = resource('discovery.k8s.io/v1', 'EndpointSlice', 'endpointslices', 'namespaced');
const SERVICE_LABEL = 'kubernetes.io/service-name';

export type ServiceHealth = 'gone' | 'down' | 'up' | 'unknown';

export async function serviceHealth(evidence: Evidence, ref: ServiceRef): Promise<ServiceHealth> {
  if (evidence.context.get(Namespaces, { name: ref.namespace }).state === 'absent') return 'gone';
  const service = await evidence.get<Raw<V1Service>>(SERVICES, ref);
  if (service.state !== 'found') return service.state === 'absent' ? 'gone' : 'unknown';
  if (service.value.spec?.type === 'ExternalName') return 'unknown';
  const slices = (await evidence.list(SLICES, { namespace: ref.namespace })) as Raw<V1EndpointSlice>[] | undefined;
  if (!slices) return 'unknown';
  const ready = slices
    .filter(({ metadata }) => metadata.labels?.[SERVICE_LABEL] === ref.name)
    // An empty list of endpoints comes as null.
    .flatMap(({ endpoints }) => (Array.isArray(endpoints) ? endpoints : []))
    .some(({ conditions }) => conditions?.ready !== false);
  return ready ? 'up' : 'down';
}

const HEALTH_WORDS: Record<ServiceHealth, string> = {
  gone: 'is gone',
  down: 'exists, but is down: it has no ready endpoint',
  up: 'has endpoints, but does not answer',
  unknown: 'does not answer',
};

/** Describes a Service to which a call is known to have failed. */
export const describeService = (ref: ServiceRef, health: ServiceHealth): LabelledFact =>
  fact('service', `Service ${keyOf(ref)} ${HEALTH_WORDS[health]}.`);

export const isDead = (health: ServiceHealth): boolean => health === 'gone' || health === 'down';

/** `ifGone` removes something, so it is offered only if the Service is gone and cannot be restarted. */
export function serviceSteps(
  ref: ServiceRef,
  health: ServiceHealth,
  ifGone: (condition: string) => NextStep,
): NextStep[] {
  if (health === 'gone')
    return [
      next.repairs(`Reinstall the program behind Service ${keyOf(ref)}.`),
      ifGone('Only if that program was removed for good'),
    ];
  return [
    next.reads("See the Service's Pods.", command('kubectl', 'get', 'pods,endpointslices', '-n', ref.namespace)),
    next.repairs(`Bring back the Pods behind Service ${keyOf(ref)}.`),
  ];
}

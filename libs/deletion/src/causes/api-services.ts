import { ApiServices, type ApiService } from '@tenure/events';
import { kubectl, refTo } from '@tenure/findings';
import { sentences } from '@tenure/text';
import type { Evidence } from '../read/evidence';
import { describeService, serviceHealth, serviceRemedy, type ServiceHealth } from '../read/service-health';
import { cause, RETRIES, type Explained } from './cause';
import { unregisterApi } from './removals';

/** By the reason that the API aggregator gives in the Available condition. */
const HEALTH: Record<string, ServiceHealth> = {
  ServiceNotFound: 'gone',
  EndpointsNotFound: 'down',
  MissingEndpoints: 'down',
  FailedDiscoveryCheck: 'up',
};

export function outageCause(apiService: ApiService): Explained {
  const { name, service, outage } = apiService;
  const reason = outage?.reason ?? '';
  const health = HEALTH[reason] ?? 'unknown';
  return cause('ApiServiceUnavailable', refTo(ApiServices, { name }), {
    message: sentences(
      `It is unavailable (${reason}), so no namespace can finish deleting, not even an empty one.`,
      service && describeService(service, health),
    ),
    remedy: service
      ? serviceRemedy(service, health, unregisterApi(apiService))
      : `See why: ${kubectl('describe', ApiServices, { name })}`,
  });
}

/** The aggregator's own check can pass while the discovery of the kinds behind it fails. */
async function staleCause(evidence: Evidence, apiService: ApiService): Promise<Explained> {
  const { name, service } = apiService;
  const health = service ? await serviceHealth(evidence, service) : 'unknown';
  return cause('ApiServiceUnavailable', refTo(ApiServices, { name }), {
    message: sentences(
      'It says that it is Available, yet its discovery fails, so no namespace can finish deleting.',
      service && describeService(service, health),
    ),
    remedy: service
      ? serviceRemedy(service, health, unregisterApi(apiService))
      : `See why: ${kubectl('describe', ApiServices, { name })}`,
  });
}

/** The APIServices that are unavailable now, and those that the namespace's conditions still blame. */
export async function apiServiceCauses(evidence: Evidence, undiscovered: string[] = []): Promise<Explained[]> {
  const { context } = evidence;
  const down = context.list(ApiServices).filter(({ outage }) => outage);
  const { unavailable } = await evidence.discovery();
  const blamed = undiscovered.map(async (apiVersion) => {
    const id = { name: apiVersion.split('/').reverse().join('.') };
    if (down.some(({ name }) => name === id.name)) return [];
    const registered = context.get(ApiServices, id);
    if (registered.state === 'found' && unavailable.includes(apiVersion)) return staleCause(evidence, registered.value);
    const now = {
      found: `It is available now. ${RETRIES} If this lasts: ${kubectl('describe', ApiServices, id)}`,
      absent: `It has since been removed. ${RETRIES}`,
      unknown: `See whether its Service is gone or only down: ${kubectl('describe', ApiServices, id)}`,
    };
    return cause('ApiServiceUnavailable', refTo(ApiServices, id), {
      message: `It did not answer the namespace controller, which cannot finish until it has seen ${apiVersion}.`,
      remedy: now[registered.state],
    });
  });
  return [...down.map(outageCause), ...(await Promise.all(blamed)).flat()];
}

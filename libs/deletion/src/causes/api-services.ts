import { ApiServices, type ApiService } from '@tenure/events';
import { fact, kubectl, next, refTo } from '@tenure/findings';
import type { Evidence } from '../read/evidence';
import { describeService, serviceHealth, serviceSteps, type ServiceHealth } from '../read/service-health';
import { cause, RETRIES, type Explained } from './cause';
import { unregisterApi } from './removals';

/** By the reason that the API aggregator gives in the Available condition. */
const HEALTH: Record<string, ServiceHealth> = {
  ServiceNotFound: 'gone',
  EndpointsNotFound: 'down',
  MissingEndpoints: 'down',
  FailedDiscoveryCheck: 'up',
};

function unavailableCause(apiService: ApiService, why: string, health: ServiceHealth): Explained {
  const { name, service, outage } = apiService;
  return cause('ApiServiceUnavailable', refTo(ApiServices, { name }), {
    title: `APIService ${name} is unavailable, so no namespace can finish deleting`,
    state: 'unavailable',
    began: outage?.since,
    evidence: [fact('why', why), service && describeService(service, health)],
    steps: service
      ? serviceSteps(service, health, unregisterApi(apiService))
      : [next.reads('See why it is unavailable.', kubectl('describe', ApiServices, { name }))],
  });
}

export function outageCause(apiService: ApiService): Explained {
  const reason = apiService.outage?.reason ?? '';
  const why = `Kubernetes reports ${reason}. Kubernetes waits for every API to answer before it removes a namespace, even an empty one.`;
  return unavailableCause(apiService, why, HEALTH[reason] ?? 'unknown');
}

/** The aggregator's own check can pass while the discovery of the kinds behind it fails. */
async function staleCause(evidence: Evidence, apiService: ApiService): Promise<Explained> {
  const health = apiService.service ? await serviceHealth(evidence, apiService.service) : 'unknown';
  return unavailableCause(apiService, 'The APIService says that it is Available, yet its discovery fails.', health);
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
      found: next.reads(
        `The APIService is available now. ${RETRIES} If the namespace stays, look at the APIService.`,
        kubectl('describe', ApiServices, id),
      ),
      absent: next.reads(`Wait: the APIService has since been removed. ${RETRIES}`),
      unknown: next.reads('See whether its Service is gone or only down.', kubectl('describe', ApiServices, id)),
    };
    return cause('ApiServiceUnavailable', refTo(ApiServices, id), {
      title: `APIService ${id.name} did not answer the namespace controller`,
      state: 'did not answer',
      evidence: [
        fact('effect', `The namespace controller cannot finish until it has listed the kinds of ${apiVersion}.`),
      ],
      steps: [now[registered.state]],
    });
  });
  return [...down.map(outageCause), ...(await Promise.all(blamed)).flat()];
}

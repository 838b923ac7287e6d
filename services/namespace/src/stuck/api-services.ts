import { Injectable } from '@nestjs/common';
import type { CacheReader } from '@tenure/bus';
import type { Context, Reconciler, Verdict } from '@tenure/controller';
import { known } from '@tenure/errors';
import { ApiServices, type ApiService } from '@tenure/events';
import { kubectl, refTo } from '@tenure/findings';
import type { ObjectId } from '@tenure/kube';
import { describeService, serviceRemedy, type ServiceHealth } from '../evidence/service-health';
import { finding } from '../manifest';
import { cause, RETRIES, sentences, type Explained } from './cause';
import { unregisterApi } from './removals';

/** An APIService is unavailable for a moment whenever it is new. */
const SETTLE_MS = 5000;

/** By the reason that the API aggregator gives in the Available condition. */
const HEALTH: Record<string, ServiceHealth> = {
  ServiceNotFound: 'gone',
  EndpointsNotFound: 'down',
  MissingEndpoints: 'down',
  FailedDiscoveryCheck: 'up',
};

function outageCause(apiService: ApiService): Explained {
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

/** The APIServices that are unavailable now, and those that the namespace's conditions still blame. */
export function apiServiceCauses(cache: CacheReader, undiscovered: string[] = []): Explained[] {
  const down = cache.list(ApiServices).filter(({ outage }) => outage);
  const blamed = undiscovered.flatMap((apiVersion) => {
    const id = { name: apiVersion.split('/').reverse().join('.') };
    if (down.some(({ name }) => name === id.name)) return [];
    const now = {
      found: `It is available now. ${RETRIES} If this lasts: ${kubectl('describe', ApiServices, id)}`,
      absent: `It has since been removed. ${RETRIES}`,
      unknown: `See whether its Service is gone or only down: ${kubectl('describe', ApiServices, id)}`,
    };
    return cause('ApiServiceUnavailable', refTo(ApiServices, id), {
      message: `It did not answer the namespace controller, which cannot finish until it has seen ${apiVersion}.`,
      remedy: now[cache.get(ApiServices, id).state],
    });
  });
  return [...down.map(outageCause), ...blamed];
}

/** Reports a dead APIService before any namespace is stuck behind it. */
@Injectable()
export class ApiServiceOutages implements Reconciler {
  readonly name = 'apiservice';
  readonly kind = ApiServices;
  readonly triggers = [];

  inspect(id: ObjectId, context: Context): Verdict {
    const apiService = known(context.get(ApiServices, id));
    if (!apiService?.outage) return {};
    const settlesInMs = Date.parse(apiService.outage.since ?? apiService.createdAt) + SETTLE_MS - context.now();
    if (!context.survey && settlesInMs > 0) return { requeueAfterMs: settlesInMs };
    const { object, message, remedy } = outageCause(apiService);
    return { findings: [finding('ApiServiceUnavailable', object, { message, remedy })] };
  }
}

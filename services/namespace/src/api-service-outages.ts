import { Injectable } from '@nestjs/common';
import type { Context, Reconciler, Verdict } from '@tenure/controller';
import { outageCause } from '@tenure/deletion';
import { known } from '@tenure/errors';
import { ApiServices } from '@tenure/events';
import type { ObjectId } from '@tenure/kube';
import { finding } from './manifest';

/** An APIService is unavailable for a moment whenever it is new. */
const SETTLE_MS = 5000;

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
    if (!context.policy.looksOnce && settlesInMs > 0) return { requeueAfterMs: settlesInMs };
    const outage = outageCause(apiService);
    return { findings: [finding('ApiServiceUnavailable', outage.object, { ...outage, causes: [] })] };
  }
}

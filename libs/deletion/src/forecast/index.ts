import { Namespaces } from '@tenure/events';
import type { RawNamespace } from '../read/contents';
import type { Evidence } from '../read/evidence';
import type { DeletionConfig } from '../settings';
import { decide } from './decide/decide';
import { gather } from './gather/gather';
import { findProtected } from './taken-along';
import type { Forecast, ForecastOptions } from './types';

export { cleanUpsAfter } from './clean-ups';
export { reach } from './decide/graph';
export { refusalByName } from './decide/refusals';
export { isInUse } from './decide/usages';
export { describeRisk, findingsOf, objections, warningsOf, type Allowances } from './judgement';
export { makerOf, slotOf } from './marks';
export { forecastTenant, membershipOf, type Membership, type TenantForecast } from './tenant';
export type * from './types';

/** Says what deleting a live namespace would destroy, leave behind, break or hang on, and in which order to do it. */
export async function forecastDeletion(
  evidence: Evidence,
  namespace: RawNamespace,
  config: DeletionConfig,
  options: ForecastOptions,
): Promise<Forecast> {
  const facts = await gather(evidence, namespace, config, options);
  const gone = options.going.filter((name) => evidence.context.get(Namespaces, { name }).state === 'absent');
  const forecast = decide(facts, config, { ...options, gone });
  const { refusals, failures } = await findProtected(evidence.context.api, forecast.breaks, config.namespace);
  return { ...forecast, refusals: [...forecast.refusals, ...refusals], failures: [...forecast.failures, ...failures] };
}

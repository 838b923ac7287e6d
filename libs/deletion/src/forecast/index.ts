import type { RawNamespace } from '../read/contents';
import type { Evidence } from '../read/evidence';
import type { DeletionConfig } from '../settings';
import { decide } from './decide/decide';
import { gather } from './gather/gather';
import type { Forecast, ForecastOptions } from './types';

export { cleanUpsAfter } from './clean-ups';
export { refusalByName } from './decide/refusals';
export { isInUse } from './decide/usages';
export { describeRisk, findingsOf, objections, warningsOf, type Allowances } from './judgement';
export { makerOf, slotOf } from './marks';
export type * from './types';

/** Says what deleting a live namespace would destroy, leave behind, break or hang on, and in which order to do it. */
export async function forecastDeletion(
  evidence: Evidence,
  namespace: RawNamespace,
  config: DeletionConfig,
  options: ForecastOptions,
): Promise<Forecast> {
  return decide(await gather(evidence, namespace, config), config, options);
}

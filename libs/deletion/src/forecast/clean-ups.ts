import { Catalogue } from '../catalogue/catalogue';
import type { Evidence } from '../read/evidence';
import { newStep } from './decide/order';
import { goesAfter } from './drivers';
import { deletingAfterClaims } from './gather/continuations';
import { Gatherer } from './gather/gatherer';
import { gatherVolumes } from './gather/volumes';
import type { Forecast } from './types';

/** The clean-ups that still go on for a namespace that has gone: those of its volumes, and of its Crossplane claims. */
export async function cleanUpsAfter(
  evidence: Evidence,
  name: string,
): Promise<Pick<Forecast, 'afterwards' | 'unchecked' | 'failures'>> {
  const gatherer = new Gatherer(evidence, new Catalogue(), name);
  const [{ volumes }, deleting] = await Promise.all([gatherVolumes(gatherer, []), deletingAfterClaims(gatherer)]);
  const items = [...volumes.filter((each) => goesAfter(name, each)).map(({ item }) => item), ...deleting];
  const { unchecked, failures } = gatherer;
  return { afterwards: items.map((item) => newStep(item, { action: 'await' })), unchecked, failures };
}

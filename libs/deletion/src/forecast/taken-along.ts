// A deletion can take other namespaces along. `--allow-breakage` accepts that, but never for one that is protected.
import { classify, isBug, type TenureError } from '@tenure/errors';
import { Namespaces } from '@tenure/events';
import { describeRef, refTo } from '@tenure/findings';
import type { KubeObject, KubeReader } from '@tenure/kube';
import { listNamespaces, sparingOf } from '../selection/select';
import type { Risk } from './types';

/** A pure function. `home` is Tenure's own namespace, if that is known. */
export function protectedAmong(breaks: Risk[], namespaces: KubeObject[], now: number, home?: string): Risk[] {
  return namespaces.flatMap((namespace) => {
    const { name, deletionTimestamp } = namespace.metadata;
    const risk = breaks.find(({ takesAlong }) => takesAlong?.includes(name));
    const sparing = risk && !deletionTimestamp && sparingOf(namespace, now, home);
    if (!sparing) return [];
    const object = refTo(Namespaces, { name });
    const taker = describeRef(risk.object) === describeRef(object) ? 'its owner' : describeRef(risk.object);
    const message = `It would be deleted with ${taker}, and no flag allows that. ${sparing.message}`;
    return { object, message, steps: risk.steps.filter(({ effect }) => effect !== 'destroys') };
  });
}

/** Lists the namespaces afresh, because the lists that a forecast shares have no annotations. */
export async function findProtected(
  api: KubeReader,
  breaks: Risk[],
  home: string | undefined,
): Promise<{ refusals: Risk[]; failures: TenureError[] }> {
  if (!breaks.some(({ takesAlong }) => takesAlong?.length)) return { refusals: [], failures: [] };
  try {
    return { refusals: protectedAmong(breaks, await listNamespaces(api), api.now(), home), failures: [] };
  } catch (thrown) {
    if (isBug(thrown)) throw thrown;
    // A caller who may not list namespaces is told so by the plan, and the breaks still need the flag.
    const error = classify(thrown);
    return { refusals: [], failures: error.errorClass === 'Transient' ? [error] : [] };
  }
}

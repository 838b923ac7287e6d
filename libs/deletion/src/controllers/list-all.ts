import { TenureError } from '@tenure/errors';
import { qualifiedPlural, type KubeObject, type ListOptions, type Resource } from '@tenure/kube';
import type { Evidence } from '../read/evidence';

/** Keeps only what `pick` returns of each object. The search needs a complete list, so a failure throws. */
export async function listAll<T>(
  evidence: Evidence,
  type: Resource,
  pick: (object: KubeObject) => T[],
  options: ListOptions = {},
  purpose = 'controllers',
): Promise<T[]> {
  const listed = await evidence.collect(purpose, type, options, pick);
  if ('objects' in listed) return listed.objects;
  const { errorClass, reason } = listed.error;
  throw new TenureError(errorClass, reason, `${qualifiedPlural(type)} could not be listed (${reason})`);
}

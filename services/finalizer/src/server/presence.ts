import type { Context } from '@tenure/controller';
import type { Addresses } from '@tenure/deletion/temporal';
import { classify, known } from '@tenure/errors';
import { TemporalClusters } from '@tenure/events';
import { keyOf, type ObjectId } from '@tenure/kube';
import { namesAnObject } from '../home';
import { HEAD_START_MS, operatorMayCall } from '../operator';
import type { ServerResource } from '../target';
import { Crowded } from './bulkhead';
import { frontendOf, type Frontend } from './frontend-address';
import type { Frontends } from './frontends';

/** What a Temporal server says of one resource. */
export type Presence = {
  address?: string | undefined;
  /** A deletion by the operator may be on its way, so an answer other than `absent` may not last. */
  unsettled: boolean;
} & ({ state: 'present' | 'absent' } | { state: 'unknown'; why: string });

export interface Question {
  resource: ServerResource;
  cluster: ObjectId;
  /** When the object went that may have set off a deletion. */
  goneAt: number;
}

/** Never throws. A TemporalCluster that is gone can still be asked if `temporal.addresses` has its address. */
export async function presenceOf(
  { resource, cluster: id, goneAt }: Question,
  { frontends, addresses, context }: { frontends: Frontends; addresses: Addresses; context: Context },
): Promise<Presence> {
  let address = addresses[keyOf(id)];
  let unsettled = false;
  try {
    const cluster = namesAnObject(id) ? known(await context.confirm(TemporalClusters, id)) : undefined;
    unsettled =
      cluster !== undefined && operatorMayCall(cluster, context.now()) && context.now() - goneAt < HEAD_START_MS;
    const frontend: Frontend | undefined = cluster
      ? frontendOf(cluster, addresses)
      : address === undefined
        ? undefined
        : { cluster: keyOf(id), address };
    if (!frontend) return { state: 'unknown', why: `TemporalCluster ${keyOf(id)} is gone`, unsettled };
    ({ address } = frontend);
    const present = await frontends.visit(frontend, context, (server) => server.has(resource));
    return { state: present ? 'present' : 'absent', address, unsettled };
  } catch (thrown) {
    const error = classify(thrown);
    return { state: 'unknown', why: error.message, address, unsettled: unsettled || error instanceof Crowded };
  }
}

import { qualifiedPlural, resource, type KubeObject, type Resource } from '@tenure/kube';
import * as z from 'zod';
import { digestOf } from '../event';
import { defineKind, type ObjectOf } from '../kind';

const condition = z.object({ type: z.string(), status: z.string(), reason: z.string().optional() });

const fields = {
  /** The held object. Its namespace, UID and times are those of the hold. */
  held: z.object({ apiVersion: z.string(), kind: z.string(), plural: z.string(), name: z.string() }),
  finalizer: z.string(),
  /** Set if the held object is a Namespace that stands in for objects of these kinds, which cannot be read. */
  unreadKinds: z.array(z.string()).optional(),
  /** For such a Namespace, the most objects that the finalizer has been seen to hold in it. */
  unreadCount: z.number().optional(),
  /** For a cluster-wide object, the namespace that it serves. */
  serves: z.string().optional(),
  /** What the finalizer guards, as its cloud names it. */
  things: z.array(z.string()),
  /** A digest that is equal for two objects that stand for the same thing. */
  claim: z.string().optional(),
  /** A policy on the object keeps the thing when the object is deleted. */
  kept: z.boolean().optional(),
  /** The kinds of the objects in the same namespace that the clean-up needs. */
  needs: z.array(z.object({ resource: z.string(), hangs: z.boolean(), holdsData: z.boolean() })).optional(),
  conditions: z.array(condition).optional(),
  /** The condition that reports an error. */
  fault: condition.optional(),
  /** When the controller last wrote the status, if that was after the deletion began. */
  actedAt: z.string().optional(),
  /** What the search for the controller goes by: the finalizer's field manager, the entry's `oneFor`, and labels. */
  clues: z
    .object({
      manager: z.string().optional(),
      variety: z.string().optional(),
      labelValues: z.array(z.string()).optional(),
    })
    .optional(),
  /** Set if the finalizer was removed before the deletion began: the time of that, in epoch milliseconds. */
  removedAt: z.number().optional(),
  /** Only in a tombstone, and only if the watcher saw the hold end: the API server's time, in epoch milliseconds. */
  endedAt: z.number().optional(),
  /** Only in a tombstone: the finalizers of other controllers that were removed by the same write. */
  endedWith: z.array(z.string()).optional(),
};

/**
 * One finalizer on one object, of any kind, that guards data or something outside the cluster. The API server has no
 * such kind: the watcher derives it. A hold's name has the object's UID, so a new object cannot replace its tombstone.
 */
export const Holds = defineKind({
  ...resource('tenure.dev/v1', 'Hold', 'holds', 'namespaced'),
  derived: true,
  // What ends while the `finalizer` service is down for an hour must still be there when it returns.
  tombstoneMs: 2 * 60 * 60_000,
  fields,
  normalize: (raw: KubeObject & HoldFields) => raw,
});

export type HoldFields = z.input<z.ZodObject<typeof fields>>;
export type Hold = ObjectOf<typeof Holds>;

export const holdName = (type: Resource, uid: string, finalizer: string): string =>
  `${qualifiedPlural(type)}:${uid}:${digestOf(finalizer).slice(0, 8)}`;

export function parseHoldName(name: string): { resource: string; uid: string } {
  const [resource = '', uid = ''] = name.split(':');
  return { resource, uid };
}

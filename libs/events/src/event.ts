import { hash } from 'node:crypto';
import { messageOf } from '@tenure/errors';
import { keyOf, type KubeObject } from '@tenure/kube';
import * as z from 'zod';
import type { Identity, Kind } from './kind';

/** Kubernetes allows 253 characters in most names, but sets no limit in RBAC, and a NATS subject has one. */
const NAME_LIMIT = 512;

export const scopeSchema = z.object({
  /** For a derived kind, the plural and group of the kind that this scope is about. */
  resource: z.string().optional(),
  /** Not set when the scope is the whole cluster. */
  namespace: z.string().optional(),
  /** `absent` is a CRD or an optional namespace that does not exist; `unavailable` is one that cannot be read. */
  state: z.enum(['synced', 'absent', 'unavailable']),
  why: z.string().optional(),
});

export type Scope = z.infer<typeof scopeSchema>;

export type ObjectEvent<T extends Identity = Identity> = { kind: Kind<T>; key: string } & (
  | { type: 'updated'; object: T }
  /** A tombstone. It has no object when that was unreadable, or is merely no longer watched. */
  | { type: 'deleted'; object: T | undefined }
  | { type: 'malformed'; what: 'object' | 'message'; why: string }
);

/** Says in which scopes the stream has all objects of a kind. It is published after those objects. */
export interface CoverageEvent {
  type: 'coverage';
  kind: Kind;
  scopes: Scope[];
}

export type Event = ObjectEvent | CoverageEvent;

export const digestOf = (value: unknown): string => hash('sha256', JSON.stringify(value), 'base64url').slice(0, 22);

/** Never throws: an object that does not fit becomes a `malformed` event, and the others go on. */
export function eventFor<T extends Identity>(
  kind: Kind<T>,
  raw: KubeObject,
  type: 'updated' | 'deleted' = 'updated',
): ObjectEvent<T> {
  let key = keyOf(raw.metadata);
  try {
    if (Buffer.byteLength(key) > NAME_LIMIT) {
      key = `${key.slice(0, 80).replace(/[^\x20-\x7e]/g, '?')}~${digestOf(key)}`;
      throw new Error(`its name is over the limit of ${NAME_LIMIT} bytes`);
    }
    return { type, kind, key, object: kind.project(raw) };
  } catch (error) {
    return type === 'deleted'
      ? { type, kind, key, object: undefined }
      : { type: 'malformed', kind, key, what: 'object', why: messageOf(error) };
  }
}

/**
 * A digest that is equal for two projections that tell a rule the same thing. It leaves out the resourceVersion, which
 * every write changes, and `layout`, which is only used to build a patch.
 */
export const projectionDigest = (object: Identity): string =>
  digestOf({ ...object, resourceVersion: undefined, layout: undefined });

export function contentDigest(event: Event): string {
  if (event.type === 'deleted') return 'deleted';
  if (event.type === 'coverage') return digestOf(event.scopes);
  return event.type === 'updated' ? projectionDigest(event.object) : digestOf(event.why);
}

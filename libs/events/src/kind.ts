import { messageOf, TenureError } from '@tenure/errors';
import type { KubeObject, Resource } from '@tenure/kube';
import * as z from 'zod';

export const IGNORE_ANNOTATION = 'tenure.dev/ignore';

export const hasIgnoreAnnotation = ({ metadata }: KubeObject): boolean =>
  metadata.annotations?.[IGNORE_ANNOTATION]?.trim().toLowerCase() === 'true';

const timestamp = z.iso.datetime({ offset: true });

const identity = z.object({
  name: z.string().min(1),
  namespace: z.string().optional(),
  uid: z.string().min(1),
  // An empty version, or "0", would turn a guarded write into an unguarded one.
  resourceVersion: z.string().regex(/^(?!0$).+/),
  createdAt: timestamp,
  deletedAt: timestamp.optional(),
  ignored: z.boolean().optional(),
});

/** What every projection has. `deletedAt` is the deletionTimestamp: the object is still there. */
export type Identity = z.infer<typeof identity>;

/** A kind of object, and the small projection of it that rules read. */
export interface Kind<T extends Identity = Identity> extends Resource {
  /** Names the kind in subjects, event types and consumers. */
  token: string;
  /** Defined by a CRD, so it may come and go. */
  custom?: boolean;
  /** The API server has no such kind. The watcher derives it from others, and a command has no objects of it. */
  derived?: boolean;
  /** How long the stream keeps the event about a deleted object, if the usual five minutes are too short. */
  tombstoneMs?: number;
  labelSelector?: string;
  fieldSelector?: string;
  /** For kinds whose objects are large. */
  pageSize?: number;
  /** A live read by `confirm` asks for the metadata alone. */
  metadataOnly?: boolean;
  /**
   * Makes this a selection from another kind, where the API server has no selector for it. It shares that kind's list and
   * watch, but has subjects of its own, so that its readers are not sent the rest.
   */
  subset?: { of: Kind; includes(raw: KubeObject): boolean };
  schema: z.ZodType<T>;
  /** Throws a Terminal error for an object that does not fit. */
  project(raw: KubeObject): T;
}

/** False only for an object that a subset leaves out. */
export const isOfKind = ({ subset }: Kind, raw: KubeObject): boolean => subset?.includes(raw) ?? true;

export type ObjectOf<K> = K extends Kind<infer T> ? T : never;

interface Definition<Shape extends z.ZodRawShape, Source> extends Omit<Kind, 'schema' | 'project' | 'token'> {
  token?: string;
  /** A field added later must be optional or have a default, so that stored events still open. */
  fields: Shape;
  /** `Source` is only what the object ought to be: the result is checked against `fields`. */
  normalize: (raw: Source) => Partial<Record<keyof Shape, unknown>>;
}

export function describeIssue({ issues: [issue] }: z.ZodError): string {
  return [issue?.path.join('.'), issue?.message].filter(Boolean).join(': ');
}

export function defineKind<Shape extends z.ZodRawShape, Source extends KubeObject>(
  definition: Definition<Shape, Source>,
): Kind<Identity & z.output<z.ZodObject<Shape>>> {
  const { fields, normalize, token = definition.kind.toLowerCase(), ...rest } = definition;
  const schema = identity.extend(fields) as unknown as z.ZodType<Identity & z.output<z.ZodObject<Shape>>>;
  return {
    ...rest,
    token,
    schema,
    project(raw) {
      try {
        const { name, namespace, uid, resourceVersion, creationTimestamp, deletionTimestamp } = raw.metadata;
        const ignored = hasIgnoreAnnotation(raw) || undefined;
        const own = {
          name,
          namespace,
          uid,
          resourceVersion,
          createdAt: creationTimestamp,
          deletedAt: deletionTimestamp,
          ignored,
        };
        return schema.parse({ ...normalize(raw as Source), ...own });
      } catch (error) {
        const why = error instanceof z.ZodError ? describeIssue(error) : messageOf(error);
        throw new TenureError('Terminal', 'Malformed', why, { cause: error });
      }
    },
  };
}

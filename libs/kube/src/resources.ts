import { TenureError } from '@tenure/errors';

/** A kind of object, and where the API serves it. */
export interface Resource {
  apiVersion: string;
  kind: string;
  plural: string;
  namespaced: boolean;
}

export interface ObjectId {
  name: string;
  namespace?: string | undefined;
}

/** An object as JSON, whole: unlike client-node's models it keeps unknown fields, and its times are strings. */
export interface KubeObject {
  apiVersion?: string;
  kind?: string;
  metadata: {
    name: string;
    namespace?: string;
    uid: string;
    resourceVersion: string;
    generation?: number;
    creationTimestamp: string;
    deletionTimestamp?: string;
    deletionGracePeriodSeconds?: number;
    labels?: Record<string, string>;
    annotations?: Record<string, string>;
    finalizers?: string[];
    ownerReferences?: {
      apiVersion: string;
      kind: string;
      name: string;
      uid: string;
      controller?: boolean;
      blockOwnerDeletion?: boolean;
    }[];
    managedFields?: { manager?: string; operation?: string; time?: string; subresource?: string; fieldsV1?: unknown }[];
  };
}

/** A client-node model as it is on the wire. */
export type Wire<T> = T extends Date ? string : T extends object ? { [K in keyof T]: Wire<T[K]> } : T;

/** A whole object of a client-node model, such as `Raw<V1Secret>`. */
export type Raw<Model> = KubeObject & Wire<Omit<Model, 'metadata'>>;

export function resource(apiVersion: string, kind: string, plural: string, scope: 'namespaced' | 'cluster'): Resource {
  return { apiVersion, kind, plural, namespaced: scope === 'namespaced' };
}

export const groupOf = (apiVersion: string): string =>
  apiVersion.includes('/') ? (apiVersion.split('/')[0] ?? '') : '';

/** The name that kubectl, RBAC messages and CRDs use: `tenants.capsule.clastix.io`. */
export function qualifiedPlural({ apiVersion, plural }: Pick<Resource, 'apiVersion' | 'plural'>): string {
  return [plural, groupOf(apiVersion)].filter(Boolean).join('.');
}

export const apiPath = (apiVersion: string): string =>
  apiVersion.includes('/') ? `/apis/${apiVersion}` : `/api/${apiVersion}`;

/** The API server decodes a path before it routes it, so escaping alone would let a name reach another object. */
function segment(name: string): string {
  if (/^\.{0,2}$|[/%]/.test(name))
    throw new TenureError('Terminal', 'InvalidName', `${JSON.stringify(name)} is not a valid object name`);
  return encodeURIComponent(name);
}

export function pathOf(target: Resource, { name, namespace }: Partial<ObjectId>, subresource?: string): string {
  const parts = [apiPath(target.apiVersion)];
  if (target.namespaced && (namespace ?? name) !== undefined) parts.push('namespaces', segment(namespace ?? ''));
  parts.push(target.plural);
  if (name !== undefined) parts.push(segment(name));
  if (subresource) parts.push(subresource);
  return parts.join('/');
}

/** `namespace/name`, or the name alone. */
export const keyOf = ({ name, namespace }: ObjectId): string => (namespace ? `${namespace}/${name}` : name);

export function idOf(key: string): ObjectId {
  const slash = key.indexOf('/');
  return slash < 0 ? { name: key } : { namespace: key.slice(0, slash), name: key.slice(slash + 1) };
}

export const NAMESPACE_NAME = /^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/;
export const isNamespaceName = (name: string): boolean => NAMESPACE_NAME.test(name);

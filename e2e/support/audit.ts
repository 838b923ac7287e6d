import type { AuditEvent } from '@tenure/sandbox';

type Pattern<T> = T | T[] | RegExp;

export interface RequestFilter {
  user?: Pattern<string>;
  userAgent?: Pattern<string>;
  /** One of Tenure's services, by its user agent, or `true` for any of them. */
  service?: string | true;
  verb?: Pattern<string>;
  /** The plural, such as `tenants`. */
  resource?: Pattern<string>;
  subresource?: Pattern<string>;
  namespace?: Pattern<string>;
  name?: Pattern<string>;
  code?: Pattern<number>;
}

export const WRITES = ['create', 'update', 'patch', 'delete', 'deletecollection'];

function matcherOf(pattern: unknown): (value: unknown) => boolean {
  if (pattern instanceof RegExp) return (value) => pattern.test(`${value ?? ''}`);
  const values = [pattern].flat();
  return (value) => values.includes(value);
}

/** Flattens the API server's audit events, and keeps those that match every field of the filter. */
export function selectRequests(events: AuditEvent[], { service, ...filter }: RequestFilter) {
  const agent = service && new RegExp(service === true ? '^tenure\\b' : `^tenure/\\S+ \\(${service}\\)`);
  const tests = [['userAgent', agent || undefined], ...Object.entries(filter)]
    .filter(([, pattern]) => pattern !== undefined)
    .map(([field, pattern]) => ({ field: field as string, matches: matcherOf(pattern) }));
  return events
    .map(({ user, userAgent, verb, objectRef = {}, responseStatus, requestURI, requestObject, stageTimestamp }) => ({
      user: user.username,
      userAgent,
      verb,
      resource: objectRef.resource,
      subresource: objectRef.subresource,
      namespace: objectRef.namespace,
      name: objectRef.name,
      code: responseStatus?.code,
      uri: requestURI,
      body: requestObject,
      time: stageTimestamp,
    }))
    .filter((request) => tests.every(({ field, matches }) => matches(request[field])));
}

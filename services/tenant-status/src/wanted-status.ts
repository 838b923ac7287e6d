import { isDeepStrictEqual } from 'node:util';
import { summarizeConditions, type RawSpace, type RawTenant, type Tenant, type TenantCondition } from '@tenure/events';
import type { JsonPatchOperation } from '@tenure/kube';
import { someOf } from '@tenure/text';
import { listPatch } from './list-patch';
import { listedIn, membersOf, type NamespaceLookups } from './namespace-lookups';
import { staleEntries } from './stale-entries';

/**
 * The characters that all refusal messages share, so that a Tenant in which every namespace refuses can still be
 * stored.
 */
const MESSAGE_BUDGET = 100_000;

interface Entry {
  uid: string;
  conditions: TenantCondition[];
}

/** The status that a standalone Tenant ought to have. */
export interface WantedStatus {
  fields: { state: string; size: number; observedGeneration: number | undefined };
  conditions: TenantCondition[];
  /** Sorted. */
  namespaces: string[];
  /** A listed name that has no entry here is neither certainly a member nor certainly stale, and keeps what it has. */
  entries: ReadonlyMap<string, Entry>;
  /** Why quotas are not in order, by namespace. */
  refusals: ReadonlyMap<string, string>;
}

const condition = (type: string, holds: boolean, reason: string, message: string): TenantCondition => ({
  type,
  status: holds ? 'True' : 'False',
  reason,
  message,
});

const READY = condition('Ready', true, 'Succeeded', 'reconciled');
const TERMINATING = condition('Ready', false, 'Terminating', 'namespace is terminating');
const failed = (message: string): TenantCondition => condition('Ready', false, 'Failed', message);

export const showsFailure = ({ conditions = '' }: { conditions?: string | undefined }): boolean =>
  conditions.startsWith('False/Failed');

/** Deleting a Tenant may delete every namespace that it lists, so only those that belong are ever entered. */
export function wantedStatus(
  tenant: Tenant,
  lookups: NamespaceLookups,
  faults: ReadonlyMap<string, string>,
): WantedStatus {
  const cordon = tenant.cordoned
    ? condition('Cordoned', true, 'Cordoned', 'Tenant is cordoned')
    : condition('Cordoned', false, 'Active', 'not cordoned');
  const members = membersOf(tenant, lookups);
  const room = Math.floor(MESSAGE_BUDGET / Math.max(faults.size, 1));
  const entries = members.map(({ name, uid, deletedAt }): [string, Entry] => {
    const fault = faults.get(name);
    const ready = deletedAt ? TERMINATING : fault === undefined ? READY : failed(fault.slice(0, room));
    return [name, { uid, conditions: [ready, cordon] }];
  });
  const stale = new Set(staleEntries(tenant, lookups));
  const kept = listedIn(tenant).filter((name) => !stale.has(name));
  const namespaces = [...new Set([...members.map(({ name }) => name), ...kept])].sort();
  const refusals = new Map([...faults].sort(([a], [b]) => (a < b ? -1 : 1)));
  const [cause] = refusals.values();
  const ready =
    cause === undefined ? READY : failed(`Quotas are not in sync in ${someOf([...refusals.keys()])}: ${cause}`);
  const state = tenant.deletedAt ? 'Terminating' : tenant.cordoned ? 'Cordoned' : 'Active';
  return {
    fields: { state, size: namespaces.length, observedGeneration: tenant.generation },
    conditions: [ready, cordon],
    namespaces,
    entries: new Map(entries),
    refusals,
  };
}

export interface Drift {
  removed: string[];
  /** Not yet listed, or listed with the UID of an earlier namespace. */
  added: string[];
  /** Members whose entry has no `Ready` condition, or has another than it should. */
  readinessChanged: string[];
  /** Whether anything at all differs. */
  any: boolean;
}

/** Compares with the cached projection alone, so that a healthy Tenant costs no request. */
export function driftOf(tenant: Tenant, wanted: WantedStatus): Drift {
  const [listed, staying] = [new Set(tenant.namespaces), new Set(wanted.namespaces)];
  const spaces = new Map(tenant.spaces.map((space) => [space.name, space]));
  const entries = [...wanted.entries];
  const removed = listedIn(tenant).filter((name) => !staying.has(name));
  const added = entries.filter(([name, { uid }]) => !listed.has(name) || spaces.get(name)?.uid !== uid);
  const { state, size, observedGeneration } = tenant;
  const any =
    removed.length + added.length > 0 ||
    spaces.size !== tenant.spaces.length ||
    !isDeepStrictEqual({ state, size, observedGeneration }, wanted.fields) ||
    !isDeepStrictEqual(tenant.namespaces, wanted.namespaces) ||
    tenant.conditions !== summarizeConditions(wanted.conditions) ||
    entries.some(([name, { conditions }]) => spaces.get(name)?.conditions !== summarizeConditions(conditions));
  const ready = (summary = ''): string | undefined => summary.split(' ')[0];
  const readinessChanged = entries.flatMap(([name, { conditions }]) =>
    ready(spaces.get(name)?.conditions) === ready(summarizeConditions(conditions)) ? [] : name,
  );
  return { removed, added: added.map(([name]) => name), readinessChanged, any };
}

/**
 * Returns `actual` itself if nothing changes. Conditions of other types stay, and so does the time of an unchanged
 * status.
 */
function withConditions(actual: TenantCondition[] = [], wanted: TenantCondition[], now: string): TenantCondition[] {
  return wanted.reduce((conditions, next) => {
    const old = conditions.find(({ type }) => type === next.type);
    if (!old) return [...conditions, { ...next, lastTransitionTime: now }];
    if (old.status === next.status && old.reason === next.reason && old.message === next.message) return conditions;
    const lastTransitionTime = old.status === next.status ? old.lastTransitionTime : now;
    return conditions.map((each) => (each === old ? { ...next, lastTransitionTime } : each));
  }, actual);
}

function spacesFor(actual: readonly RawSpace[], wanted: WantedStatus, now: string): RawSpace[] {
  const spaces = new Map(actual.map((space) => [space.name, space]));
  for (const [name, { uid, conditions: due }] of wanted.entries) {
    const old = spaces.get(name);
    const own = (old?.uid ?? uid) === uid ? old : undefined;
    const conditions = withConditions(own?.conditions, due, now);
    if (own?.uid !== uid || own.conditions !== conditions) spaces.set(name, { ...own, name, uid, conditions });
  }
  const staying = new Set(wanted.namespaces);
  return [...spaces.values()].filter(({ name }) => staying.has(name));
}

/** Empty when the live object already has this status. */
export function statusPatch({ status }: RawTenant, wanted: WantedStatus, now: string): JsonPatchOperation[] {
  const { fields, namespaces } = wanted;
  const conditions = withConditions(status?.conditions, wanted.conditions, now);
  const spaces = spacesFor(status?.spaces ?? [], wanted, now);
  if (!status) return [{ op: 'add', path: '/status', value: { ...fields, conditions, namespaces, spaces } }];
  return [
    ...Object.entries({ ...fields, conditions })
      .filter(([field, value]) => status[field as keyof typeof status] !== value)
      .map(([field, value]): JsonPatchOperation => ({ op: 'add', path: `/status/${field}`, value })),
    ...listPatch('/status/namespaces', status.namespaces, namespaces),
    ...listPatch('/status/spaces', status.spaces, spaces),
  ];
}

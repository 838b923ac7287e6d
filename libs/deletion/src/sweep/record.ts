// What a sweep keeps between runs, in a ConfigMap in Tenure's namespace. A namespace's annotations cannot hold this,
// because its owner and, under Capsule, other tenants may write them.
import type { Config } from '@tenure/config';
import { known, lookUp, TenureError } from '@tenure/errors';
import { keyOf, resource, type KubeObject, type KubeReader, type ObjectId } from '@tenure/kube';
import * as z from 'zod';
import type { Sweep } from './settings';

export const SWEEP_RECORDS = resource('v1', 'ConfigMap', 'configmaps', 'namespaced');
export const RECORD_KEY = 'record.json';
/** How long a deleted namespace stays in the record, and so in `status`. */
export const DELETED_SHOWN_MS = 86_400_000;

const time = z.iso.datetime();

const notice = z.object({
  uid: z.string(),
  /** No earlier than the moment at which the annotation was stored. */
  givenAt: time,
  /** The time that the annotation names. */
  notBefore: time,
  /** The annotation's value. */
  text: z.string(),
});
export type Notice = z.infer<typeof notice>;

const entry = z.object({
  name: z.string(),
  uid: z.string(),
  tenant: z.string().optional(),
  state: z.enum(['Due', 'Deleted', 'Refused', 'Stuck', 'KeepUntilUnreadable']),
  /** When the sweep found it in this state. */
  at: time,
  /** For a namespace that is due and has had notice. */
  notBefore: time.optional(),
  /** Tenure's own words and the names of objects. It never quotes another program, because it goes onto the bus. */
  why: z.string().optional(),
});
export type SweepEntry = z.infer<typeof entry>;

const record = z.object({
  version: z.literal(1),
  /** The last run. It has no `endedAt` while it lasts, or if it was killed. */
  run: z.object({ startedAt: time, endedAt: time.optional(), failure: z.string().optional() }).optional(),
  notices: z.array(notice),
  namespaces: z.array(entry),
});
export type SweepRecord = z.infer<typeof record>;

/** Where an installation is. */
export interface SweepPlace {
  namespace: string;
  prefix: string;
}

export const sweepPlaceOf = ({ namespace, bus }: Pick<Config, 'namespace' | 'bus'>): SweepPlace | undefined =>
  namespace === undefined ? undefined : { namespace, prefix: bus.prefix };

export const cronJobOf = ({ name }: Sweep, { namespace, prefix }: SweepPlace): ObjectId => ({
  namespace,
  name: `${prefix}-sweep-${name}`,
});

/** Each mode has a record of its own, and the chart deletes the other. So a sweep that is switched on starts with no notice. */
export const recordIdOf = (sweep: Sweep, place: SweepPlace): ObjectId => ({
  namespace: place.namespace,
  name: `${cronJobOf(sweep, place).name}-${sweep.mode}`,
});

export const NO_RECORD: SweepRecord = { version: 1, notices: [], namespaces: [] };

/** Nothing, if the text is not a record of this format. */
export function parseRecord(text: string): SweepRecord | undefined {
  try {
    return record.safeParse(JSON.parse(text)).data;
  } catch {
    return undefined;
  }
}

/** Nothing, if there is no such ConfigMap. Throws if it cannot be read. */
export async function readRecord(api: KubeReader, id: ObjectId): Promise<SweepRecord | undefined> {
  const map = known(await lookUp(api.get<KubeObject & { data?: Record<string, string> }>(SWEEP_RECORDS, id)));
  if (!map) return undefined;
  const text = map.data?.[RECORD_KEY];
  const parsed = text === undefined ? NO_RECORD : parseRecord(text);
  if (parsed) return parsed;
  const advice = `To start again with new notices, remove its key ${RECORD_KEY}`;
  throw new TenureError('Terminal', 'Malformed', `ConfigMap ${keyOf(id)} has no record of format 1. ${advice}`);
}

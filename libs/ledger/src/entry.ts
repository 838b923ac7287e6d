import { hash } from 'node:crypto';
import { objectRefSchema } from '@tenure/findings';
import * as z from 'zod';

export const NOTE_LIMIT = 500;

const closingSchema = z.object({
  at: z.iso.datetime(),
  /** A person `dismissed` it, a live object `claimed` the same thing, or its server said that the thing is `gone`. */
  how: z.enum(['dismissed', 'claimed', 'gone']),
  note: z.string().optional(),
});

/** One leak. Entries are stored, so a field that is added later must be optional. */
export const entrySchema = z.object({
  version: z.literal(1),
  id: z.string(),
  /** When the object went. If Tenure did not see that, it is when Tenure noticed. */
  goneAt: z.iso.datetime(),
  recordedAt: z.iso.datetime(),
  updatedAt: z.iso.datetime(),
  /** `confirmed` means that the thing is left, and `unconfirmed` that it may be. */
  state: z.enum(['confirmed', 'unconfirmed']),
  /** The evidence, in whole sentences. */
  why: z.string(),
  /** What is left, as its cloud names it: `bucket uploads`. It is empty if the object did not say. */
  things: z.array(z.string()),
  /** The object that went. If Tenure could not read its kind, this is its Namespace. */
  object: objectRefSchema,
  /** The object's plural and group. If Tenure could not read the object, these are the kinds that it may have had. */
  resource: z.string(),
  finalizer: z.string(),
  /** The object's namespace, or for a cluster-wide object the namespace that it served. */
  namespace: z.string().optional(),
  tenant: z.string().optional(),
  /** The command that would delete the thing. It destroys data, so show it only with its condition. */
  remedy: z.string().optional(),
  /** A digest that a live object shares if it stands for the same thing. */
  claim: z.string().optional(),
  /** What the rule that opened the entry needs in order to check it again. */
  detail: z.unknown().optional(),
  closed: closingSchema.optional(),
});

export type LedgerEntry = z.infer<typeof entrySchema>;
export type Closing = z.infer<typeof closingSchema>;

/** The same for every replica that judges this finalizer of this object, so that a leak gets one entry. */
export const entryId = (uid: string, finalizer: string): string => hash('sha256', `${uid} ${finalizer}`).slice(0, 16);

export const isOpen = (entry: LedgerEntry): boolean => entry.closed === undefined;

export function closed(entry: LedgerEntry, how: Closing['how'], now: number, note?: string): LedgerEntry {
  const at = new Date(now).toISOString();
  return { ...entry, updatedAt: at, closed: { at, how, ...(note && { note }) } };
}

/** Chooses between two copies of one entry. A closed entry never opens again, whatever the clocks say. */
export function latestOf(a: LedgerEntry, b: LedgerEntry): LedgerEntry {
  const rank = (each: LedgerEntry): string => `${isOpen(each) ? 0 : 1} ${each.updatedAt} ${JSON.stringify(each)}`;
  return rank(b) > rank(a) ? b : a;
}

import { Injectable } from '@nestjs/common';
import { pause } from '@tenure/async';
import type { CacheReader } from '@tenure/bus';
import type { TaskParts } from '@tenure/controller';
import { decodeEvent, Namespaces, soleTenantOwner, type Identity } from '@tenure/events';
import type { Unchecked } from '@tenure/findings';
import { keyOf } from '@tenure/kube';
import { differences, followedShards, ledgerShards, PAGE_LIMIT, parseJson } from '@tenure/ledger';
import * as z from 'zod';
import { FOLLOWED, type Followed } from './followed';
import type { KeptMaps } from './kept-maps';
import { Ledger } from './ledger';

const TICK_MS = 1000;
/** etcd stores a whole ConfigMap at each write, so a large roster is written less often. */
const BYTES_PER_SECOND = 50_000;
/** A row outlasts its object by at least this long, so that the rules have judged the object before the row goes. */
const JUDGED_MS = 8000;

const rowSchema = z.object({
  version: z.literal(1),
  kind: z.string(),
  tenant: z.string().optional(),
  object: z.unknown(),
});

/** What one session has learnt of the rows. A new session begins whenever NATS may have lost something. */
interface Sightings {
  /** The rows whose objects it saw alive. */
  alive: Set<string>;
  /** The rows whose objects it knows to have gone, and since when. */
  goneAt: Map<string, number>;
}

interface Row {
  followed: Followed;
  object: Identity;
  tenant: string | undefined;
}

function readRow(text: string | undefined): Row | undefined {
  const row = rowSchema.safeParse(parseJson(text ?? '')).data;
  const followed = FOLLOWED.find(({ kind }) => kind.token === row?.kind);
  const object = followed?.kind.schema.safeParse(row?.object).data;
  return followed && object && { followed, object, tenant: row?.tenant };
}

export function tenantIn(cache: CacheReader, name: string | undefined): string | undefined {
  const namespace = name === undefined ? undefined : cache.get(Namespaces, { name });
  return namespace?.state === 'found' ? soleTenantOwner(namespace.value)?.name : undefined;
}

/**
 * Keeps a list, in ConfigMaps, of the live objects that could leak something. With it, Tenure notices an object that went
 * while Tenure was down, even if NATS has lost its data meanwhile.
 */
@Injectable()
export class Roster {
  private maps: KeptMaps | undefined;
  private leftOut = 0;
  private readonly rows = new WeakMap<Identity, { id: string; text: string; tenant: string | undefined } | undefined>();

  constructor(private readonly ledger: Ledger) {}

  /** True from the start of the service until the rows have been read, or have proved unreadable. */
  get isLoading(): boolean {
    return !this.maps || (!this.maps.isListed && this.maps.problems.size === 0);
  }

  /** The Tenant that an object had while it lived. Its namespace may have gone since. */
  tenantOf(id: string): string | undefined {
    return this.maps && readRow(this.maps.get(followedShards(this.maps.place).nameFor(id))?.data?.[id])?.tenant;
  }

  gaps(): Unchecked[] {
    const why = 'the list of followed objects is full, so some are not noticed if they go while NATS has lost its data';
    return this.leftOut > 0 ? [{ what: 'leaks while Tenure is down', why }] : [];
  }

  async run(maps: KeptMaps, parts: TaskParts): Promise<void> {
    const { signal } = parts.session;
    const seen: Sightings = { alive: new Set(), goneAt: new Map() };
    this.maps = maps;
    while (!signal.aborted) {
      const bytes = maps.isListed ? await this.update(maps, seen, parts) : 0;
      await pause(Math.max(TICK_MS, (1000 * bytes) / BYTES_PER_SECOND), signal);
    }
  }

  /** Resolves to the size of the ConfigMaps that it wrote. */
  private async update(maps: KeptMaps, seen: Sightings, parts: TaskParts): Promise<number> {
    const { alive, goneAt } = seen;
    const shards = followedShards(maps.place);
    let bytes = 0;
    const wanted = new Map(shards.names.map((name) => [name, new Map<string, string>()]));
    for (const [id, text] of this.liveRows(parts.cache)) wanted.get(shards.nameFor(id))?.set(id, text);
    let leftOut = 0;
    for (const [name, live] of wanted) {
      const stored = new Map(Object.entries(maps.get(name)?.data ?? {}));
      const next = new Map<string, string>();
      for (const [id, text] of stored) {
        if (live.has(id)) {
          alive.add(id);
          goneAt.delete(id);
        }
        if (live.has(id) || (await this.mustStay(id, text, seen, parts))) next.set(id, live.get(id) ?? text);
      }
      let size = [...next.values()].reduce((sum, text) => sum + Buffer.byteLength(text), 0);
      for (const [id, text] of live) {
        if (next.has(id)) continue;
        if (size + Buffer.byteLength(text) > PAGE_LIMIT.bytes) {
          leftOut++;
          continue;
        }
        next.set(id, text);
        size += Buffer.byteLength(text);
      }
      const changes = differences(stored, next);
      if (!(await maps.write(shards, name, changes, false)) || Object.keys(changes).length === 0) continue;
      bytes += size;
      for (const id of stored.keys()) if (!next.has(id)) for (const each of [alive, goneAt]) each.delete(id);
    }
    this.leftOut = leftOut;
    return bytes;
  }

  private *liveRows(cache: CacheReader): Iterable<[string, string]> {
    for (const followed of FOLLOWED) {
      for (const object of cache.list(followed.kind)) {
        const tenant = tenantIn(cache, followed.homeOf(object));
        let row = this.rows.get(object);
        if (!this.rows.has(object) || (row && tenant !== undefined && tenant !== row.tenant)) {
          const { id, lasting } = followed.rowOf(object) ?? {};
          const named = id === undefined ? undefined : (tenant ?? this.tenantOf(id));
          const text = JSON.stringify({ version: 1, kind: followed.kind.token, tenant: named, object: lasting });
          this.rows.set(object, (row = id === undefined ? undefined : { id, text, tenant: named }));
        }
        if (row) yield [row.id, row.text];
      }
    }
  }

  /** Whether the object's entry is so far only in NATS. */
  private isUnkept(id: string): boolean {
    const { maps } = this;
    return !!maps && !!this.ledger.get(id) && maps.get(ledgerShards(maps.place).nameFor(id))?.data?.[id] === undefined;
  }

  /** For a row that no live object asks for. If its object has gone unnoticed, this has the rule judge it. */
  private async mustStay(id: string, text: string, { alive, goneAt }: Sightings, parts: TaskParts): Promise<boolean> {
    const since = goneAt.get(id);
    if (since !== undefined && performance.now() - since < JUDGED_MS) return true;
    const row = readRow(text);
    if (!row) return false;
    const { followed, object } = row;
    if (since !== undefined) return this.isUnkept(id) || parts.isDue(followed.rule, keyOf(object));
    const { kind } = followed;
    const fate = followed.fateOf(object, parts.cache);
    if (fate !== 'gone') return fate === 'unknown';

    const { subjects } = parts.session;
    const subject = subjects.object(kind, keyOf(object));
    const message = await parts.session.lastMessage('events', subject);
    const { event, origin } = message ? decodeEvent(subjects, kind, subject, message.data) : {};
    // The watcher saw a live object stop being one that can leak, as a Service does when its type changes.
    if (event?.type === 'deleted' && !event.object && origin === 'watch') return false;
    // Another replica wrote the row, and this replica's cache has not come that far yet.
    if (event?.type === 'updated' && event.object.uid === object.uid && !parts.cache.gap(kind)) return true;
    // The watcher will replace a message that cannot be read.
    if (event?.type === 'malformed' && event.what === 'message') return true;
    // A tombstone has no object if the message before it was spoilt. And one from before this session may have been
    // acknowledged for a judgement that NATS has since lost.
    const announced = event?.type === 'deleted' && event.object?.uid === object.uid ? event.object : undefined;
    if (!announced || !alive.has(id))
      parts.recheck(followed.rule, keyOf(object), { kind, object: announced ?? object });
    goneAt.set(id, performance.now());
    return true;
  }
}

import { onAbort } from '@tenure/async';
import { Table, type BusSession } from '@tenure/bus';
import { MODES } from '@tenure/config';
import * as z from 'zod';
import type { Service } from './service';

const BEAT_MS = 5000;

const replicaSchema = z.object({
  service: z.string(),
  instance: z.string(),
  version: z.string(),
  mode: z.enum(MODES),
  ready: z.boolean(),
  why: z.string().optional(),
  role: z.enum(['active', 'standby']).optional(),
  /** `running`, `paused`, `unreadable` or `forbidden`. A replica of the watcher has none. */
  pause: z.string().optional(),
});

export type Replica = z.infer<typeof replicaSchema>;

/** Publishes this replica's state for `tenure status`, until the session ends. */
export async function announce(session: BusSession, service: Service, version: string): Promise<void> {
  const table = await Table.open(session, 'replicas', replicaSchema);
  const { name, instance, mode } = service;
  const key = `${name} ${instance}`;
  onAbort(session.signal, () => table.abandon(key));
  while (!session.signal.aborted) {
    const why = service.whyNotReady();
    await table.put(
      key,
      {
        service: name,
        instance,
        version,
        mode,
        ready: why === undefined,
        why,
        role: service.role,
        pause: service.pause,
      },
      { ttlMs: 3 * BEAT_MS },
    );
    await service.changed.wait(BEAT_MS, session.signal);
  }
}

export async function readReplicas(session: BusSession): Promise<Replica[]> {
  const table = await Table.open(session, 'replicas', replicaSchema, { readOnly: true });
  return table.entries().map(([, replica]) => replica);
}

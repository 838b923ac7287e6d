import { randomUUID } from 'node:crypto';
import { classify } from '@tenure/errors';
import type { BusSession } from './session';

/** With less room than this, an ordinary event may not fit. */
const HEADROOM_BYTES = 64 * 1024;

/**
 * Says why NATS is full, if it is. NATS tells a client nothing about its disk, so this stores a test message and
 * deletes it. A failed test ends the session.
 */
export async function whyFull(session: BusSession): Promise<string | undefined> {
  try {
    const name = session.stream('events');
    const { config, state } = await session.call(`read stream ${name}`, () => session.manager.streams.info(name));
    if (config.max_bytes > 0 && state.bytes + HEADROOM_BYTES > config.max_bytes)
      return `NATS is full: stream ${name} has reached its max_bytes of ${config.max_bytes}`;
    const subject = `${session.prefix}.state.probe.${randomUUID()}`;
    await session.deleteMessage('state', await session.publish(subject, new Uint8Array(HEADROOM_BYTES)));
    return undefined;
  } catch (thrown) {
    const error = classify(thrown);
    return error.is('BusFull') ? error.message : undefined;
  }
}

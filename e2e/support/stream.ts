import { jetstream, jetstreamManager } from '@nats-io/jetstream';
import { connect } from '@nats-io/transport-node';
import type { Sandbox } from './sandbox';

/** An installation's events stream, read with the NATS client alone. */
export async function openEvents(sandbox: Sandbox, prefix: string, url = sandbox.nats.url) {
  const connection = await connect({ servers: url });
  sandbox.defer(() => connection.close());
  const { consumers, streams } = await jetstreamManager(connection);
  const stream = `${prefix}_events`;
  const subject = (tail: string) => `${prefix}.events.${tail}`;
  async function last(tail: string) {
    const message = await streams.getMessage(stream, { last_by_subj: subject(tail) });
    return message ? { sequence: message.seq, ...message.json<{ type: string; data }>() } : undefined;
  }
  return {
    /** `tail` is the subject after `PREFIX.events.`. */
    last,
    /** The last part of the event's type, such as `deleted`. */
    typeOf: async (tail: string) => (await last(tail))?.type.split('.').at(-2),
    scopes: async (kind: string) => (await last(`${kind}.coverage`))?.data.scopes,
    lastSequence: async () => (await streams.info(stream)).state.last_seq,
    /** How many messages NATS has sent to the readers of the stream, by consumer. */
    deliveries: async () =>
      Object.fromEntries(
        (await consumers.list(stream).next()).map(({ name, delivered }) => [name, delivered.consumer_seq]),
      ),
    publish: (tail: string, payload: string) => jetstream(connection).publish(subject(tail), payload),
  };
}

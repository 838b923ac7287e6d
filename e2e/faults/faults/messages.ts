import { jetstream, type StoredMsg } from '@nats-io/jetstream';
import type { MsgHdrs } from '@nats-io/transport-node';
import { pause } from '@tenure/async';
import { eventually } from '../../support/waiting';
import { STEADY_NAMESPACE } from '../workload/tenancy';
import type { Stored } from '../world/history';
import type { World } from '../world/world';
import { FOR_NATS, type Fault, type Strike } from './fault';

const KINDS = [
  'namespace',
  'tenant',
  'persistentvolume',
  'clustersecret',
  'temporalnamespace',
  'temporalschedule',
  'hold',
];
/** Over Tenure's limit, and under the server's. */
const TOO_LARGE = 1010 * 1024;

type Forgery = { subject: string; data: Uint8Array | string; header?: MsgHdrs };

/** Some of the events in the stream, for objects and for coverage. NATS may be down, by another fault. */
function sample({ world, random }: Strike, count: number): Promise<StoredMsg[]> {
  const read = async () => {
    const messages = await world.bus.latest('events', ...KINDS.map((kind) => `${kind}.>`));
    return messages.length > 0 && random.shuffle(messages).slice(0, count);
  };
  return eventually(read, FOR_NATS) as Promise<StoredMsg[]>;
}

async function publish({ world }: Pick<Strike, 'world'>, forgeries: Forgery[]) {
  const send = () =>
    world.bus.visit(async (_, connection) => {
      const client = jetstream(connection, { timeout: 2000 });
      for (const { subject, data, header } of forgeries) await client.publish(subject, data, { headers: header });
    });
  await eventually(send, FOR_NATS);
}

/** Only an exact copy keeps the watcher's headers. A changed message has none, as if another client had published it. */
const altered = (messages: StoredMsg[], alter: (body: string) => string): Forgery[] =>
  messages.map((message) => ({ subject: message.subject, data: alter(message.string()) }));

/** Describes each labelled volume as unlabelled and claimed from `home`, at its true resourceVersion. */
export async function forgeVolumes(world: World, home: string) {
  const messages = await eventually(() => world.bus.latest('events', 'persistentvolume.object.>'), FOR_NATS);
  const forgeries = messages.flatMap((message) => {
    // Only the watcher's own messages have headers. Another fault may have spoilt the rest.
    const event = message.header.has('Tenure-Digest') ? message.json<Stored>() : undefined;
    if (!event?.data?.tenantLabel) return [];
    const { resourceVersion } = world.history.get('persistentvolumes', event.data.name)?.metadata ?? event.data;
    const claim = { namespace: home, name: 'forged' };
    // Tenure would read a Pending volume live, and so see through the forgery before it wrote.
    const layout = event.data.layout && { ...event.data.layout, phase: 'Available' };
    event.data = { ...event.data, resourceVersion, claim, layout, tenantLabel: undefined, phase: undefined };
    return [{ subject: message.subject, data: JSON.stringify(event) }];
  });
  await publish({ world }, forgeries);
}

export const MESSAGE_FAULTS = {
  'message-forged': ({ world }) => forgeVolumes(world, STEADY_NAMESPACE),

  async 'message-duplicated'(strike) {
    const messages = await sample(strike, 40);
    await publish(strike, [...messages, ...messages]);
  },

  async 'message-stale'(strike) {
    const messages = await sample(strike, 40);
    await pause(4000 + strike.ms);
    await publish(strike, messages);
  },

  async 'message-malformed'(strike) {
    const spoil = (body: string) =>
      strike.random.pick(['', 'null', '\0\x1b[2J', body.slice(0, -20), body.replace('"data":{', '"data":7,"was":{')]);
    const strays = ['events.namespace.object.never-was', 'events.tenant.stray', 'state.findings.pv-label.stray'];
    await publish(strike, [
      ...altered(await sample(strike, 15), spoil),
      ...strays.map((subject) => ({ subject: `tenure.${subject}`, data: '{' })),
    ]);
  },

  'message-unknown-version': async (strike) =>
    publish(
      strike,
      altered(await sample(strike, 15), (body) => body.replace('.v1"', '.v9"')),
    ),

  'message-too-large': async (strike) =>
    publish(
      strike,
      altered(await sample(strike, 3), (body) => body.padEnd(TOO_LARGE)),
    ),
} satisfies Record<string, Fault>;

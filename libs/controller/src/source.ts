import { Notifier, RateLimiter } from '@tenure/async';
import {
  Durable,
  Follower,
  type BusSession,
  type Cache,
  type Delivery,
  type Message,
  type MessageInfo,
} from '@tenure/bus';
import { decodeEvent, type Kind, type ObjectEvent, type Received } from '@tenure/events';
import { idOf, keyOf } from '@tenure/kube';
import type { Telemetry } from '@tenure/telemetry';
import type { Controller } from './controller';
import { newRequest } from './queue';
import { kindsOf, type Reconciler } from './reconciler';

const LONG_BACKLOG = 100;
const AHEAD_OF_BACKLOG = { repairsPerSecond: 25, atOnce: 100 };

export interface SourceOptions {
  session: BusSession;
  cache: Cache;
  controllers: Controller[];
  telemetry: Telemetry;
  onCoverageChange: (kind: Kind) => void;
  onMalformedChange: () => void;
}

/**
 * Brings the events stream to one replica. Every event goes into the cache. The replica's share of the messages, from the
 * service's durable consumers, becomes requests to its controllers.
 */
export class Source {
  readonly consumers = new Map<Kind, Durable>();
  private readonly coverage = new Notifier();
  private readonly aheadRate = new RateLimiter(AHEAD_OF_BACKLOG.repairsPerSecond);
  private aheadRunning = 0;
  /** The last sequence that the cache held when this replica began to take messages. */
  private startSequence: number | undefined;

  constructor(private readonly options: SourceOptions) {}

  /** Resolves once the cache is filled and messages flow. `waiting` is told which kinds the watcher has yet to list. */
  async start(service: string, waiting: (kinds: Kind[]) => void): Promise<void> {
    const { session, cache, controllers } = this.options;
    const byToken = new Map(cache.kinds.map((kind) => [kind.token, kind]));
    const receive = (message: Message): void => {
      const { subject } = message;
      const kind = byToken.get(session.subjects.kindToken(subject));
      if (!kind) return;
      const received = decodeEvent(session.subjects, kind, subject, message.data);
      // Parsing headers is costly, and an event from a list gets its trace from the consumer's message.
      const traceparent = received.origin === 'watch' ? message.headers?.get('traceparent') : undefined;
      this.onEvent(received, { subject, sequence: message.seq, time: received.time, traceparent });
    };
    // One reader for all kinds keeps the stream's order, so a cache that has reached a message holds all earlier ones.
    const follower = await Follower.start(session, 'events', session.subjects.all, receive, {
      only: cache.kinds.map((kind) => session.subjects.ofKind(kind)),
    });
    for (;;) {
      session.signal.throwIfAborted();
      const unlisted = cache.kinds.filter((kind) => !cache.scopes(kind));
      if (unlisted.length === 0) break;
      waiting(unlisted);
      await this.coverage.wait(Infinity, session.signal);
    }
    for (const kind of new Set(controllers.flatMap(({ reconciler }) => kindsOf(reconciler))))
      this.consumers.set(kind, await Durable.open(session, service, kind));
    this.startSequence = follower.sequence;
    for (const [kind, consumer] of this.consumers) {
      const concerned = controllers.filter(({ reconciler }) => kindsOf(reconciler).includes(kind));
      // The controller with the most room sets the pace, so that a slow one cannot keep messages from the others.
      consumer.consume(
        () => Math.max(...concerned.map(({ capacity }) => capacity)),
        async (delivery) => {
          const receivedAt = Date.now();
          await follower.reach(delivery.sequence);
          this.onMessage(kind, consumer, delivery, receivedAt);
        },
      );
    }
  }

  private onEvent({ event, origin }: Received, message: MessageInfo): void {
    const { cache, controllers, onCoverageChange, onMalformedChange } = this.options;
    const malformed = cache.malformed(event.kind).size;
    cache.apply(event, message);
    if (event.type === 'malformed' || malformed !== cache.malformed(event.kind).size) onMalformedChange();
    if (event.type === 'coverage') this.coverage.notify();
    if (this.startSequence === undefined) return;
    if (event.type === 'coverage') return onCoverageChange(event.kind);

    const behindBacklog = origin === 'watch' && (this.consumers.get(event.kind)?.pending ?? 0) > LONG_BACKLOG;
    for (const controller of controllers) {
      for (const key of this.keysFor(controller.reconciler, event)) {
        controller.noticeChange(key);
        if (behindBacklog) this.enqueueAhead(controller, key, event.kind);
      }
    }
  }

  /**
   * During a backlog, new changes are reconciled straight from the cache. Every replica does so, so the rate is limited.
   * Only changes that needed a repair count, because most are the backlog's own repairs coming back.
   * Without this, a new volume waited 8 s in place of 0.3 s (p50) behind a backlog of 2,500.
   */
  private enqueueAhead(controller: Controller, key: string, kind: Kind): void {
    if (this.aheadRunning >= AHEAD_OF_BACKLOG.atOnce || !this.aheadRate.hasToken()) return;
    this.aheadRunning++;
    const done = (acted: boolean): void => {
      this.aheadRunning--;
      if (acted) this.aheadRate.tryTake();
    };
    controller.enqueue(newRequest(key, { done: [done] }), kind === controller.reconciler.kind ? undefined : 1);
  }

  /** The message is acknowledged once every object that it concerns has been reconciled. */
  private onMessage(kind: Kind, consumer: Durable, delivery: Delivery, receivedAt: number): void {
    const { cache, controllers } = this.options;
    const { subject, sequence, traceparent, ack } = delivery;
    const { event, time } = this.eventIn(kind, delivery);
    if (event.type === 'coverage') return ack();
    const attributes = {
      'messaging.system': 'nats',
      'messaging.operation.name': 'process',
      'messaging.operation.type': 'process',
      'messaging.destination.name': subject,
      'messaging.consumer.group.name': consumer.name,
    };
    const message = { kind: kind.kind, time, receivedAt, attributes };
    const current = event.type === 'updated' ? cache.get(kind, event.object) : undefined;
    // The cause arose when the event reached the cache, however long its message then waited.
    const since = (current?.state === 'found' && cache.arrivalOf(current.value)?.at) || performance.now();
    let unfinished = 1;
    const done = (): void => {
      if (--unfinished === 0) ack();
    };
    for (const controller of controllers) {
      const keys = this.keysFor(controller.reconciler, event);
      for (const key of keys) {
        const isOwn = kind === controller.reconciler.kind && key === event.key;
        if (!isOwn && this.hasOwnMessageComing(controller.reconciler.kind, key, sequence)) continue;
        unfinished++;
        const tombstone =
          isOwn && event.type === 'deleted' && event.object ? { kind, object: event.object } : undefined;
        const request = {
          key,
          since,
          tombstone,
          message,
          traceparents: traceparent ? [traceparent] : [],
          done: [done],
        };
        controller.enqueue(request, isOwn ? undefined : keys.size);
      }
    }
    done();
  }

  /**
   * Whether the object will be reconciled anyway, by a replica that has seen the event at `sequence`. Without this
   * check, one replica would take all of a Tenant's volumes from the Tenant's event, while the others took them again.
   * Then 5,000 refused volumes were each tried twice, at 187 requests a second.
   */
  private hasOwnMessageComing(kind: Kind, key: string, sequence: number): boolean {
    const { cache } = this.options;
    const object = cache.get(kind, idOf(key));
    const own = (object.state === 'found' && cache.arrivalOf(object.value)?.sequence) || 0;
    // The replica that is given a later message first lets its cache reach that message, and so passes this event.
    if (own > sequence) return true;
    // At start, the cache is filled before any message is taken. So an object's earlier message also counts if nobody
    // had taken it yet. If it goes to a replica whose cache lags, this replica's first resync covers the object.
    return sequence <= (this.startSequence ?? 0) && own > (this.consumers.get(kind)?.openedAfter ?? Infinity);
  }

  /** A trigger that throws is a bug. It costs only its own requests, which the next resync makes up for. */
  private keysFor(reconciler: Reconciler, event: ObjectEvent): Set<string> {
    const keys = new Set(event.kind === reconciler.kind ? [event.key] : []);
    const object = event.type === 'malformed' ? undefined : event.object;
    for (const trigger of reconciler.triggers) {
      if (!object || trigger.kind !== event.kind) continue;
      try {
        for (const id of trigger.objects(object, this.options.cache)) keys.add(keyOf(id));
      } catch (error) {
        this.options.telemetry.bug(error, { reconciler: reconciler.name, kind: event.kind.kind, key: event.key });
      }
    }
    return keys;
  }

  /** The cache has nearly always decoded this very message already, which saves decoding it again. */
  private eventIn(kind: Kind, { subject, payload, sequence }: Delivery): Omit<Received, 'origin'> {
    const { session, cache } = this.options;
    const key = session.subjects.key(kind, subject);
    const cached = cache.get(kind, idOf(key));
    const arrival = cached.state === 'found' ? cache.arrivalOf(cached.value) : undefined;
    return cached.state === 'found' && arrival?.sequence === sequence
      ? { event: { type: 'updated', kind, key, object: cached.value }, time: arrival.time }
      : decodeEvent(session.subjects, kind, subject, payload);
  }
}

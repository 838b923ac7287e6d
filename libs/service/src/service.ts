import { Notifier } from '@tenure/async';
import type { BusAddress, BusSession } from '@tenure/bus';
import type { Mode } from '@tenure/config';
import type { Health, Topic } from './health';

export const CONNECTION = Symbol('connection');

/** What a service does while it is connected. It is started afresh for each bus session, and returns when that ends. */
export abstract class Job {
  /** Called once, before the first session, for work that must not depend on the bus. */
  start?(): void;
  abstract serve(session: BusSession): Promise<void>;
}

/** How a long-running service is attached to its process. */
export interface Connection {
  bus: BusAddress;
  /** The bus is this process's own, so no other watcher can share it and no Lease is needed. */
  privateBus: boolean;
  version: string;
  /** Ends the process, for a fault that no retry can fix. */
  fatal(error: Error): void;
}

/** This replica of one service. */
export class Service {
  /** The watcher's role, for `tenure status`. */
  role: 'active' | 'standby' | undefined;
  /** What a service that repairs knows of the pause, for `tenure status`. */
  pause: string | undefined;
  caughtUp = false;
  /** Notified when the role, the pause or the readiness changes. */
  readonly changed = new Notifier();

  constructor(
    readonly name: string,
    readonly mode: Mode,
    readonly instance: string,
    private readonly health: Health,
  ) {}

  report(topic: Topic, why: string | undefined): void {
    const before = this.whyNotReady();
    this.health.report(this.name, topic, why);
    if (before !== this.whyNotReady()) this.changed.notify();
  }

  /** Says what the service is still waiting for, or with `undefined` that it has caught up. */
  catchingUp(why: string | undefined): void {
    this.caughtUp = why === undefined;
    this.report('progress', why);
  }

  whyNotReady(): string | undefined {
    return (
      this.health
        .reasons(this.name)
        .map(({ why }) => why)
        .join('; ') || undefined
    );
  }
}

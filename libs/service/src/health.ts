import type { Log } from '@tenure/telemetry';

/** What a service depends on, with the log messages for losing and regaining each. */
const TOPICS = {
  api: ['API server unavailable, retrying', 'API server available'],
  bus: ['NATS unavailable, retrying', 'NATS available'],
  busLimit: ['NATS full or at a limit, retrying', 'NATS has room again'],
  lease: ['Lease unavailable, retrying', 'Lease available'],
  pause: ['pause unreadable, repairs wait', 'pause readable'],
  progress: undefined,
} as const;

export type Topic = keyof typeof TOPICS;

/** Why the services of this process are not ready. An outage is logged once, however many services and retries see it. */
export class Health {
  private readonly problems = new Map<string, { service: string; topic: Topic; why: string }>();

  constructor(private readonly log: Log) {}

  report(service: string, topic: Topic, why: string | undefined): void {
    const troubled = (): boolean => [...this.problems.values()].some((problem) => problem.topic === topic);
    const before = troubled();
    if (why === undefined) this.problems.delete(`${service} ${topic}`);
    else this.problems.set(`${service} ${topic}`, { service, topic, why });
    const messages = TOPICS[topic];
    if (!messages || before === troubled()) return;
    if (why === undefined) this.log.info({ service }, messages[1]);
    else this.log.warn({ service, why }, messages[0]);
  }

  /** Empty when ready. For a service that has lost a dependency, this leaves out that it is also not caught up. */
  reasons(service?: string): { service: string; why: string }[] {
    const problems = [...this.problems.values()];
    const cutOff = new Set(problems.filter(({ topic }) => topic !== 'progress').map((problem) => problem.service));
    return problems.filter(
      (each) => (service ?? each.service) === each.service && (each.topic !== 'progress' || !cutOff.has(each.service)),
    );
  }
}

import { pause } from '@tenure/async';
import {
  SERVICES,
  Tenure,
  type ControlPlane,
  type ServiceName,
  type TenureOptions,
  type TenureProcess,
} from '@tenure/sandbox';
import { startProxy, type Fault, type ProxiedRequest } from '../../support/proxy';
import type { Random } from '../random';

export interface Member {
  services: ServiceName[];
  /** Each process has its own, so that a fault knows who sent a request. */
  proxy: Awaited<ReturnType<typeof startProxy>>;
  kubeconfig: string;
  process?: TenureProcess;
  /** A fault has it, so it may be down. */
  busy?: boolean;
}

export type Rule = (request: ProxiedRequest, sender: Member) => Fault | Promise<Fault>;

/** Three processes, with every service in two or all of them. A process for each replica would cost five times as much. */
export function layOut(random: Random): ServiceName[][] {
  const [first, second, third] = random.shuffle(SERVICES);
  const spared = random.percent(50) ? [[first], [second], [third]] : [[], [], [first, second, third]];
  return spared.map((without) => SERVICES.filter((service) => !without.includes(service)));
}

/** Tenure's processes. */
export class Fleet {
  readonly members: Member[] = [];
  readonly tenure: Tenure;
  private readonly rules = new Set<Rule>();

  constructor(options: Omit<TenureOptions, 'kubeconfig'>) {
    this.tenure = new Tenure({ ...options, kubeconfig: '', oneProcess: true, wait: false });
  }

  async enlist(cluster: ControlPlane, tokenFile: string, services: ServiceName[]) {
    const proxy = await startProxy(cluster, async (request) => {
      // Nothing here reads the proxy's own record, which would grow for as long as a soak lasts.
      proxy.requests.length = 0;
      for (const rule of [...this.rules]) {
        const fault = await rule(request, member);
        if (fault) return fault;
      }
    });
    const member: Member = { services, proxy, kubeconfig: await proxy.kubeconfigFor({ tokenFile }) };
    this.members.push(member);
  }

  async launch(member: Member, changes: Partial<TenureOptions> = {}) {
    [member.process] = await this.tenure.add(member.services, { kubeconfig: member.kubeconfig, ...changes });
  }

  async ready() {
    await Promise.all(this.members.map(({ process }) => process.ready()));
  }

  /** Waits until no other fault has the process. */
  async take<T>(member: Member, use: (process: TenureProcess) => Promise<T>) {
    while (member.busy) await pause(50);
    const { name, running, log } = member.process;
    // The fault would start it again, and so hide its crash.
    if (!running) throw new Error(`${name} ended by itself: ${log.tail(3)}`);
    member.busy = true;
    return use(member.process).finally(() => (member.busy = false));
  }

  /** The process that last said that it was the active watcher. */
  leader(): Member {
    const since = ({ process }: Member) => process.logs().findLast(({ msg }) => msg === 'watcher active')?.time ?? '';
    return this.members.reduce((latest, member) => (since(member) > since(latest) ? member : latest));
  }

  /** Applies `rule` to every request to the API server until `during` ends. */
  async intercepting<T>(rule: Rule, during: () => Promise<T>) {
    this.rules.add(rule);
    return during().finally(() => this.rules.delete(rule));
  }

  watches() {
    return this.members.flatMap(({ proxy }) => proxy.open().filter(({ watch }) => watch));
  }
}

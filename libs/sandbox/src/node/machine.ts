import { execFile } from 'node:child_process';
import { chmodSync, chownSync, copyFileSync, mkdirSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { promisify } from 'node:util';
import { messageOf, UsageError } from '@tenure/errors';
import { Child, Scratch, type ChildOptions } from '@tenure/programs';
import type { PodNetwork } from '../servers/kubernetes-flags';

/** The real id of the machine's root. It is above the ranges that `useradd` and systemd give out, so it owns no file. */
export const FIRST_ID = 2_000_000_000;
/** The name of a link to a node. A node has no other link, so this leads nowhere else. */
export const NODE_LINK = /^node\d+$/;
const IDS = 65_536;
const SYSTEM_PATH = '/usr/sbin:/usr/bin:/sbin:/bin';
/** With these, `nsenter` gives up the real root's ids and groups. */
const AS_ITS_ROOT = ['--user', '--net', '--setuid=0', '--setgid=0'];

export interface NodeNetwork extends PodNetwork {
  /** The node's side of the link. */
  node: string;
  podRange: string;
}

const networkOf = (index: number): NodeNetwork => ({
  host: `10.${index}.0.1`,
  node: `10.${index}.0.2`,
  podRange: `10.${index}.1.0/24`,
  serviceRange: `10.${index}.2.0/24`,
});

const ip = async (command: string): Promise<string> =>
  (await promisify(execFile)('ip', command.split(' '), { env: { PATH: SYSTEM_PATH } })).stdout;

/** The first process of the machine. When it ends, the kernel ends all the others. Its `wait` reaps their orphans. */
const bootScript = (name: string, { host, node }: NodeNetwork): string => `
set -e
hostname ${name}
for folder in /run /var/lib /var/log; do mount -t tmpfs tmpfs $folder; done
mount --make-rshared /
ip link set lo up
ip address add ${node}/24 dev eth0
ip link set eth0 up
ip route add default via ${host}
echo 1 >/proc/sys/net/ipv4/ip_forward
echo booted
sleep infinity &
wait`;

async function assertIsolated(): Promise<void> {
  if (process.platform !== 'linux' || process.getuid?.() !== 0)
    throw new UsageError('a node needs Linux, and root to give it a range of unprivileged ids');
  // `ip` prints an empty entry for a link that is down, such as one that another machine is just making.
  const links = JSON.parse(await ip('-json link show up')) as { ifname?: string }[];
  const other = links.flatMap(({ ifname }) => ifname ?? []).find((name) => name !== 'lo' && !NODE_LINK.test(name));
  if (other)
    throw new UsageError(
      `a node starts only in a network namespace that leads nowhere else, and this one has the interface ${other}; use npm run test:pods`,
    );
}

/**
 * What a kubelet takes for a machine: user, network, mount and pid namespaces, whose root is an unprivileged id. So
 * its programs can change no sysctl, cgroup, firewall or file of the real machine. One link joins it to this process's
 * network, and it ends with this process.
 */
export class Machine {
  /** The machine's root owns this folder. */
  readonly scratch = new Scratch('node');
  private readonly children: Child[] = [];
  private init: Child | undefined;

  constructor(readonly name: string) {
    chownSync(this.scratch.dir, FIRST_ID, FIRST_ID);
  }

  async boot(): Promise<NodeNetwork> {
    await assertIsolated();
    const pid = await this.makeUserNamespace();
    const network = await this.link(pid);
    // `unshare` first makes every mount private, so none that is made inside can appear on the real machine.
    const others = ['--mount', '--propagation=private', '--uts', '--ipc', '--pid', '--mount-proc'];
    const unshare = ['unshare', ...others, '--fork', '--kill-child', '/bin/sh', '-c', bootScript(this.name, network)];
    const args = [`--target=${pid}`, ...AS_ITS_ROOT, ...unshare];
    this.init = await this.spawn({ name: 'init', command: 'nsenter', args, ready: /^booted$/ });
    return network;
  }

  /** Writes a file that the machine can read, text as it is and anything else as JSON. Returns its path. */
  write(name: string, content: string | object): string {
    return this.share(name, 0o644, (path) =>
      writeFileSync(path, typeof content === 'string' ? content : JSON.stringify(content)),
    );
  }

  /** Copies a file in, because the machine may not enter the real root's folders. Its PATH begins with `bin`. */
  copy(name: string, source: string): string {
    return this.share(name, 0o755, (path) => copyFileSync(source, path));
  }

  /** Starts a server on the machine. */
  start(name: string, args: string[], ready?: ChildOptions['ready']): Promise<Child> {
    return this.spawn({ name, command: 'nsenter', args: this.inside([name, ...args]), ready });
  }

  /** Runs a command on the machine, and resolves to its output. */
  async run(...command: string[]): Promise<string> {
    return (await promisify(execFile)('nsenter', this.inside(command), { env: this.env, timeout: 300_000 })).stdout;
  }

  async stop(): Promise<void> {
    await Promise.all(this.children.map((child) => child.kill()));
    await this.scratch.remove();
  }

  private get env(): NodeJS.ProcessEnv {
    return { PATH: `${this.scratch.path('bin')}:${SYSTEM_PATH}` };
  }

  private inside(command: string[]): string[] {
    // Once the process has ended, its id may be given to another, whose namespaces must not be entered.
    if (!this.init?.running) throw new Error('the machine is not running');
    const pid = String(this.init.pid);
    const others = ['--mount', '--uts', '--ipc', `--pid=/proc/${pid}/ns/pid_for_children`];
    return [`--target=${pid}`, ...AS_ITS_ROOT, ...others, ...command];
  }

  private share(name: string, mode: number, write: (path: string) => void): string {
    const path = this.scratch.path(name);
    mkdirSync(dirname(path), { recursive: true });
    chownSync(dirname(path), FIRST_ID, FIRST_ID);
    write(path);
    chmodSync(path, mode);
    return path;
  }

  private spawn(options: Omit<ChildOptions, 'dir'>): Promise<Child> {
    const child = new Child({ ...options, dir: this.scratch.dir, env: this.env });
    this.children.push(child);
    return child.start();
  }

  /** Resolves to the id of a process that only holds the new user and network namespaces open. */
  private async makeUserNamespace(): Promise<number> {
    try {
      const script = 'echo made; exec sleep infinity';
      const args = ['--user', '--net', '/bin/sh', '-c', script];
      const { pid = 0 } = await this.spawn({ name: 'namespaces', command: 'unshare', args, ready: /^made$/ });
      for (const map of ['uid_map', 'gid_map']) writeFileSync(`/proc/${pid}/${map}`, `0 ${FIRST_ID} ${IDS}\n`);
      return pid;
    } catch (error) {
      throw new UsageError(`a node needs a user namespace of ${IDS} ids, and none can be made: ${messageOf(error)}`);
    }
  }

  /** Several machines may share this network. Each takes the addresses of the first link name that is free. */
  private async link(pid: number): Promise<NodeNetwork> {
    for (let index = 1; ; index++) {
      try {
        await ip(`link add node${index} type veth peer name eth0 netns ${pid}`);
      } catch (error) {
        if (messageOf(error).includes('File exists') && index < 255) continue;
        throw error;
      }
      const network = networkOf(index);
      await ip(`address add ${network.host}/24 dev node${index}`);
      await ip(`link set node${index} up`);
      await ip(`route add 10.${index}.0.0/16 via ${network.node}`);
      return network;
    }
  }
}

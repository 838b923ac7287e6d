import { readdirSync, readFileSync, readlinkSync, statSync } from 'node:fs';
import { BUSYBOX_IMAGE, eventually, FIRST_ID } from '../support';
import { useNode } from './support/node';

const mounts = () => readFileSync('/proc/self/mountinfo', 'utf8');
const mountsBefore = mounts();
const sandbox = useNode(() => ({ crds: false }));

const namespaceOf = (pid: string, kind: string) => readlinkSync(`/proc/${pid}/ns/${kind}`);

/** The real machine's view of every process that runs a program of the node, or runs in one of its containers. */
function processes() {
  const { dir } = sandbox.node.machine.scratch;
  return readdirSync('/proc')
    .filter((pid) => /^\d+$/.test(pid))
    .flatMap((pid) => {
      try {
        if (!readFileSync(`/proc/${pid}/mountinfo`, 'utf8').includes(dir)) return [];
        const status = readFileSync(`/proc/${pid}/status`, 'utf8');
        const field = (name: string) => new RegExp(`^${name}:(.*)`, 'm').exec(status)[1].match(/\S+/g) ?? [];
        const shared = ['user', 'net', 'mnt', 'pid'].filter(
          (kind) => namespaceOf(pid, kind) === namespaceOf('self', kind),
        );
        return [{ name: field('Name')[0], ids: ['Uid', 'Gid', 'Groups'].flatMap(field).map(Number), shared }];
      } catch {
        // The process has ended.
        return [];
      }
    });
}

it(
  'runs a Pod with no privilege on the real machine, and leaves nothing behind',
  sandbox.explained(async () => {
    await sandbox.output('run', 'server', `--image=${BUSYBOX_IMAGE}`, '--', 'httpd', '-f');
    await sandbox.output('wait', 'pod/server', '--for=condition=Ready', '--timeout=90s');
    expect(await sandbox.output('exec', 'server', '--', 'id', '-u')).toBe('0\n');

    // These two only wait, outside the pid namespace, for the program that they started in it.
    const inside = processes().filter(({ name }) => !['nsenter', 'unshare'].includes(name));
    expect(inside.map(({ name }) => name)).toEqual(
      expect.arrayContaining(['containerd', 'kubelet', 'kube-proxy', 'httpd']),
    );
    expect(inside.filter(({ ids, shared }) => ids.some((id) => id < FIRST_ID) || shared.length > 0)).toEqual([]);
    expect(mounts()).toBe(mountsBefore);
  }),
);

it('ends every process, and removes its files, when it stops', async () => {
  await sandbox.node.stop();
  await eventually(() => expect(processes()).toEqual([]));
  expect(statSync(sandbox.node.machine.scratch.dir, { throwIfNoEntry: false })).toBeUndefined();
});

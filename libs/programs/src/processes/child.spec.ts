import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { appendFileSync, existsSync } from 'node:fs';
import { createServer } from 'node:net';
import { fileURLToPath } from 'node:url';
import { pause } from '@tenure/async';
import { build } from 'esbuild';
import { Child } from './child';
import { LogFile } from './log-file';
import { freePort, listen, retryIfPortTaken } from './ports';
import { Scratch } from './scratch';

let scratch;
beforeEach(() => void (scratch = new Scratch('test')));
afterEach(() => scratch.remove());

const shell = (script, options = {}) =>
  new Child({ name: 'server', command: 'sh', args: ['-c', script], dir: scratch.dir, ready: /^up/, ...options });

/** The states of a process group's members. One that is dead but not yet reaped does not count. */
function groupOf(pid) {
  const rows = spawnSync('ps', ['-A', '-o', 'pgid=,stat='], { encoding: 'utf8' }).stdout.trim().split('\n');
  return rows
    .map((row) => row.trim().split(/\s+/))
    .flatMap(([group, [state]]) => (Number(group) === pid && state !== 'Z' ? [state] : []));
}

async function until(holds) {
  for (const deadline = Date.now() + 30_000; !holds() && Date.now() < deadline;) await pause(20);
  expect(holds()).toBe(true);
}

it.each(['SIGKILL', 'SIGINT', 'a crash'])(
  'leaves no process, frozen or not, and no folder after %s',
  async (ending) => {
    const contents = `
    import { Child } from './child';
    import { Scratch } from './scratch';
    const { dir } = new Scratch('orphans');
    const start = (name) => new Child({ name, command: 'sh', args: ['-c', 'sleep 100 & echo up; wait'], dir, ready: /up/ }).start();
    const children = [await start('running'), await start('frozen')];
    children[1].freeze();
    process.stdin.on('data', () => { throw new Error('crash'); });
    console.log(JSON.stringify({ dir, pids: children.map(({ pid }) => pid) }));`;
    const outfile = scratch.path('parent.mjs');
    const resolveDir = fileURLToPath(new URL('.', import.meta.url));
    await build({ stdin: { contents, resolveDir }, bundle: true, platform: 'node', format: 'esm', outfile });
    const parent = spawn(process.execPath, [outfile], { detached: true });
    const { dir, pids } = JSON.parse(String(await once(parent.stdout, 'data')));
    await until(() => groupOf(pids[0]).length > 0 && groupOf(pids[1]).includes('T') && existsSync(dir));

    if (ending === 'a crash') parent.stdin.write('now');
    // The signal goes to the whole process group, as it does from a terminal.
    else process.kill(-parent.pid, ending);
    await until(() => pids.flatMap(groupOf).length === 0 && !existsSync(dir));
  },
);

it('quotes the log of a server that ends before it is ready', async () => {
  await expect(shell('echo bad flag >&2; exit 3').start()).rejects.toThrow(/ended with status 3 .*\nbad flag$/);
});

it('kills a server that is not ready in time, and says what the check last saw', async () => {
  const child = shell('exec sleep 100', {
    ready: () => Promise.reject(new Error('still loading')),
    readyWithinMs: 100,
  });
  await expect(child.start()).rejects.toThrow('not ready within 0.1 s (still loading)');
  await until(() => groupOf(child.pid).length === 0);
});

it('stops a frozen server gracefully, and kills one that will not stop', async () => {
  const polite = await shell('trap "exit 7" TERM; echo up; while :; do sleep 0.05; done').start();
  polite.freeze();
  expect(await polite.stop()).toEqual({ code: 7, signal: null });
  const deaf = await shell('trap "" TERM; echo up; exec sleep 100', { name: 'deaf' }).start();
  expect(await deaf.stop(50)).toEqual({ code: null, signal: 'SIGKILL' });
});

it("does not take an earlier process's log for readiness after a restart", async () => {
  const child = await shell('test -e ran && exit 1; touch ran; echo up; exec sleep 100').start();
  await expect(child.restart()).rejects.toThrow('ended with status 1');
});

it('keeps our environment from a server', async () => {
  process.env.OTEL_LEAK = process.env.HTTPS_PROXY = 'http://127.0.0.1:1';
  const child = await shell('echo "[$OTEL_LEAK$HTTPS_PROXY$GIVEN]"; echo up', { env: { GIVEN: 'given' } }).start();
  expect(child.log.lines()[0]).toBe('[given]');
});

it('chooses again when another process takes the port first', async () => {
  const stranger = createServer();
  const ports = [];
  const child = await retryIfPortTaken(async () => {
    const port = await freePort();
    if (ports.push(port) === 1) await listen(stranger, port);
    const args = ['-e', `net.createServer().listen(${port}, '127.0.0.1', () => console.log('up'))`];
    return shell('', { name: `on-${port}`, command: process.execPath, args }).start();
  });
  expect(ports).toHaveLength(2);
  stranger.close();
  await child.kill();
});

it('follows a log whose lines and characters arrive in pieces', () => {
  const log = new LogFile(scratch.path('log'));
  const bytes = Buffer.from('banner\n{"a":"é"}\n');
  appendFileSync(log.path, bytes.subarray(0, 14));
  expect(log.records()).toEqual([]);
  appendFileSync(log.path, bytes.subarray(14));
  expect(log.records()).toEqual([{ a: 'é' }]);
});

import { chmodSync, cpSync, mkdirSync, readdirSync, readFileSync, statSync, symlinkSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import {
  Child,
  eventually,
  freePort,
  LOOPBACK,
  namespace,
  probe,
  ROOT,
  run,
  Scratch,
  tenant,
  TENANT_LABEL,
  uniqueName,
  useSandbox,
  volume,
} from '../support';

const { version } = JSON.parse(readFileSync(`${ROOT}package.json`, 'utf8'));
const sandbox = useSandbox({ controllers: false });
const scratch = new Scratch('package');
afterAll(() => scratch.remove());

const filesIn = (dir: string) =>
  readdirSync(dir, { recursive: true })
    .map(String)
    .filter((file) => statSync(join(dir, file)).isFile());

async function succeed(...args: Parameters<typeof run>) {
  const result = await run(...args);
  expect(result).toMatchObject({ code: 0 });
  return result.stdout;
}

/** Starts `tenure run` by this command line, and waits for it to label a volume. */
async function expectRepair(command: string, args: string[], dir: string, env: NodeJS.ProcessEnv) {
  const [name, port] = [uniqueName(), await freePort()];
  const child = new Child({
    name,
    command,
    args: [...args, '--mode=enforce', `--port=${port}`],
    dir,
    env: { NATS_URL: sandbox.nats.url, TENURE_BUS_PREFIX: name, ...env },
    ready: async () => (await probe(`http://${LOOPBACK}:${port}/readyz`)).status === 200,
  });
  sandbox.defer(() => child.kill());
  await child.start();
  const [owner] = await sandbox.apply(tenant(name));
  const [, made] = await sandbox.apply(
    namespace(name, { tenant: owner }),
    volume(name, { claim: { namespace: name, name } }),
  );
  await eventually(async () => expect((await sandbox.read(made))?.metadata.labels).toEqual({ [TENANT_LABEL]: name }));
  expect(await child.stop()).toMatchObject({ code: 0 });
  return child.log.lines().join('\n');
}

describe("the image's files", () => {
  const stages = readFileSync(`${ROOT}deploy/Dockerfile`, 'utf8')
    .split(/^FROM .*$/m)
    .slice(1);
  const image = scratch.path('image');
  const [, uid] = /^USER (\d+):\d+$/m.exec(stages[1])!;
  const entry = join(image, /^RUN ln -s (\S+) \S+\/tenure$/m.exec(stages[1])![1]);

  /** Carries out a stage's COPY lines. */
  function copy(stage: string, into: string) {
    for (const [, from, words] of stage.matchAll(/^COPY (--from=build )?(.*)$/gm)) {
      const sources = words.split(' ');
      const target = sources.pop()!;
      for (const source of sources)
        cpSync(
          join(from ? scratch.dir : ROOT, source),
          join(into, target, target.endsWith('/') ? basename(source) : ''),
          { recursive: true },
        );
    }
  }

  beforeAll(async () => {
    const cwd = scratch.path('src');
    copy(stages[0], cwd);
    symlinkSync(`${ROOT}node_modules`, join(cwd, 'node_modules'));
    await succeed('sh', ['-c', stages[0].match(/(?<=^RUN ).*/gm)!.at(-1)!], { cwd });
    copy(stages[1], image);
  });

  it('are the bundle and the licences', () => {
    const others = filesIn(image).filter((file) => !/^opt\/tenure\/chunks\/[\w.-]+\.mjs(\.LEGAL\.txt)?$/.test(file));
    expect(others.filter((file) => !file.endsWith('.LEGAL.txt')).sort()).toEqual([
      'opt/tenure/LICENSE',
      'opt/tenure/tenure.mjs',
    ]);
  });

  it('run a service as a user who can write nothing, and load no other service', async () => {
    const { ca } = sandbox.cluster.tls;
    const kubeconfig = JSON.parse(readFileSync(sandbox.kubeconfig, 'utf8'));
    kubeconfig.clusters[0].cluster = { server: sandbox.cluster.url, 'certificate-authority-data': btoa(ca) };
    chmodSync(scratch.write('kubeconfig', kubeconfig), 0o644);
    chmodSync(scratch.dir, 0o711);
    // Node itself may lie where only root can look, so it gives up root after it has started.
    const becomeUser = `if (process.getuid() === 0) { process.setgroups([]); process.setgid(${uid}); process.setuid(${uid}); }`;
    const log = await expectRepair(
      process.execPath,
      ['--import', `data:text/javascript,${becomeUser}`, entry, 'run', 'watcher', 'pv-label'],
      scratch.dir,
      { KUBECONFIG: scratch.path('kubeconfig'), HOME: '/nonexistent', TMPDIR: '/nonexistent', NODE_DEBUG: 'esm' },
    );
    const chunks = new Set(log.match(/(?<=\/opt\/tenure\/)chunks\/[\w.-]+\.mjs/g));
    const loaded = [...chunks].map((chunk) => readFileSync(join(dirname(entry), chunk), 'utf8')).join('\n');
    const whole = filesIn(image)
      .map((file) => readFileSync(join(image, file), 'utf8'))
      .join('\n');
    // Each part is recognised by a string that only it contains.
    const marks = {
      'pv-label': 'volume labelled',
      'tenant-status': 'capsule nudged',
      temporal: 'temporal.api.',
      sandbox: '--etcd-servers',
      zipkin: 'localEndpoint',
    };
    const found = (code: string) => Object.keys(marks).filter((part) => code.includes(marks[part]));
    expect(found(whole)).toEqual(Object.keys(marks));
    expect(found(loaded)).toEqual(['pv-label']);
  });
});

describe('the tarball', () => {
  const prefix = scratch.path('global');
  const [tenure, plugin] = ['tenure', 'kubectl-tenure'].map((name) => join(prefix, 'bin', name));

  beforeAll(async () => {
    // Packing builds, so it gets a copy: other tests are running this checkout's dist/.
    const cwd = scratch.path('checkout');
    mkdirSync(cwd);
    for (const entry of readdirSync(ROOT).filter(
      (name) => !['.git', '.nx', 'dist', 'node_modules', 'release'].includes(name),
    ))
      cpSync(join(ROOT, entry), join(cwd, entry), { recursive: true });
    symlinkSync(`${ROOT}node_modules`, join(cwd, 'node_modules'));
    const env = { HOME: scratch.dir, npm_config_offline: 'true', npm_config_update_notifier: 'false' };
    await succeed('npm', ['pack', `--pack-destination=${scratch.dir}`], { cwd, env });
    const install = ['install', '--global', `--prefix=${prefix}`, '--no-audit', `./tenure-${version}.tgz`];
    await succeed('npm', install, { cwd: scratch.dir, env });
  });

  it('installs the bundle alone, as a command and as a kubectl plugin', async () => {
    const files = filesIn(join(prefix, 'lib/node_modules/tenure'));
    expect(files.filter((file) => !/^(dist\/|README.md$)/.test(file)).sort()).toEqual(['LICENSE', 'package.json']);
    const PATH = `${dirname(plugin)}:${process.env.PATH}`;
    expect(await sandbox.kubectl(['tenure', '--version'], { env: { PATH } })).toMatchObject({ stdout: `${version}\n` });
  });

  it('runs `doctor` and `run`', async () => {
    const env = { KUBECONFIG: sandbox.kubeconfig };
    const [owner] = await sandbox.apply(tenant('sick'));
    await sandbox.apply(
      namespace('sick', { tenant: owner }),
      volume('sick', { claim: { namespace: 'sick', name: 'a' } }),
    );
    const { code, stdout } = await run(plugin, ['doctor', '-o', 'json'], { env, cwd: scratch.dir });
    expect([code, JSON.parse(stdout).findings.map(({ reason }) => reason)]).toEqual([
      1,
      expect.arrayContaining(['VolumeUnlabelled']),
    ]);
    await expectRepair(tenure, ['run'], scratch.dir, env);
  });

  it('runs `demo`', () => succeed(tenure, ['demo', '--once'], { cwd: scratch.dir }));
});

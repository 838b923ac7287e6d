import { mkdirSync, readFileSync } from 'node:fs';
import { basename } from 'node:path';
import { parse } from 'yaml';
import {
  cli,
  eventually,
  namespace,
  run,
  step,
  tenant,
  TENANT_LABEL,
  uniqueName,
  useSandbox,
  volume,
} from '../support';
import { CLEANUP, configMap } from '../support/stuck';
import { ARCHIVE, PLATFORM, RELEASE, useMachine, VERSION } from './release';

const { home, env, install } = useMachine();
beforeAll(install);

describe('the release', () => {
  it('has an archive of the executable, its licences and the keys for k9s', async () => {
    const { stdout } = await run('tar', ['-tzf', ARCHIVE]);
    expect(stdout.trim().split('\n')).toEqual(['tenure', 'LICENSE', 'THIRD-PARTY-LICENSES.txt', 'k9s-plugin.yaml']);
    const licences = readFileSync(home.path('THIRD-PARTY-LICENSES.txt'), 'utf8');
    for (const part of ['Node.js', '@nestjs/core', '@grpc/grpc-js', 'commander'])
      expect(licences).toMatch(new RegExp(`^=+\\n${part} \\d.*\\n=+\\n\\n\\S`, 'm'));
    expect(licences).not.toMatch(/^jest \d/m);
  });

  it('has the checksum of the archive, also in the krew manifest', async () => {
    const { stdout } = await run('sha256sum', [basename(ARCHIVE)], { cwd: RELEASE });
    expect(readFileSync(`${RELEASE}/checksums.txt`, 'utf8')).toContain(stdout);
    const { spec } = parse(readFileSync(`${RELEASE}/tenure.yaml`, 'utf8'));
    expect(spec.version).toBe(`v${VERSION}`);
    expect(spec.platforms).toContainEqual({
      selector: { matchLabels: PLATFORM },
      uri: basename(ARCHIVE),
      sha256: stdout.slice(0, 64),
      bin: 'tenure',
    });
  });
});

describe('with no Node on PATH', () => {
  it.each(['--version', '--help', 'teardown --help', 'completion bash', '__complete -- tear', '--inspect', 'explain'])(
    '`tenure %s` answers as the npm package does',
    async (line) => {
      const args = line.split(' ');
      expect(await run('tenure', args, { env })).toEqual(await cli(args));
    },
  );

  it('is a kubectl plugin', async () => {
    expect(await run('kubectl', ['tenure', '--version'], { env })).toEqual({
      code: 0,
      stdout: `${VERSION}\n`,
      stderr: '',
    });
  });

  it('runs the demo, which starts the executable again for each service and command', async () => {
    const { code, stdout, stderr } = await run('tenure', ['demo', '--once'], { env });
    expect({ code, stdout }).toEqual({ code: 0, stdout: expect.stringContaining('4 of 4 incidents healed') });
    expect(stdout).toContain('Namespace ci-42 is Terminating');
    expect(stderr).toMatch(/^(Starting .*\n)+$/);
  });
});

describe('with no Node on PATH, on a cluster', () => {
  const sandbox = useSandbox();
  const tenure = (args: string[], more = {}) =>
    run('tenure', args, { env: { ...env, KUBECONFIG: sandbox.kubeconfig, ...more }, cwd: home.dir });

  it('reports a fault, repairs it as a service, and shows the history', async () => {
    const name = uniqueName();
    const [owner] = await sandbox.apply(tenant(name));
    const [, data] = await sandbox.apply(
      namespace(name, { tenant: owner }),
      volume(name, { claim: { namespace: name, name } }),
    );
    await step('doctor', async () => {
      const [json, html] = await Promise.all(['json', 'html'].map((format) => tenure(['doctor', '-o', format])));
      expect(json).toEqual({ code: 1, stdout: expect.stringContaining('"VolumeUnlabelled"'), stderr: '' });
      expect(html).toEqual({ code: 1, stdout: expect.stringMatching(/^<!doctype html>.*VolumeUnl/is), stderr: '' });
    });
    await sandbox.withTenure({ command: home.path('tenure'), oneProcess: true, env }, async (running) => {
      await eventually(async () => expect((await sandbox.read(data)).metadata.labels?.[TENANT_LABEL]).toBe(name));
      const bus = { NATS_URL: sandbox.nats.url, TENURE_BUS_PREFIX: running.prefix };
      await eventually(async () => expect((await tenure(['history'], bus)).stdout).toContain(name));
      expect(await tenure(['status'], bus)).toMatchObject({ stdout: expect.stringContaining('pv-label'), stderr: '' });
      expect((await tenure(['dismiss', '--all'], bus)).stderr).toContain('no such ExternalResourceLeft finding');
      // A warning from Node would be a line that is not JSON.
      expect(running.processes[0].log.lines().filter((line) => !line.startsWith('{'))).toEqual([]);
    });
  });

  it('explains a held object, releases it, and tears its namespace down', async () => {
    const name = uniqueName();
    const [, held] = await sandbox.apply(namespace(name), configMap(name, 'held', CLEANUP));
    await sandbox.remove(held);
    expect(await tenure(['explain', 'cm/held', '-n', name])).toMatchObject({
      stdout: expect.stringContaining(CLEANUP),
      stderr: '',
    });
    expect(await tenure(['release', 'cm/held', '-n', name, '--finalizer', CLEANUP, '--yes'])).toMatchObject({
      code: 0,
    });
    expect(await tenure(['teardown', name, '--yes'])).toMatchObject({ code: 0 });
    expect(await sandbox.read(namespace(name))).toBeUndefined();
  });

  it('loads no package from the folder that it is in', async () => {
    // node-fetch tries to load this package, and carries on without it.
    mkdirSync(home.path('node_modules/encoding'), { recursive: true });
    home.write('node_modules/encoding/index.js', 'process.exit(99);');
    expect(await tenure(['explain', 'default'])).toMatchObject({ code: 0, stderr: '' });
  });
});

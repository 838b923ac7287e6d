// Runs a built image against the sandbox. Its arguments are the image, and then the flags of buildah's store.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { chmodSync, readFileSync } from 'node:fs';
import * as sandbox from '@tenure/sandbox';

const [image, ...storage] = process.argv.slice(2);
const buildah = (...args: string[]) => execFileSync('buildah', [...storage, ...args], { encoding: 'utf8' }).trim();

const { Entrypoint } = JSON.parse(buildah('inspect', '--type=image', image)).OCIv1.config;
const container = buildah('from', '--pull-never', image);
const [cluster, nats, temporal] = await Promise.all([
  sandbox.startControlPlane(),
  sandbox.startNats(),
  sandbox.startTemporal(),
]);

const mount = new sandbox.Scratch('image-mount');
const kubeconfig = JSON.parse(readFileSync(cluster.kubeconfig, 'utf8'));
kubeconfig.clusters[0].cluster = { server: cluster.url, 'certificate-authority-data': btoa(cluster.tls.ca) };
// The folder above stays private, so only the container can read the credential.
const shared = new sandbox.Scratch('files', mount.dir);
chmodSync(shared.dir, 0o755);
chmodSync(shared.write('kubeconfig', kubeconfig), 0o644);
chmodSync(shared.write('tenure.yaml', { temporal: { addresses: sandbox.incidentAddresses(temporal) } }), 0o644);
const variables = [
  'KUBECONFIG=/etc/tenure/kubeconfig',
  'TENURE_CONFIG=/etc/tenure/tenure.yaml',
  `NATS_URL=${nats.url}`,
];
const inside = (...command: string[]) => [
  ...['run', '--isolation=chroot', `--volume=${shared.dir}:/etc/tenure:ro`],
  ...variables.map((variable) => `--env=${variable}`),
  ...[container, '--', ...command],
];

const port = await sandbox.freePort();
const tenure = new sandbox.Child({
  name: 'image',
  command: 'buildah',
  args: [...storage, ...inside(...Entrypoint, 'run', '--mode=enforce', `--port=${port}`)],
  dir: mount.dir,
  ready: async () => (await sandbox.probe(`http://${sandbox.LOOPBACK}:${port}/readyz`)).status === 200,
});

try {
  const facts = buildah(...inside('sh', '-c', 'id -u; node --version; find /opt/tenure -writable'));
  assert.match(facts, /^65532\nv24\.[\d.]+$/, `expected its own user, Node 24 and no writable file, but got: ${facts}`);
  console.log(`The image runs as user ${facts.replace('\n', ' on Node ')}, and cannot change its own files.`);

  const [incidents] = await Promise.all([sandbox.stageIncidents(cluster.client, temporal), tenure.start()]);
  for (const incident of incidents) {
    await incident.strike();
    await tenure.until(async () => (await incident.look()).healed);
    console.log(`healed  ${(await incident.look()).state}`);
  }
  const history = buildah(...inside(...Entrypoint, 'history'));
  for (const { reason } of incidents) assert.match(history, new RegExp(`applied +${reason}`));
  console.log('Its history has all four repairs.');
} finally {
  await tenure.stop();
  await Promise.all([cluster.stop(), nats.close(), temporal.close(), mount.remove()]);
}

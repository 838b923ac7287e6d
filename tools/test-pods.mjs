// `npm run test:pods [-- ARGUMENTS OF jest]`: the chart and its image, as real pods on the sandbox's node.
import { spawnSync } from 'node:child_process';
import { mkdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { cached, openImageStore } from './image.mjs';
import { fail, installDependencies, loadInstaller, requirePrograms, root, run, runIsolated, setUp } from './steps.mjs';

/** The release that the upgrade starts from. */
const RELEASED = '8dfe9626ca7771223cb136edcff88d7563221a8f';

const succeeds = (program, ...args) => spawnSync(program, args, { cwd: root }).status === 0;

if (process.platform !== 'linux' || process.getuid() !== 0)
  fail('These tests need Linux, and root to build the image and to give the node a range of unprivileged ids.');
if (!succeeds('git', 'cat-file', '-e', `${RELEASED}^{commit}`))
  fail(
    `The upgrade test needs commit ${RELEASED.slice(0, 7)}, and this copy of the repository does not have it.\n` +
      'In a shallow clone, run `git fetch --unshallow`.',
  );
await installDependencies();
await requirePrograms({ unshare: 'util-linux', nsenter: 'util-linux', ip: 'iproute2', nft: 'nftables' });
if (!succeeds('unshare', '--user', '--map-root-user', '--net', '--mount', '--pid', '--fork', '--mount-proc', 'true'))
  fail(
    'These tests need user, network, mount and pid namespaces, and this machine refuses to make them.\n' +
      'A container usually does. Run them in a virtual machine, with the sysctl user.max_user_namespaces above 0.',
  );

const { NODE_PROGRAMS } = await loadInstaller();
const others = [
  'kube-scheduler',
  'coredns',
  'busybox',
  'kubectl',
  'helm',
  'jaeger-all-in-one',
  'argocd',
  'redis-server',
];
await setUp([...NODE_PROGRAMS, ...others, 'nats-server-2.10', 'nats-server-2.15']);

let store;
async function writeImage(tag, source, archive) {
  store ??= await openImageStore();
  await store.build(`localhost/tenure:${tag}`, source);
  await store.save(`localhost/tenure:${tag}`, archive);
}

const released = await cached(`release-${RELEASED}`, async (folder) => {
  const [source, archive] = [join(folder, 'source'), join(folder, 'source.tar')];
  mkdirSync(source, { recursive: true });
  await run('git', ['archive', `--output=${archive}`, RELEASED]);
  await run('tar', ['--extract', `--file=${archive}`, `--directory=${source}`]);
  rmSync(archive);
  await writeImage('released', source, join(folder, 'image.tar'));
});

let image = process.env.TENURE_TEST_IMAGE;
if (!image) {
  store ??= await openImageStore();
  image = join(store.folder, 'image.tar');
  await writeImage('current', root, image);
}

const node = ['--experimental-vm-modules', '--disable-warning=ExperimentalWarning'];
const jest = ['node_modules/jest/bin/jest.js', '--testPathIgnorePatterns=/node_modules/', '--roots=e2e/pods'];
const env = { ...process.env, TENURE_TEST_IMAGE: image, TENURE_TEST_RELEASE: released };
await runIsolated(process.execPath, [...node, ...jest, '--maxWorkers=3', '--verbose', ...process.argv.slice(2)], {
  env,
});

import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { BUSYBOX_IMAGE, claim, closeServer, crd, eventually, namespace, ROOT, volume } from '../support';
import { object, report } from '../support/stuck';
import { useNode } from './support/node';
import { CURRENT, imageOf } from './support/release';

const GROUP = 'storage.example.org';
const RBAC = 'rbac.authorization.k8s.io';
const sandbox = useNode(() => ({ images: [CURRENT.archive], crds: [crd(`${GROUP}/v1`, 'Bucket')] }));

/** The buckets that exist, as `/NAMESPACE/NAME`, and those that a client has open. An open one cannot be deleted. */
const [inCloud, open] = [new Set<string>(), new Set<string>()];

beforeAll(async () => {
  const cloud = createServer(({ method, url, headers }, response) => {
    if (method === 'GET') return void (open.add(url), response.on('close', () => open.delete(url)));
    if (headers.authorization !== 'sesame') response.statusCode = 401;
    else if (method === 'PUT') inCloud.add(url);
    else if (open.has(url)) response.statusCode = 409;
    else inCloud.delete(url);
    response.end('{}');
  });
  await once(cloud.listen(0, sandbox.node.network.host), 'listening');
  sandbox.defer(() => closeServer(cloud));
  await sandbox.node.expose({ namespace: 'default', name: 'cloud' }, 80, (cloud.address() as AddressInfo).port);
});

function workload(kind: string, within: string, name: string, container: object, pod = {}, rest = {}) {
  const labels = { app: name };
  const template = {
    metadata: { labels },
    spec: { containers: [{ name: 'main', image: BUSYBOX_IMAGE, ...container }], ...pod },
  };
  const spec = kind === 'Job' ? { template } : { selector: { matchLabels: labels }, template, ...rest };
  return object(kind === 'Job' ? 'batch/v1' : 'apps/v1', kind, { namespace: within, name }, { spec });
}

/** Runs `script`, and takes a second to end after SIGTERM. */
const shell = (script: string) => ({ command: ['sh', '-c', `trap 'sleep 1; exit' TERM; (${script}) & wait`] });
const bucketIn = (within: string) =>
  object(
    `${GROUP}/v1`,
    'Bucket',
    { namespace: within, name: 'media' },
    { spec: { secretRef: { name: 'cloud-login' } } },
  );
const rollOut = (within: string, name: string) =>
  sandbox.output('rollout', 'status', `--namespace=${within}`, name, '--timeout=90s');

/** A namespace with an operator of its own, and a Bucket that the operator has made in the cloud. */
async function preview(name: string) {
  const id = { namespace: name, name: 'bucket-operator' };
  const rules = [
    { apiGroups: [GROUP], resources: ['buckets', 'buckets/status'], verbs: ['get', 'list', 'patch'] },
    { apiGroups: [''], resources: ['secrets'], verbs: ['get'] },
  ];
  const container = {
    image: imageOf(CURRENT),
    command: ['node', '/operator/main.mjs'],
    env: [{ name: 'NODE_EXTRA_CA_CERTS', value: '/var/run/secrets/kubernetes.io/serviceaccount/ca.crt' }],
    volumeMounts: [{ name: 'code', mountPath: '/operator' }],
  };
  const pod = { serviceAccountName: id.name, volumes: [{ name: 'code', configMap: { name: id.name } }] };
  await sandbox.apply(
    namespace(name),
    object('v1', 'ServiceAccount', id),
    object(`${RBAC}/v1`, 'Role', id, { rules }),
    object(`${RBAC}/v1`, 'RoleBinding', id, {
      roleRef: { apiGroup: RBAC, kind: 'Role', name: id.name },
      subjects: [{ kind: 'ServiceAccount', ...id }],
    }),
    object('v1', 'Secret', { namespace: name, name: 'cloud-login' }, { stringData: { key: 'sesame' } }),
    object('v1', 'ConfigMap', id, {
      data: { 'main.mjs': readFileSync(`${ROOT}e2e/pods/support/bucket-operator.mjs`, 'utf8') },
    }),
    workload('Deployment', name, id.name, container, pod),
    bucketIn(name),
  );
  await rollOut(name, `deployment/${id.name}`);
  await eventually(async () => expect(await sandbox.read(bucketIn(name))).toMatchObject({ status: { ready: true } }));
  expect(inCloud).toContain(`/${name}/media`);
}

const teardown = (name: string) => report(sandbox, ['teardown', name, '--yes', '--timeout=90s']);
const kindsDeleted = ({ namespaces: [{ deleted }] }) => deleted.map(({ kind }) => kind);

it.concurrent(
  'without teardown, deleting the namespace stops its operator first, and leaks the bucket',
  sandbox.explained(async () => {
    await preview('plain');
    await sandbox.remove(namespace('plain'));
    await eventually(async () =>
      expect((await sandbox.read(bucketIn('plain'))).metadata.deletionTimestamp).toBeDefined(),
    );
    expect(await sandbox.output('get', 'pods', '--namespace=plain', '--output=name')).toBe('');
    expect(inCloud).toContain('/plain/media');
  }),
  240_000,
);

it.concurrent(
  'lets the operator clean up, and waits until the Pods and the disk have gone',
  sandbox.explained(async () => {
    await preview('shop');
    const disk = {
      ...shell('echo order >/data/orders; sleep inf'),
      volumeMounts: [{ name: 'data', mountPath: '/data' }],
    };
    const volumeClaimTemplates = [
      {
        metadata: { name: 'data' },
        spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } },
      },
    ];
    await sandbox.apply(
      workload('Deployment', 'shop', 'web', shell('httpd -f')),
      workload('StatefulSet', 'shop', 'db', disk, {}, { volumeClaimTemplates }),
      workload('Job', 'shop', 'import', shell('sleep inf'), { restartPolicy: 'Never' }),
    );
    await rollOut('shop', 'statefulset/db');
    await sandbox.output('wait', 'pods', '--all', '--namespace=shop', '--for=condition=Ready', '--timeout=90s');
    const { volumeName } = (await sandbox.read<{ spec: { volumeName: string } }>(claim('shop', 'data-db-0'))).spec;
    const folder = sandbox.node.provisioner.folderOf(volumeName);
    await eventually(() => existsSync(`${folder}/orders`));
    const containers = (await sandbox.pods('shop')).map(({ status }) => status.containerStatuses[0].containerID);
    const running = async () => (await sandbox.node.runningContainers()).filter((id) => containers.includes(id));
    expect(await running()).toHaveLength(4);

    const result = await teardown('shop');
    expect(result).toMatchObject({ code: 0, namespaces: [{ outcome: 'Gone' }] });
    expect([await sandbox.read(namespace('shop')), await sandbox.read(volume(volumeName))]).toEqual([
      undefined,
      undefined,
    ]);
    expect([inCloud.has('/shop/media'), existsSync(folder), await running()]).toEqual([false, false, []]);
    expect(kindsDeleted(result)).toEqual(['Bucket']);
    expect(JSON.stringify(result.namespaces[0].destroys)).toContain('data-db-0');
  }),
  240_000,
);

it.concurrent(
  'stops a Pod that holds up the clean-up, and keeps the operator until it has finished',
  sandbox.explained(async () => {
    await preview('busy');
    await sandbox.apply(
      workload(
        'Deployment',
        'busy',
        'reader',
        shell('while true; do wget -q http://cloud.default.svc.cluster.local/busy/media; sleep 1; done'),
      ),
    );
    await eventually(() => open.has('/busy/media'));

    expect(await teardown('busy')).toMatchObject({ code: 0, namespaces: [{ outcome: 'Gone' }] });
    expect(inCloud).not.toContain('/busy/media');
    const early = sandbox
      .writes({ service: 'teardown', namespace: 'busy', resource: 'deployments' })
      .filter(({ uri }) => !uri.includes('dryRun'));
    expect(early.map(({ name }) => name)).not.toContain('bucket-operator');
  }),
  240_000,
);

it.concurrent(
  'refuses, and deletes nothing, while the operator crashes',
  sandbox.explained(async () => {
    await preview('broken');
    const operator = object('apps/v1', 'Deployment', { namespace: 'broken', name: 'bucket-operator' });
    await sandbox.patch(operator, [
      { op: 'replace', path: '/spec/strategy', value: { type: 'Recreate' } },
      { op: 'replace', path: '/spec/template/spec/containers/0/command', value: ['false'] },
      { op: 'add', path: '/spec/template/spec/containers/0/readinessProbe', value: { exec: { command: ['false'] } } },
    ]);
    await eventually(async () => (await sandbox.pods('broken'))[0].status.containerStatuses[0].restartCount > 0);

    const result = await teardown('broken');
    expect(result).toMatchObject({ code: 1, namespaces: [{ outcome: 'Refused', deleted: [] }] });
    expect(result.stdout).toContain('bucket-operator');
    for (const each of [namespace('broken'), bucketIn('broken')])
      expect((await sandbox.read(each)).metadata.deletionTimestamp).toBeUndefined();
    expect(inCloud).toContain('/broken/media');
  }),
  240_000,
);

import { readFileSync } from 'node:fs';
import { jetstreamManager } from '@nats-io/jetstream';
import { connect } from '@nats-io/transport-node';
import { registry } from '@tenure/cli/registry';
import { parse } from 'yaml';
import { eventually, findProgram, ROOT, run, Scratch } from '../support';
import { CHART, helm, render } from '../support/helm';
import { Kubelet } from '../support/kubelet';
import { shippedEntries } from './followed-kinds';
import { generatedFiles } from './values-schema';

const scratch = new Scratch('chart');
afterAll(() => scratch.remove());

const ofKind = (objects, kind: string) => objects.filter((object) => object.kind === kind);
const named = (objects, kind: string, name: string) =>
  ofKind(objects, kind).find(({ metadata }) => metadata.name === name);
const containerOf = (workload) => workload.spec.template.spec.containers[0];

const ENTRY = { finalizers: ['example.com/hold'], controller: { name: 'ours' }, forcing: { leaves: 'unknown' } };
const SWEEP = { match: 'pr-*', olderThan: '90d', schedule: '0 3 * * *' };

describe('values', () => {
  it('passes helm lint, at the version of the package', async () => {
    await helm(['lint', '--strict', CHART]);
    const { version } = JSON.parse(readFileSync(`${ROOT}package.json`, 'utf8'));
    expect(parse(readFileSync(`${CHART}/Chart.yaml`, 'utf8'))).toMatchObject({ version, appVersion: version });
  });

  it.each([
    [{ mode: 'enforced' }, /mode.*observe/s],
    [{ services: { pvlabel: {} } }, /pvlabel/],
    [{ services: { watcher: { mode: 'enforce' } } }, /watcher/],
    [{ config: { mode: 'enforce' } }, /config.*mode/s],
    [{ config: { watch: { namespaces: 'a,b' } } }, /namespaces.*array/s],
    [{ config: { silence: [{ reason: 'NamespaceStuk' }] } }, /silence.0.reason.*NamespaceStuck/s],
    [{ config: { finalizers: [{ ...ENTRY, forcing: { leaves: 'data' } }] } }, /finalizers.0.forcing.*effect/s],
    [{ config: { silence: [{ reason: 'NamespaceStuck', namespace: false }] } }, /silence.0.namespace.*string/s],
    [
      { config: { finalizers: [{ ...ENTRY, waysOut: [{ outcome: 'keeps', step: 'keep it', patch: '{spec: {}}' }] }] } },
      /finalizers\[0\].waysOut\[0\].patch must be a JSON object/,
    ],
    [{ config: { stuckAfter: '19d25h' } }, /config.stuckAfter must be at most 20d/],
    [{ config: { watch: { relistInterval: '999ms' } } }, /relistInterval must be at least 1s/],
    [{ nats: { passwordSecret: 'mine' }, onCall: { reader: { passwordSecret: 'mine' } } }, /a different Secret/],
    [{ rights: { followedGroups: { namespaced: [''] } } }, /followedGroups/],
    [{ rights: { followedGroups: { clusterScoped: ['*'] } } }, /followedGroups/],
    [{ prometheusRule: { alsoPageOn: ['NamespaceStuk'] } }, /alsoPageOn.0.*NamespaceStuck/s],
    [{ sweeps: [{ ...SWEEP, match: '*' }] }, /sweeps.0.match/s],
    [{ sweeps: [{ ...SWEEP, notice: '0' }] }, /sweeps\[0\].notice must be at least 1s/],
    [{ sweeps: [SWEEP, SWEEP] }, /two sweeps are named "pr"/],
    [
      {
        sweeps: [
          { ...SWEEP, olderThan: '7d', mode: 'enforce' },
          { ...SWEEP, match: 'pr-demo-*' },
        ],
      },
      /sweep "pr" would delete the namespaces of sweep "pr-demo"/,
    ],
    [{ nats: { replicas: 2 } }, /replicas/],
    [{ image: { digest: 'latest' } }, /digest/],
    [{ externalNats: { url: 'nats://nats', secret: 'mine' } }, /externalNats.keys/],
    [{ defaults: { autoscaling: { enabled: true } } }, /keda.prometheusUrl/],
    [{ singlePod: { enabled: true }, nats: { replicas: 3 } }, /nats.replicas must be 1/],
    [
      {
        singlePod: { enabled: true },
        defaults: { autoscaling: { enabled: true } },
        keda: { prometheusUrl: 'http://p' },
      },
      /cannot be autoscaled/,
    ],
  ])('refuses %j', (values, why) => expect(render(values)).rejects.toThrow(why));

  it('refuses a sweep on a cluster that has no admission policies', () =>
    expect(render({ sweeps: [SWEEP] }, '--kube-version=1.29.9-eks-1')).rejects.toThrow('need Kubernetes 1.30'));

  it('refuses a dot in the name of a release', () =>
    expect(helm(['template', 'a.b', CHART])).rejects.toThrow('Choose a name without dots'));

  it('has the schema and the followed kinds of the current settings and catalogue; if not, run `npm run chart:schema`', () => {
    for (const [name, contents] of Object.entries(generatedFiles(CHART)))
      expect(JSON.parse(readFileSync(`${CHART}/${name}`, 'utf8'))).toEqual(contents);
  });

  it('accepts what Tenure accepts: durations at their limits, numbers as text, and the whole catalogue', async () => {
    const finalizers = [...shippedEntries(ROOT), { ...ENTRY, pausedBy: [{ field: 'spec.replicas', is: [0, false] }] }];
    const objects = await render({ config: { stuckAfter: '19d24h', watch: { relistInterval: '1000ms' }, finalizers } });
    const file = scratch.write('all.yaml', named(objects, 'ConfigMap', 'tenure').data['tenure.yaml']);
    expect(registry.loadConfig({ file, env: {} }).finalizers).toHaveLength(finalizers.length);
  });

  it('gives each service its own mode, replicas and resources', async () => {
    const digest = `sha256:${'a'.repeat(64)}`;
    const own = { mode: 'enforce', replicas: 3, resources: { limits: { memory: '1Gi' } } };
    const objects = await render({
      image: { repository: 'mine/tenure', digest },
      services: { 'pv-label': own, finalizer: { enabled: false } },
      nats: { replicas: 3 },
      config: { bus: { prefix: 'blue' }, limits: { requestsPerSecond: 10_000 } },
    });
    const summary = ofKind(objects, 'Deployment').map((each) => {
      const { name, image, resources } = containerOf(each);
      return [name, each.spec.replicas, resources.limits.memory === '1Gi', image];
    });
    expect(summary).toEqual([
      ['namespace', 1, false, `mine/tenure@${digest}`],
      ['pv-label', 3, true, `mine/tenure@${digest}`],
      ['tenant-status', 1, false, `mine/tenure@${digest}`],
      ['watcher', 2, false, `mine/tenure@${digest}`],
    ]);
    const file = scratch.write('tenure.yaml', named(objects, 'ConfigMap', 'tenure').data['tenure.yaml']);
    expect(registry.loadConfig({ file, env: {} })).toMatchObject({
      mode: 'observe',
      namespace: 'tenure-system',
      services: { 'pv-label': { mode: 'enforce' } },
      bus: { prefix: 'blue', replicas: 3 },
    });
  });

  it("runs the enabled services in one pod, with a volume for its NATS or with the user's own", async () => {
    const singlePod = { enabled: true };
    const objects = await render({
      singlePod,
      services: { finalizer: { enabled: false } },
      nats: { persistence: { enabled: true } },
    });
    const [{ spec }, ...others] = objects.filter((object) => object.spec?.template);
    expect([others, spec.strategy.type]).toEqual([[], 'Recreate']);
    expect(containerOf({ spec }).args.join(' ')).toMatch(/^run namespace pv-label tenant-status watcher --/);
    const { claimName } = spec.template.spec.volumes.find(({ name }) => name === 'data').persistentVolumeClaim;
    expect(named(objects, 'PersistentVolumeClaim', claimName).spec.resources.requests.storage).toBe('2Gi');
    expect(named(objects, 'ConfigMap', 'tenure-nats').data['server.conf']).toContain('listen: "127.0.0.1:4222"');

    const external = await render({ singlePod, externalNats: { url: 'nats://theirs:4222' } });
    expect(named(external, 'Deployment', 'tenure-all').spec.template.spec.containers).toHaveLength(1);
  });

  it("has no sweep by default, and lets one delete only by its own mode, whatever the release's is", async () => {
    expect(ofKind(await render(), 'CronJob')).toEqual([]);
    const objects = await render({
      mode: 'enforce',
      sweeps: [SWEEP, { ...SWEEP, match: 'ci-*-e2e', mode: 'enforce' }],
    });
    const deleting = ofKind(objects, 'ClusterRole').filter(({ rules }) =>
      rules.some(({ verbs }) => verbs.includes('delete')),
    );
    expect(deleting.map(({ metadata }) => metadata.name)).toEqual(['tenure-system:tenure-sweep-ci-e2e']);
    const file = scratch.write('sweeps.yaml', named(objects, 'ConfigMap', 'tenure').data['tenure.yaml']);
    expect(registry.loadConfig({ file, env: {} }).sweeps).toMatchObject([
      { name: 'pr', mode: 'observe' },
      { name: 'ci-e2e' },
    ]);
  });

  it('renders the same twice when the NATS password is supplied', async () => {
    const values = { nats: { passwordSecret: 'mine' } };
    const objects = await render(values);
    expect(ofKind(objects, 'Secret')).toEqual([]);
    expect(await render(values)).toEqual(objects);
  });

  it('away from a cluster, grants in `argocd` only if Argo CD is known to be there', async () => {
    const reach = async (...args: Parameters<typeof render>) =>
      new Set(ofKind(await render(...args), 'Role').map(({ metadata }) => metadata.namespace));
    expect(await reach()).toEqual(new Set(['tenure-system']));
    expect(await reach({}, '--api-versions=argoproj.io/v1alpha1/Application')).toContain('argocd');
    expect(await reach({ config: { argocd: { namespaces: ['gitops'] } } })).toContain('gitops');
  });
});

describe('defaults', () => {
  it('keep other pods from NATS, and no Prometheus from the services', async () => {
    const objects = await render();
    const { spec } = named(objects, 'NetworkPolicy', 'tenure');
    expect(spec.podSelector.matchLabels).toEqual(
      named(objects, 'StatefulSet', 'tenure-nats').spec.selector.matchLabels,
    );
    expect(spec.ingress).toMatchObject([{ ports: [{ port: 4222 }, { port: 6222 }], from: [{ podSelector: {} }] }]);
    expect(named(objects, 'ConfigMap', 'tenure-nats').data['server.conf']).toContain('http: "127.0.0.1:8222"');

    const strict = named(await render({ networkPolicy: { enabled: true } }), 'NetworkPolicy', 'tenure').spec;
    expect(strict.podSelector.matchLabels).not.toHaveProperty(['app.kubernetes.io/component']);
    expect(strict.ingress[1].from).toMatchObject([{ namespaceSelector: {} }]);
  });

  // Each must suit both an empty cluster and the StatefulSet that chart 0.1.0 made from the same values.
  it.each([
    [{}, { volume: 'persistentVolumeClaim', templates: 0, partition: 1 }],
    [{ alwaysRestart: true }, { volume: 'persistentVolumeClaim', templates: 0, partition: 0 }],
    [{ persistence: { enabled: true } }, { volume: undefined, templates: 1, partition: 0 }],
    [{ persistence: { enabled: false } }, { volume: 'emptyDir', templates: 0, partition: 1 }],
    [{ replicas: 3 }, { volume: 'emptyDir', templates: 0, partition: 3 }],
    // The password is new in each rendering, so the pod must be replaced.
    [{ passwordSecret: '' }, { volume: 'persistentVolumeClaim', templates: 0, partition: 0 }],
  ])('away from a cluster, give NATS with %j the storage %j', async (nats, expected) => {
    const { spec } = named(await render({ nats: { passwordSecret: 'mine', ...nats } }), 'StatefulSet', 'tenure-nats');
    expect({
      volume: Object.keys(spec.template.spec.volumes.find(({ name }) => name === 'data') ?? {})[1],
      templates: spec.volumeClaimTemplates?.length ?? 0,
      partition: spec.updateStrategy.rollingUpdate.partition,
    }).toEqual(expected);
  });
});

describe('options', () => {
  let objects;
  beforeAll(async () => {
    const enabled = { enabled: true };
    objects = await render({
      defaults: { autoscaling: enabled },
      services: { finalizer: { enabled: false } },
      keda: { prometheusUrl: 'http://prometheus:9090' },
      prometheusRule: {
        ...enabled,
        docsUrl: 'https://example.com/docs/',
        labels: { release: 'monitoring' },
        alsoPageOn: ['NamespaceStuck'],
      },
      networkPolicy: { ...enabled, metricsFrom: [] },
      serviceMonitor: enabled,
      dashboard: enabled,
    });
  });

  it('leaves the replicas of every service but the watcher to KEDA', () => {
    const scaled = ofKind(objects, 'ScaledObject').map(({ spec }) => spec.scaleTargetRef.name);
    const unset = ofKind(objects, 'Deployment').filter(({ spec }) => spec.replicas === undefined);
    expect(scaled).toEqual(['tenure-namespace', 'tenure-pv-label', 'tenure-tenant-status']);
    expect(unset.map(({ metadata }) => metadata.name)).toEqual(scaled);
  });

  it('holds the alerts to this release and the services that it runs', async () => {
    const { spec, metadata } = named(objects, 'PrometheusRule', 'tenure');
    const check = await run(await findProgram('promtool'), ['check', 'rules', scratch.write('rules.yaml', spec)]);
    expect(check).toMatchObject({ code: 0 });
    expect(spec.groups[0].rules.find(({ record }) => record?.includes('blocking')).expr).toContain(
      '=~"NamespaceStuck|Managed',
    );
    expect(metadata.labels.release).toBe('monitoring');
    for (const { expr, annotations } of spec.groups[0].rules) {
      expect(expr).toContain('namespace="tenure-system"');
      expect(expr).not.toContain('finalizer');
      if (annotations) expect(annotations.runbook_url).toMatch(/^https:\/\/example.com\/docs\/[\w/]+\.md#/);
    }
  });

  it("keeps Tenure's `service` label when the operator scrapes it", () =>
    expect(named(objects, 'ServiceMonitor', 'tenure').spec.endpoints).toMatchObject([{ honorLabels: true }]));

  it('admits nobody to the metrics when it is given no peers', () =>
    expect(named(objects, 'NetworkPolicy', 'tenure').spec.ingress).toMatchObject([
      { ports: [{ port: 4222 }, { port: 6222 }], from: [{ podSelector: {} }] },
    ]));

  it('ships the dashboard unchanged', () =>
    expect(named(objects, 'ConfigMap', 'tenure-dashboard').data['tenure.json'].trim()).toBe(
      readFileSync(`${CHART}/files/dashboard.json`, 'utf8').trim(),
    ));
});

describe('the bundled NATS', () => {
  // Unquoted, NATS would take this password for a number.
  const pass = '4e2-x_Y';
  const secret = { kind: 'Secret', metadata: { name: 'mine' }, data: { password: btoa(pass) } };

  it.each([1, 3])('runs as %i, and admits only a client with the password', async (replicas) => {
    const kubelet = new Kubelet([secret, ...(await render({ nats: { replicas, passwordSecret: 'mine' } }))]);
    try {
      const set = kubelet.find('StatefulSet', 'tenure-nats');
      const pods = await Promise.all(Array.from({ length: replicas }, (_, ordinal) => kubelet.start(set, ordinal)));
      for (const pod of pods) {
        // With three replicas, this passes only once the nodes have let each other in and chosen a leader.
        await eventually(() => pod.execute(containerOf(set).startupProbe.exec.command).then(() => true));
        const servers = await pod.address(4222);
        await expect(connect({ servers })).rejects.toThrow(/authorization/i);
        await expect(connect({ servers, user: 'tenure', pass: 'wrong' })).rejects.toThrow(/authorization/i);
        const client = await connect({ servers, user: 'tenure', pass });
        expect([client.info?.jetstream, client.info?.cluster]).toEqual([true, replicas > 1 ? 'tenure' : undefined]);
        await client.close();
      }
    } finally {
      await kubelet.stop();
    }
  });

  it('keeps its store when the pod is replaced, and takes a copy in its place only if that is whole', async () => {
    const kubelet = new Kubelet([secret, ...(await render({ nats: { passwordSecret: 'mine' } }))]);
    const start = () => kubelet.start(kubelet.find('StatefulSet', 'tenure-nats'));
    let pod = await start();
    async function streams(add?: string) {
      const client = await connect({ servers: await pod.address(4222), user: 'tenure', pass });
      const manager = await jetstreamManager(client);
      if (add) await manager.streams.add({ name: add });
      return manager.streams
        .names()
        .next()
        .finally(() => client.close());
    }
    async function streamsAfter(script: string) {
      await pod.execute(['sh', '-c', script]);
      await pod.stop();
      pod = await start();
      return streams();
    }
    try {
      await streams('copied');
      await pod.execute(['tar', '-czf', '/data/copy.tgz', '-C', '/data', 'jetstream']);
      await streams('later');
      expect(await streamsAfter('head -c 200 /data/copy.tgz > /data/restore.tgz')).toEqual(['copied', 'later']);
      expect(await streamsAfter('mv /data/copy.tgz /data/restore.tgz')).toEqual(['copied']);
    } finally {
      await kubelet.stop();
    }
  });
});

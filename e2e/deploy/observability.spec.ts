import { existsSync, readFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { parse } from 'yaml';
import {
  Child,
  eventually,
  findProgram,
  freePort,
  LOOPBACK,
  namespace,
  probe,
  ROOT,
  run,
  temporalNamespace,
  tenant,
  TENANT_CRD,
  TENANT_LABEL,
  testCrds,
  uniqueName,
  useSandbox,
  volume,
  type Installation,
} from '../support';
import { CHART, render } from '../support/helm';

const text = (path: string) => readFileSync(path, 'utf8');
const ALERTS = `${CHART}/files/alerts.yaml`;
const { rules } = parse(text(ALERTS)).groups[0];
const doc = text(`${ROOT}docs/observability.md`);
const promtool = async (...args: string[]) => run(await findProgram('promtool'), args);

describe('alerts', () => {
  it('pass their tests, which cover each of them', async () => {
    const tests = `${ROOT}deploy/alerts.test.yaml`;
    expect(await promtool('test', 'rules', tests)).toMatchObject({ code: 0 });
    for (const { alert } of rules.filter((rule) => rule.alert)) {
      expect(text(tests)).toContain(`alertname: ${alert}\n`);
      expect(doc).toContain(`\`${alert}\``);
    }
  });
});

describe('the Compose stack', () => {
  it('is valid, publishes on loopback only, and lets the services scale', async () => {
    const args = ['--file', `${ROOT}docker-compose.yml`, 'config', '--format', 'json'];
    const { code, stdout, stderr } = await run(await findProgram('docker-compose'), args, {
      env: { HOME: '/nonexistent' },
    });
    expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
    const services = Object.values<Record<string, never>>(JSON.parse(stdout).services);
    const all = (field: string) => services.flatMap((service) => service[field] ?? []);
    expect(new Set(all('ports').map(({ host_ip }) => host_ip))).toEqual(new Set([LOOPBACK]));
    expect(all('volumes').filter(({ type, source }) => type === 'bind' && !existsSync(source))).toEqual([]);
    // A replica can share neither a name nor a published port.
    const ours = services.filter(({ build }) => build).map(({ container_name, ports }) => container_name ?? ports);
    expect(ours).toEqual(Array(5).fill(undefined));
    const scraping = await promtool('check', 'config', '--syntax-only', `${ROOT}deploy/compose/prometheus.yaml`);
    expect(scraping).toMatchObject({ code: 0 });
  });
});

describe('a Prometheus that scrapes the services', () => {
  const sandbox = useSandbox({ crds: testCrds().filter((crd) => crd.metadata.name !== TENANT_CRD.metadata.name) });
  let tenure: Installation;
  let url: string;

  async function ask(path: string, query: Record<string, string> = {}) {
    const answer = JSON.parse((await probe(`${url}/api/v1/${path}?${new URLSearchParams(query)}`)).body);
    expect(answer).toMatchObject({ status: 'success' });
    return answer.data;
  }
  const valuesOf = async (query: string): Promise<number[]> =>
    (await ask('query', { query })).result.map(({ value }) => Number(value[1]));

  /** A volume that Tenure labels, in a new namespace of the Tenant that the Compose stack's script made. */
  async function repairOne() {
    const name = uniqueName();
    const [, made] = await sandbox.apply(
      namespace(name, { tenant: await sandbox.read(tenant('shop')) }),
      volume(name, { claim: { namespace: name, name } }),
    );
    await eventually(async () => expect((await sandbox.read(made))?.metadata.labels).toBeDefined());
  }

  beforeAll(async () => {
    const { scratch } = sandbox.cluster;
    const PATH = `${dirname(await findProgram('kubectl'))}:${process.env.PATH}`;
    const env = { PATH, KUBECONFIG: sandbox.kubeconfig, HOME: scratch.dir };
    expect(await run('sh', [`${ROOT}deploy/compose/stage.sh`], { env })).toMatchObject({ code: 0 });
    tenure = await sandbox.startTenure({ oneProcess: true });
    await tenure.add(['pv-label']);

    const address = `${LOOPBACK}:${await freePort()}`;
    const targets = tenure.processes.map(({ port }) => `${LOOPBACK}:${port}`);
    const config = scratch.write('prometheus.yaml', {
      global: { scrape_interval: '1s', evaluation_interval: '1s' },
      rule_files: [ALERTS],
      scrape_configs: [{ job_name: 'tenure', static_configs: [{ targets, labels: { namespace: 'tenure-system' } }] }],
    });
    const prometheus = new Child({
      name: 'prometheus',
      command: await findProgram('prometheus'),
      args: [`--config.file=${config}`, `--web.listen-address=${address}`, '--storage.tsdb.path=metrics'],
      dir: scratch.dir,
      ready: /Server is ready/,
    });
    sandbox.defer(() => prometheus.kill());
    await prometheus.start();
    url = `http://${address}`;

    const conflict = { claim: { namespace: 'shop-live', name: 'other' }, labels: { [TENANT_LABEL]: 'other' } };
    const forced = { cluster: 'gone', annotations: { 'temporal.io/force-delete': 'true' } };
    const [, left] = await sandbox.apply(volume('contested', conflict), temporalNamespace('shop-live', 'left', forced));
    await sandbox.remove(left);
    await eventually(async () => expect(await tenure.findings({ reason: 'ExternalResourceLeft' })).toHaveLength(1));
    // Restarting NATS gives the error metrics something to count.
    await sandbox.nats.stop();
    await sandbox.nats.start();
    await eventually(async () => expect(await valuesOf('min(tenure_bus_sessions_total) > 1')).toHaveLength(1));
    await tenure.ready();
  });

  it("sees Tenure mend what the Compose stack's script stages", () =>
    eventually(async () => {
      expect(await sandbox.read(volume('shop-data'))).toMatchObject({
        metadata: { labels: { [TENANT_LABEL]: 'shop' } },
      });
      // Other tests add namespaces to this Tenant.
      const { namespaces } = (await sandbox.read(tenant('shop'))).status;
      expect(namespaces.filter((name) => !name.startsWith('test-'))).toEqual(['shop-live']);
    }));

  it('answers every query of the dashboard with figures', async () => {
    const { panels } = JSON.parse(text(`${CHART}/files/dashboard.json`));
    const variables = { $job: 'tenure', $namespace: '.*', $__rate_interval: '2m' };
    const queries = panels.flatMap(({ targets }) =>
      targets.map(({ expr }) => expr.replace(/\$\w+/g, (name) => variables[name])),
    );
    await eventually(
      async () => {
        // A rate needs a counter that rises between two scrapes.
        await repairOne();
        const empty: string[] = [];
        for (const query of queries) if (!(await valuesOf(query)).some(Number.isFinite)) empty.push(query);
        expect(empty).toEqual([]);
      },
      { interval: 1000 },
    );
  });

  it("answers the autoscaler's query with one figure", async () => {
    const objects = await render({ defaults: { autoscaling: { enabled: true } }, keda: { prometheusUrl: url } });
    for (const { spec } of objects.filter(({ kind }) => kind === 'ScaledObject'))
      await eventually(async () => expect(await valuesOf(spec.triggers[0].metadata.query)).toEqual([0]));
  });

  it('raises the alerts that are due, and counts a finding once for two replicas', () =>
    eventually(async () => {
      const { alerts } = await ask('alerts');
      expect(
        alerts.map(({ labels, value }) => [labels.alertname, labels.reason, labels.tenant, Number(value)]).sort(),
      ).toEqual([
        ['TenureErrorFinding', 'VolumeTenantConflict', 'shop', 1],
        ['TenureExternalResourceLeft', undefined, 'shop', 1],
      ]);
    }));

  it('holds the metrics that the manual lists, and no label that names a namespace or an object', async () => {
    // Some metrics appear only after a new object has been repaired.
    await repairOne();
    await eventually(async () => {
      const series = await ask('series', { 'match[]': '{__name__=~"tenure_.*"}' });
      const names = series.map(({ __name__ }) => __name__.replace(/_(bucket|sum|count)$/, ''));
      expect(new Set(names)).toEqual(new Set(doc.match(/(?<=^\| `)tenure_\w+/gm)));
      expect(JSON.stringify(series)).not.toMatch(/shop-|contested|test-/);
    });
  });
});

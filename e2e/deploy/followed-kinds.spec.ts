import { registry } from '@tenure/cli/registry';
import { Catalogue, isFollowed } from '@tenure/deletion';
import { readFileSync } from 'node:fs';
import { parse } from 'yaml';
import { Scratch } from '../support';
import { CHART, render } from '../support/helm';

const scratch = new Scratch('followed');
afterAll(() => scratch.remove());

/** The kinds that the watcher may follow, each as `PLURAL.GROUP`, by the namespace of the binding or `cluster`. */
async function granted(values: object = {}, served: string[] = []): Promise<Record<string, string[]>> {
  const objects = await render(values, ...served.map((each) => `--api-versions=${each}`));
  const bindings = objects.filter(({ roleRef }) => roleRef?.name.includes(':tenure-leaks'));
  const kindsOf = ({ roleRef }) =>
    objects
      .find(({ kind, metadata }) => kind === 'ClusterRole' && metadata.name === roleRef.name)
      .rules.flatMap(({ apiGroups, resources }) =>
        apiGroups.flatMap((group) => resources.map((plural) => (group ? `${plural}.${group}` : plural))),
      );
  return Object.fromEntries(bindings.map((binding) => [binding.metadata.namespace ?? 'cluster', kindsOf(binding)]));
}

async function addedBy(...args: Parameters<typeof granted>) {
  const [before, after] = await Promise.all([granted(), granted(...args)]);
  return after.cluster.filter((kind) => !before.cluster.includes(kind)).sort();
}

const entry = (more: object) => ({
  finalizers: ['example.com/hold'],
  controller: { name: 'ours' },
  forcing: { leaves: 'data', effect: 'strands it' },
  ...more,
});

describe('away from a cluster, the chart lets the watcher follow', () => {
  it('the kinds that the catalogue names, served or not, unless that is turned off', async () => {
    const { cluster } = await granted();
    expect(cluster).toEqual(expect.arrayContaining(['services', 'kafkatopics.kafka.strimzi.io']));
    expect(cluster.filter((kind) => /\*|temporal|^secrets|^configmaps/.test(kind))).toEqual([]);
    expect(await granted({ rights: { followLeaks: false } })).toEqual({});
  });

  it("the served groups that match a pattern, and Crossplane's managed resources but no ProviderConfig", async () => {
    const served = [
      ...['rds.services.k8s.aws/v1alpha1', 'services.k8s.aws.example.com/v1', 'notazure.com/v1'],
      ...['aws.upbound.io/v1beta1/ProviderConfig', 's3.aws.upbound.io/v1beta1/Bucket'],
      ...['ProviderConfig', 'Database', 'Policy', 'Address'].map((kind) => `sql.crossplane.io/v1/${kind}`),
      ...['pkg.crossplane.io/v1/Provider', 'k8s.io/v1/ProviderConfig'],
    ];
    expect(await addedBy({}, served)).toEqual([
      '*.rds.services.k8s.aws',
      '*.s3.aws.upbound.io',
      ...['addresses', 'databases', 'policies'].map((plural) => `${plural}.sql.crossplane.io`),
    ]);
  });

  it("those of the user's entries that Tenure itself follows", async () => {
    const cases = [{ leaves: 'external', effect: 'strands it' }];
    const finalizers = Object.entries({
      plain: {},
      harmless: { forcing: { leaves: 'cluster', effect: 'strands it' } },
      destroying: { forcing: { leaves: 'data', effect: 'erases it', destroys: true } },
      both: { forcing: { leaves: 'data', effect: 'erases it', destroys: true, alsoLeaves: true } },
      sometimes: { forcing: { leaves: 'nothing', effect: 'does nothing', cases } },
      keeping: { deleting: [{ outcome: 'keeps', effect: 'keeps it' }] },
      deleting: { deleting: ['keeps', 'destroys'].map((outcome) => ({ outcome, effect: 'ends it' })) },
      nowhere: { foundOn: [] },
      found: { resources: ['*'], foundOn: ['Found.example.com'] },
    }).map(([plural, more]) => ({ plural, configured: entry({ resources: [`${plural}.example.com`], ...more }) }));
    const config = { finalizers: finalizers.map(({ configured }) => configured) };
    const loaded = registry.loadConfig({ file: scratch.write('tenure.yaml', config), env: {} });
    const catalogue = new Catalogue(loaded.finalizers);
    const followed = finalizers
      .filter(({ plural }) =>
        isFollowed(catalogue, { apiVersion: 'example.com/v1', kind: '', plural, namespaced: true }),
      )
      .map(({ plural }) => `${plural}.example.com`);
    expect(followed).toHaveLength(5);
    expect(await addedBy({ config })).toEqual(followed.sort());
  });

  it('no Secret or ConfigMap, whatever an entry names', async () => {
    const foundOn = ['*', '*.', '*.v1', 'se*', 'secrets', 'Secrets', 'secrets.', 'configmaps', 'secrets.example.com'];
    expect(await addedBy({ config: { finalizers: [entry({ foundOn })] } })).toEqual(['secrets.example.com']);
  });

  it('namespaced kinds only in the watched namespaces, and the groups that are named by hand', async () => {
    const followedGroups = { namespaced: ['claims.example.com'], clusterScoped: ['disks.example.com'] };
    const served = ['aws', 'aws.m'].flatMap((each) => [
      `${each}.upbound.io/v1/ProviderConfig`,
      `s3.${each}.upbound.io/v1/Bucket`,
    ]);
    const values = { rights: { followedGroups }, config: { watch: { namespaces: ['a', 'b'] } } };
    const { cluster, a, b } = await granted(values, served);
    const known = parse(readFileSync(`${CHART}/files/cluster-scoped-kinds.yaml`, 'utf8'));
    expect(cluster.sort()).toEqual(['*.disks.example.com', '*.s3.aws.upbound.io', ...known]);
    expect(a).toEqual(expect.arrayContaining(['services', '*.claims.example.com', '*.s3.aws.m.upbound.io']));
    expect(b).toEqual(a);
  });

  it('2,000 kinds in 100 namespaces, in roles that fit the annotation of `kubectl apply`', async () => {
    const kinds = Array.from({ length: 2000 }, (_, index) => `big.m.crossplane.io/v1/ManagedResourceNumber${index}`);
    const namespaces = Array.from({ length: 100 }, (_, index) => `team-${index}`);
    const served = ['big.m.crossplane.io/v1/ProviderConfig', ...kinds].map((each) => `--api-versions=${each}`);
    const objects = await render({ config: { watch: { namespaces } } }, ...served);
    const texts = objects.map((object) => JSON.stringify(object));
    expect(texts.filter((text) => text.includes('managedresourcenumber1999s'))).toHaveLength(1);
    expect(Math.max(...texts.map(({ length }) => length))).toBeLessThan(256 * 1024);
  });
});

// The entries for clouds, databases, tenancy and secrets. Each value here was read in the source that its entry names.
import type { KubeObject } from '@tenure/kube';
import { matchesGlob } from '@tenure/text';
import { Catalogue } from '../catalogue';
import { meets, textsAt } from '../fields';
import { hangsWithout, objectsNamedIn } from '../named-objects';
import { catalogueEntry, type CatalogueEntry } from '../schema';
import clouds from './clouds.json' with { type: 'json' };
import databases from './databases.json' with { type: 'json' };
import secrets from './secrets.json' with { type: 'json' };
import tenancy from './tenancy.json' with { type: 'json' };

const catalogue = new Catalogue();

/** The entry for a finalizer, which must also say that it is found on this kind. */
function entry(resource: string, finalizer: string): CatalogueEntry {
  const [plural = '', ...group] = resource.split('.');
  const found = catalogue.entryFor(
    { plural, apiVersion: group.length > 0 ? `${group.join('.')}/v1` : 'v1' },
    finalizer,
  );
  if (!found || !(found.foundOn ?? found.resources).some((pattern) => matchesGlob(pattern, resource)))
    throw new Error(`The catalogue does not expect ${finalizer} on ${resource}.`);
  return found;
}

const whole = (object: object) => ({ metadata: { namespace: 'shop' }, ...object }) as KubeObject;
const annotated = (key: string, value: string) => ({ metadata: { annotations: { [key]: value } } });
const deleting = (held: CatalogueEntry, object: object = {}) => held.deleting.find(({ when }) => meets(object, when));
const forcing = ({ forcing }: CatalogueEntry, object: object) =>
  forcing.cases.find(({ when }) => meets(object, when)) ?? forcing;
const waysOut = (held: CatalogueEntry, object: object = {}) => held.waysOut.filter(({ when }) => meets(object, when));
const listed = (ids: ReturnType<typeof objectsNamedIn>) =>
  ids.map(({ resource, namespace, name }) => `${resource} ${namespace}/${name}`);

const bucket = entry('buckets.s3.services.k8s.aws', 'finalizers.s3.services.k8s.aws/Bucket');
const rds = entry('dbinstances.rds.services.k8s.aws', 'finalizers.rds.services.k8s.aws/DBInstance');
const cloudSql = entry('sqlinstances.sql.cnrm.cloud.google.com', 'cnrm.cloud.google.com/finalizer');
const azureGroup = entry('resourcegroups.resources.azure.com', 'serviceoperator.azure.com/finalizer');
const azureServer = entry('flexibleservers.dbforpostgresql.azure.com', 'serviceoperator.azure.com/finalizer');
const atlas = (plural: string) => entry(`${plural}.atlas.mongodb.com`, 'mongodbatlas/finalizer');
const topic = entry('kafkatopics.kafka.strimzi.io', 'strimzi.io/topic-operator');
const rabbit = (plural: string) => entry(`${plural}.rabbitmq.com`, `deletion.finalizers.${plural}.rabbitmq.com`);
const postgres = (plural: string, kind: string) => entry(`${plural}.postgresql.cnpg.io`, `cnpg.io/delete${kind}`);
const database = postgres('databases', 'Database');
const mysqlBackup = entry('perconaservermysqlbackups.ps.percona.com', 'percona.com/delete-backup');
const mongoBackup = entry('perconaservermongodbbackups.psmdb.percona.com', 'percona.com/delete-backup');
const capsule = (plural: string) => entry(`${plural}.capsule.clastix.io`, 'controller.projectcapsule.dev/finalize');
const pushSecret = entry('pushsecrets.external-secrets.io', 'pushsecret.externalsecrets.io/finalizer');
const generated = entry(
  'generatorstates.generators.external-secrets.io',
  'generatorstate.externalsecrets.io/finalizer',
);
const lease = entry('vaultdynamicsecrets.secrets.hashicorp.com', 'vaultdynamicsecret.secrets.hashicorp.com/finalizer');
const pki = entry('vaultpkisecrets.secrets.hashicorp.com', 'vaultpkisecrets.secrets.hashicorp.com/finalizer');
const challenge = entry('challenges.acme.cert-manager.io', 'acme.cert-manager.io/finalizer');
const temporal = (plural: string) => entry(`${plural}.temporal.io`, 'deletion.finalizers.temporal.io');

const ACK_POLICY = 'services.k8s.aws/deletion-policy';
const AZURE_POLICY = 'serviceoperator.azure.com/reconcile-policy';
const ATLAS_POLICY = 'mongodb.com/atlas-resource-policy';

describe('every entry', () => {
  const entries = [clouds, databases, tenancy, secrets].flat().map((each) => catalogueEntry.parse(each));

  it('names the files and version that it was read in, its kinds, and what a deletion does', () => {
    for (const { source, resources, foundOn, deleting, forcing } of entries) {
      expect(source).toContainEqual(expect.objectContaining({ version: expect.any(String) }));
      expect(foundOn ?? resources).not.toContain('*');
      expect(deleting.length > 0).toBe(forcing.effect !== undefined);
      for (const { effect } of deleting) expect(effect).toMatch(/^[a-z].*[^.]$/);
    }
  });

  it('keeps the resource once the patch of a way out that claims to has been applied', () => {
    const patched = entries.flatMap((held) =>
      held.waysOut.flatMap(({ patch }) => (patch ? deleting(held, patch)?.outcome : [])),
    );
    expect(new Set(patched)).toEqual(new Set(['keeps']));
  });
});

describe('a normal deletion', () => {
  it.each([
    ['an ACK resource', rds, {}, 'destroys'],
    ['an adopted ACK resource', rds, annotated('services.k8s.aws/adopted', 'true'), 'destroys'],
    ['a retained ACK resource', bucket, annotated(ACK_POLICY, 'retain'), 'keeps'],
    ['an ACK resource with any policy but delete', rds, annotated(ACK_POLICY, 'Delete'), 'keeps'],
    ['a read-only ACK resource', rds, annotated('services.k8s.aws/read-only', 'true'), 'keeps'],
    ['a Config Connector resource', cloudSql, {}, 'destroys'],
    ['an Azure resource', azureServer, {}, 'destroys'],
    ['a detached Azure resource', azureServer, annotated(AZURE_POLICY, 'detach-on-delete'), 'keeps'],
    ['a TargetGroupBinding', entry('targetgroupbindings.elbv2.k8s.aws', 'elbv2.k8s.aws/resources'), {}, 'keeps'],
    ['an Atlas deployment', atlas('atlasdeployments'), {}, 'keeps'],
    [
      'an Atlas deployment with a mistyped policy',
      atlas('atlasdeployments'),
      annotated(ATLAS_POLICY, 'Keep'),
      'destroys',
    ],
    ['an Atlas access list marked keep', atlas('atlasipaccesslists'), annotated(ATLAS_POLICY, 'keep'), 'destroys'],
    ['an Atlas kind that was not read', atlas('atlasteams'), {}, undefined],
    ['a KafkaTopic', topic, {}, 'destroys'],
    ['a RabbitmqCluster', rabbit('rabbitmqclusters'), {}, 'destroys'],
    ['a Queue', rabbit('queues'), {}, 'destroys'],
    ['an Exchange, which has no policy', rabbit('exchanges'), { spec: { deletionPolicy: 'retain' } }, 'destroys'],
    ['a Database', database, {}, 'keeps'],
    ['a Database with delete', database, { spec: { databaseReclaimPolicy: 'delete' } }, 'destroys'],
    [
      'a role with delete',
      postgres('databaseroles', 'Role'),
      { spec: { databaseRoleReclaimPolicy: 'delete' } },
      'destroys',
    ],
    ["XtraDB's claims", entry('perconaxtradbclusters.pxc.percona.com', 'percona.com/delete-pxc-pvc'), {}, 'destroys'],
    ['a MySQL backup', mysqlBackup, { status: { state: 'Succeeded' } }, 'destroys'],
    ['a failed MySQL backup', mysqlBackup, { status: { state: 'Failed' } }, 'nothing'],
    ['a MongoDB backup', mongoBackup, { status: { state: 'ready' } }, 'destroys'],
    ['an incremental MongoDB backup', mongoBackup, { spec: { type: 'incremental' } }, 'keeps'],
    [
      'a TemporalNamespace, whatever it allows',
      temporal('temporalnamespaces'),
      { spec: { allowDeletion: false } },
      'destroys',
    ],
    ['a TenantResource', capsule('tenantresources'), {}, 'destroys'],
    ['a TenantResource that does not prune', capsule('tenantresources'), { spec: { pruningOnDelete: false } }, 'keeps'],
    ['a PushSecret with Delete', pushSecret, { spec: { deletionPolicy: 'Delete' } }, 'destroys'],
    ["a Grafana token's state", generated, { spec: { resource: { kind: 'Grafana' } } }, 'destroys'],
    ["another generator's state", generated, { spec: { resource: { kind: 'Other' } } }, undefined],
    [
      'a Vault lease, whatever revoke says',
      lease,
      { spec: { revoke: false }, status: { secretLease: { id: 'a/1' } } },
      'destroys',
    ],
    ['a Vault secret with no lease', lease, { status: { secretLease: { id: '' } } }, 'nothing'],
    ['a Vault certificate', pki, {}, 'keeps'],
    ['a Vault certificate with revoke', pki, { spec: { revoke: true } }, 'destroys'],
  ])('of %s', (_, held, object, outcome) => {
    expect(deleting(held, object)?.outcome).toBe(outcome);
  });

  it.each([
    ['ACK', bucket, annotated(ACK_POLICY, 'delete'), /s3\.services\.k8s\.aws\/deletion-policy or .* --deletion-policy/],
    ['Azure', azureServer, annotated(AZURE_POLICY, 'manage'), /namespace's annotation .* operator's default/],
    ['Atlas', atlas('atlasdeployments'), annotated(ATLAS_POLICY, 'keep'), /--object-deletion-protection=false/],
  ])("says where %s's default comes from, unless the object has its own policy", (_, held, explicit, elsewhere) => {
    expect(deleting(held)?.effect).toMatch(elsewhere);
    expect(deleting(held, explicit)?.effect).not.toMatch(elsewhere);
  });

  it('says that a parent takes along what was to be kept', () => {
    expect(deleting(azureGroup)?.effect).toMatch(/everything in it, including resources that are marked to be kept/);
    expect(deleting(azureServer, annotated(AZURE_POLICY, 'skip'))?.effect).toMatch(/unless its resource group/);
    expect(deleting(database)?.effect).toMatch(/only until its Cluster/);
  });
});

describe('forcing', () => {
  const externalSecret = entry(
    'externalsecrets.external-secrets.io',
    'externalsecrets.external-secrets.io/externalsecret-cleanup',
  );
  const defender = entry('sqlinstances.sql.cnrm.cloud.google.com', 'cnrm.cloud.google.com/deletion-defender');

  it.each([
    ['an Azure resource group', azureGroup, {}, 'data', true],
    ['an Azure parent', azureServer, {}, 'data', true],
    ["Config Connector's defender", defender, {}, 'data', true],
    ['a Tenant', capsule('tenants'), {}, 'data', true],
    ['a ResourcePool', capsule('resourcepools'), {}, 'cluster', true],
    ['a RabbitmqCluster', rabbit('rabbitmqclusters'), {}, 'data', true],
    ['a bucket', bucket, {}, 'data', false],
    ['a retained bucket', bucket, annotated(ACK_POLICY, 'retain'), 'nothing', false],
    ['an ExternalSecret', externalSecret, { spec: { target: { deletionPolicy: 'Delete' } } }, 'nothing', false],
    [
      'an ExternalSecret with a manifest',
      externalSecret,
      { spec: { target: { deletionPolicy: 'Delete', manifest: { kind: 'ConfigMap' } } } },
      'cluster',
      false,
    ],
    ['an HTTP-01 Challenge', challenge, { spec: { type: 'HTTP-01' } }, 'nothing', false],
    ['a DNS-01 Challenge', challenge, { spec: { type: 'DNS-01' } }, 'external', false],
    ['an Atlas kind that was not read', atlas('atlasteams'), {}, 'unknown', false],
    [
      "EKS Auto Mode's Ingress",
      entry('ingresses.networking.k8s.io', 'group.ingress.eks.amazonaws.com/web'),
      {},
      'unknown',
      false,
    ],
    ["EKS Auto Mode's Service", entry('services', 'service.eks.amazonaws.com/resources'), {}, 'external', false],
    ['an accelerator', entry('globalaccelerators.aga.k8s.aws', 'aga.k8s.aws/resources'), {}, 'external', false],
  ])('%s', (_, held, object, leaves, destroys) => {
    expect(forcing(held, object)).toMatchObject({ leaves, destroys });
  });

  it.each([mysqlBackup, mongoBackup])("names a Percona operator's stored backup", ({ forcing: { identity } }) => {
    const backup = { status: { destination: 's3://dumps/nightly' } };
    expect(identity.flatMap(({ field }) => textsAt(backup, field))).toEqual(['s3://dumps/nightly']);
  });
});

describe('a way out', () => {
  it.each([
    ['ACK', rds],
    ["ACK's S3", bucket],
    ['Config Connector', cloudSql],
    ['Atlas', atlas('atlasdeployments')],
  ])('does not wake %s, and says what does', (_, held) => {
    expect(waysOut(held)[0]).toMatchObject({ outcome: 'keeps', wakes: false });
    expect(held.retry).toMatchObject({ wake: 'restart', byItself: expect.any(String) });
  });

  it("uses skip, the one policy that wakes Azure's operator, and warns of the resource group", () => {
    expect(waysOut(azureServer)).toMatchObject([
      { patch: annotated(AZURE_POLICY, 'skip'), wakes: true, caveat: expect.stringContaining('its resource group') },
    ]);
    expect(azureServer.retry?.wake).toBe('restart');
  });

  it.each([
    ['ingresses.networking.k8s.io', 'ingress.k8s.aws/resources', 'alb.ingress.kubernetes.io/load-balancer-attributes'],
    ['ingresses.networking.k8s.io', 'group.ingress.k8s.aws/web', 'alb.ingress.kubernetes.io/load-balancer-attributes'],
    ['services', 'service.k8s.aws/resources', 'service.beta.kubernetes.io/aws-load-balancer-attributes'],
  ])('turns protection off in the annotation of %s with %s, only if it is on there', (resource, finalizer, key) => {
    const offered = (value: string) => waysOut(entry(resource, finalizer), annotated(key, value));
    expect(offered('a=b,deletion_protection.enabled=true')).toMatchObject([{ step: expect.stringContaining(key) }]);
    expect([...offered('deletion_protection.enabled=false'), ...offered('a=b')]).toEqual([]);
  });

  it("does not ask for a Challenge's issuer, which cert-manager does not read to clean up", () => {
    expect(waysOut(challenge).map(({ step }) => step)).toEqual([expect.stringMatching(/^restore the Secret/)]);
  });

  it('is not offered for a Database that is retained already', () => {
    expect(waysOut(database, { spec: { databaseReclaimPolicy: 'retain' } })).toEqual([]);
  });
});

describe('other objects', () => {
  const dns = (kind: string) => ({
    spec: { issuerRef: { kind }, solver: { dns01: { cloudflare: { apiTokenSecretRef: { name: 'key' } } } } },
  });
  const broker = (reference: object) => ({ spec: { rabbitmqClusterReference: reference } });
  const s3 = { s3: { credentialsSecret: 'key' } };

  it.each([
    ['a MySQL backup', mysqlBackup, { status: { state: 'Succeeded', storage: s3 } }, ['secrets shop/key']],
    ['a failed MySQL backup', mysqlBackup, { status: { state: 'Failed', storage: s3 } }, []],
    ['a MongoDB backup', mongoBackup, { status: { state: 'ready', ...s3 } }, ['secrets shop/key']],
    ["an Issuer's Challenge", challenge, dns('Issuer'), ['secrets shop/key']],
    ["a ClusterIssuer's Challenge", challenge, dns('ClusterIssuer'), []],
    ['a Queue', rabbit('queues'), broker({ namespace: 'mq', connectionSecret: { name: 'key' } }), ['secrets mq/key']],
    [
      "a Grafana token's state",
      generated,
      { spec: { resource: { kind: 'Grafana', spec: { auth: { token: { name: 'key' } } } } } },
      ['secrets shop/key'],
    ],
    [
      'an Atlas deployment',
      atlas('atlasdeployments'),
      { spec: { projectRef: { name: 'p' } } },
      ['atlasprojects.atlas.mongodb.com shop/p'],
    ],
  ])('knows without which %s hangs', (_, held, object, needed) => {
    expect(listed(hangsWithout(held, whole(object)))).toEqual(needed);
  });

  it.each([
    [database, { spec: { cluster: { name: 'main' } } }, 'clusters.postgresql.cnpg.io shop/main'],
    [rabbit('queues'), broker({ name: 'main', namespace: 'mq' }), 'rabbitmqclusters.rabbitmq.com mq/main'],
    [lease, { spec: { vaultAuthRef: 'main' } }, 'vaultauths.secrets.hashicorp.com shop/main'],
  ])('needs a server or login for the clean-up, but does not hang once that is gone (%#)', (held, object, needed) => {
    expect(listed(objectsNamedIn(held.needs, whole(object)))).toEqual([needed]);
    expect(hangsWithout(held, whole(object))).toEqual([]);
  });

  it('lets a store wait only for the PushSecrets that would delete from it', () => {
    const waits = (plural: string, kind: string, deletionPolicy: string) =>
      entry(`${plural}.external-secrets.io`, 'secretstore.externalsecrets.io/finalizer').waitsFor.some(
        (rule) => 'field' in rule && meets({ spec: { deletionPolicy, secretStoreRefs: [{ kind }] } }, rule.when),
      );
    expect(waits('secretstores', 'SecretStore', 'Delete')).toBe(true);
    expect(waits('clustersecretstores', 'ClusterSecretStore', 'Delete')).toBe(true);
    expect(waits('secretstores', 'SecretStore', 'None')).toBe(false);
    expect(waits('secretstores', 'ClusterSecretStore', 'Delete')).toBe(false);
  });

  it('lets a Tenant wait for the namespaces in its status, and not for all that it owns', () => {
    expect(capsule('tenants').waitsFor).toMatchObject([{ resource: 'namespaces', name: 'status.spaces.name' }]);
  });

  it.each([
    ['gatewayclasses.gateway.networking.k8s.io', 'gatewayclass', ['gateways']],
    ['loadbalancerconfigurations.gateway.k8s.aws', 'loadbalancerconfigurations', ['gateways']],
    ['listenerruleconfigurations.gateway.k8s.aws', 'listenerruleconfigurations', ['httproutes', 'grpcroutes']],
    ['targetgroupconfigurations.gateway.k8s.aws', 'targetgroupconfigurations', []],
  ])('knows what %s wait for', (resource, finalizer, plurals) => {
    expect(entry(resource, `gateway.k8s.aws/${finalizer}`).waitsFor).toMatchObject(
      plurals.map((plural) => ({ resource: `${plural}.gateway.networking.k8s.io` })),
    );
  });
});

describe('the controller', () => {
  it.each([
    ['ingresses.networking.k8s.io', 'networking.gke.io/ingress-finalizer-V2', ['ingress-gce-lock']],
    ['services', 'gke.networking.io/l4-ilb-v2', ['l4-lb-controller-gce-lock']],
    ['services', 'gke.networking.io/l4-ilb-v1', []],
    ['servicenetworkendpointgroups.networking.gke.io', 'networking.gke.io/neg-finalizer', ['ingress-gce-neg-lock']],
    ['perconaservermysqlbackups.ps.percona.com', 'percona.com/delete-backup', ['08db2feb.percona.com']],
    ['perconaservermongodbbackups.psmdb.percona.com', 'percona.com/delete-backup', ['08db0feb.percona.com']],
  ])('of %s with %s holds the Leases %j', (resource, finalizer, leases) => {
    expect(entry(resource, finalizer).controller.leases).toEqual(leases);
  });

  it("is paused by Atlas's skip for a user, but lets a deployment go", () => {
    const skipped = annotated('mongodb.com/atlas-reconciliation-policy', 'skip');
    expect(atlas('atlasdatabaseusers').pausedBy.filter((pause) => meets(skipped, [pause]))).toHaveLength(1);
    expect(atlas('atlasdeployments').pausedBy).toEqual([]);
  });
});

import { matchesGlob } from '@tenure/text';
import { Catalogue } from './catalogue';
import { catalogueEntry, type CatalogueEntry } from './schema';
import { shipped } from './entries';
import { meets, textsAt } from './fields';

const entries = shipped.map((entry) => catalogueEntry.parse(entry));
const catalogue = new Catalogue();

function typeOf(resource: string) {
  const [plural = '', ...group] = resource.split('.');
  return { plural, apiVersion: group.length > 0 ? `${group.join('.')}/v1` : 'v1' };
}

const entryFor = (resource: string, finalizer: string) => catalogue.entryFor(typeOf(resource), finalizer);

describe('the shipped catalogue', () => {
  it('reaches each entry by every finalizer and resource that it lists', () => {
    const example = (pattern: string) => pattern.replaceAll('*', 'x');
    for (const entry of entries)
      for (const finalizer of entry.finalizers)
        for (const resource of entry.resources) expect(entryFor(example(resource), example(finalizer))).toEqual(entry);
  });

  it('names the repository, the files and the tag or commit that each entry was read from', () => {
    const isFull = ({ source }: CatalogueEntry) =>
      Array.isArray(source) &&
      source.length > 0 &&
      source.every(
        ({ repository, files, version }) =>
          /^[\w-]+\/[\w.-]+$/.test(repository) &&
          files.every((file) => /^[\w./-]+\.\w+$/.test(file)) &&
          /^[0-9a-f]{7,40}$|\d+\.\d+/.test(version),
      );
    expect(entries.filter((entry) => !isFull(entry)).map(({ finalizers }) => finalizers)).toEqual([]);
  });

  it('words each phrase to fit into a sentence', () => {
    const phrases = entries.flatMap(({ forcing, deleting, waysOut, retry }) => [
      ...[forcing, ...forcing.cases, ...deleting].flatMap(({ effect }) => effect ?? []),
      ...waysOut.map(({ step }) => step),
      ...(retry?.byItself ? [retry.byItself] : []),
    ]);
    expect(phrases.filter((phrase) => !/^(?!if |to )[a-z].*[^.]$/.test(phrase))).toEqual([]);
  });

  it('says when the controller tries again wherever it does not notice a way out', () => {
    const silent = entries.filter(({ waysOut, retry }) => waysOut.some(({ wakes }) => !wakes) && !retry);
    expect(silent.map(({ finalizers }) => finalizers)).toEqual([]);
  });

  it('has no patch that destroys data', () => {
    const ways = entries.flatMap(({ waysOut }) => waysOut);
    expect(ways.filter(({ outcome, patch }) => outcome === 'destroys' && patch)).toEqual([]);
  });

  it('gives a usual namespace only to a controller that runs in the cluster and can be recognised there', () => {
    for (const { controller } of entries.filter(({ controller }) => controller.namespaces.length > 0))
      expect(controller).toMatchObject({ runs: 'cluster', workloads: expect.arrayContaining([expect.any(String)]) });
  });

  it("takes only Kubernetes' own finalizers for the control plane's", () => {
    const builtIn = entries.filter(({ controller }) => controller.runs === 'control-plane');
    expect(builtIn.flatMap(({ finalizers }) => finalizers).sort()).toEqual([
      'batch.kubernetes.io/job-tracking',
      'customresourcecleanup.apiextensions.k8s.io',
      'foregroundDeletion',
      'kubernetes.io/pv-controller',
      'kubernetes.io/pv-protection',
      'kubernetes.io/pvc-protection',
      'kubernetes.io/vac-protection',
      'networking.k8s.io/service-cidr-finalizer',
      'orphan',
      'resource.kubernetes.io/delete-protection',
      'scheduling.k8s.io/podgroup-protection',
    ]);
  });

  it.each([
    ['persistentvolumes', 'external-provisioner.volume.kubernetes.io/finalizer'],
    ['persistentvolumeclaims', 'provisioner.storage.kubernetes.io/cloning-protection'],
    ['persistentvolumeclaims', 'snapshot.storage.kubernetes.io/pvc-as-source-protection'],
    ['volumesnapshots.snapshot.storage.k8s.io', 'snapshot.storage.kubernetes.io/volumesnapshot-in-group-protection'],
    ['services', 'service.kubernetes.io/load-balancer-cleanup'],
  ])('knows %s with %s, and that it is not built in', (resource, finalizer) => {
    expect(entryFor(resource, finalizer)?.controller.runs).toBe('anywhere');
    expect(catalogue.isBuiltIn(typeOf(resource), finalizer)).toBe(false);
  });

  it.each([
    ['finalizers.fluxcd.io', 'kustomizations.kustomize.toolkit.fluxcd.io', 'kustomize-controller', 'helm-controller'],
    ['finalizers.fluxcd.io', 'helmreleases.helm.toolkit.fluxcd.io', 'helm-controller', 'source-controller'],
    ['finalizers.fluxcd.io', 'gitrepositories.source.toolkit.fluxcd.io', 'source-controller', 'resource-controller'],
    [
      'resources-finalizer.argocd.argoproj.io/background',
      'applications.argoproj.io',
      'prod-argocd-application-controller',
      'argocd-applicationset-controller',
    ],
    [
      'resources-finalizer.argocd.argoproj.io',
      'applicationsets.argoproj.io',
      'argocd-applicationset-controller',
      'argocd-application-controller',
    ],
    ['acme.cert-manager.io/finalizer', 'challenges.acme.cert-manager.io', 'cert-manager', 'cert-manager-webhook'],
    ['finalizer.keda.sh', 'scaledobjects.keda.sh', 'keda-operator', 'keda-operator-metrics-apiserver'],
    [
      'deletion.finalizers.rabbitmqclusters.rabbitmq.com',
      'rabbitmqclusters.rabbitmq.com',
      'rabbitmq-cluster-operator',
      'messaging-topology-operator',
    ],
  ])('gives %s on %s to %s, and not to %s', (finalizer, resource, workload, sibling) => {
    const patterns = entryFor(resource, finalizer)?.controller.workloads ?? [];
    expect([workload, sibling].filter((name) => patterns.some((pattern) => matchesGlob(pattern, name)))).toEqual([
      workload,
    ]);
  });

  it.each([
    ['buckets.s3.services.k8s.aws', 'finalizers.s3.services.k8s.aws/Bucket', { spec: { name: 'it' } }],
    [
      'queues.sqs.services.k8s.aws',
      'finalizers.sqs.services.k8s.aws/Queue',
      { status: { ackResourceMetadata: { arn: 'it' } } },
    ],
    [
      'persistentvolumes',
      'external-provisioner.volume.kubernetes.io/finalizer',
      { spec: { csi: { volumeHandle: 'it' } } },
    ],
    [
      'services',
      'service.kubernetes.io/load-balancer-cleanup',
      { status: { loadBalancer: { ingress: [{ hostname: 'it' }] } } },
    ],
    [
      'users.user.keycloak.m.crossplane.io',
      'finalizer.managedresource.crossplane.io',
      { metadata: { annotations: { 'crossplane.io/external-name': 'it' } } },
    ],
  ])('names what %s with %s leaves', (resource, finalizer, object) => {
    expect(entryFor(resource, finalizer)?.forcing.identity.flatMap(({ field }) => textsAt(object, field))).toEqual([
      'it',
    ]);
  });

  it('knows nothing of an unlisted finalizer, and lets the configuration go first', () => {
    const own = catalogueEntry.parse({
      finalizers: ['finalizer.keda.sh'],
      controller: { name: 'our KEDA' },
      forcing: { leaves: 'nothing', effect: 'is safe here' },
    });
    expect(entryFor('configmaps', 'example.kubernetes.io/cleanup')).toBeUndefined();
    expect(new Catalogue([own]).entryFor(typeOf('scaledobjects.keda.sh'), 'finalizer.keda.sh')).toBe(own);
  });
});

it('takes True for a flag that is set, but not for the text "true"', () => {
  const when = [{ field: 'spec.drop', is: ['True'] }];
  expect([true, 'true'].map((drop) => meets({ spec: { drop } }, when))).toEqual([true, false]);
});

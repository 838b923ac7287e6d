// What the entries for Kubernetes, GitOps tools, Crossplane and machines say about particular objects.
import type { KubeObject } from '@tenure/kube';
import { Catalogue } from '../catalogue';
import { costOf, mayDestroy } from '../cost';
import { meets } from '../fields';

const catalogue = new Catalogue();
const ARGO = 'resources-finalizer.argocd.argoproj.io';
const MANAGED = 'finalizer.managedresource.crossplane.io';

function entryFor(resource: string, finalizer: string) {
  const [plural = '', ...group] = resource.split('.');
  const entry = catalogue.entryFor(
    { plural, apiVersion: group.length > 0 ? `${group.join('.')}/v1` : 'v1' },
    finalizer,
  );
  if (!entry) throw new Error(`no entry has ${finalizer} on ${resource}`);
  return entry;
}

const annotated = (annotations: object) => ({ metadata: { annotations } });

describe('forcing', () => {
  it.each([
    ['applicationsets.argoproj.io', ARGO, /delete its Applications.*meant to keep them/],
    ['nodes', 'karpenter.sh/termination', /terminate the machine at once, with no drain/],
    ['nodeclaims.karpenter.sh', 'karpenter.sh/termination', /terminate the machine with no drain/],
    ['xdatabases.example.com', 'composite.apiextensions.crossplane.io', /delete the resources that it composed/],
    ['machines.cluster.x-k8s.io', 'machine.cluster.x-k8s.io', /terminates the machine with its Pods/],
    ['clusters.cluster.x-k8s.io', 'cluster.cluster.x-k8s.io', /delete its control plane/],
    ['machinesets.cluster.x-k8s.io', 'cluster.x-k8s.io/machineset', /garbage collector then deletes/],
    ['deployments.apps', 'orphan', /delete dependents that were meant to stay/],
  ])('%s with %s destroys something', (resource, finalizer, words) => {
    const entry = entryFor(resource, finalizer);
    expect(mayDestroy(entry, { state: 'Running' })).toBe(true);
    expect(entry.forcing.leaves).toBe('data');
    expect(costOf(entry, { state: 'Running' })).toMatch(words);
  });

  it("leaves Karpenter's machine running only while Karpenter is down", () => {
    const entry = entryFor('nodes', 'karpenter.sh/termination');
    const whole = { spec: { providerID: 'i-1' } } as unknown as KubeObject;
    expect(costOf(entry, { whole, state: 'Running' })).not.toContain('leaves the machine running');
    expect(costOf(entry, { whole, state: 'Gone' })).toMatch(/running.*only until Karpenter runs again.*instance i-1/);
    expect(costOf(entry, { state: 'Unknown' })).toMatch(
      /^Removing the finalizer by hand has Karpenter terminate.*not running/,
    );
  });
});

describe('a normal deletion', () => {
  const KUSTOMIZATION = ['kustomizations.kustomize.toolkit.fluxcd.io', 'finalizers.fluxcd.io'] as const;
  const LEGACY = ['buckets.s3.aws.upbound.io', MANAGED] as const;
  const NAMESPACED = ['buckets.s3.aws.m.upbound.io', MANAGED] as const;

  it.each([
    [...KUSTOMIZATION, { prune: true }, 'destroys'],
    [...KUSTOMIZATION, { prune: false }, 'keeps'],
    [...KUSTOMIZATION, { prune: false, deletionPolicy: 'WaitForTermination' }, 'destroys'],
    [...KUSTOMIZATION, { prune: true, deletionPolicy: 'Orphan' }, 'keeps'],
    [...KUSTOMIZATION, { deletionPolicy: 'Delete', suspend: true }, 'keeps'],
    [...LEGACY, { deletionPolicy: 'Delete', managementPolicies: ['*'] }, 'destroys'],
    [...LEGACY, { deletionPolicy: 'Orphan', managementPolicies: ['*'] }, 'keeps'],
    [...LEGACY, { deletionPolicy: 'Orphan' }, 'keeps'],
    [...LEGACY, { deletionPolicy: 'Orphan', managementPolicies: ['Observe', 'Delete'] }, 'destroys'],
    [...LEGACY, { deletionPolicy: 'Delete', managementPolicies: ['Observe'] }, 'keeps'],
    [...NAMESPACED, { managementPolicies: ['*'] }, 'destroys'],
    [...NAMESPACED, { managementPolicies: ['Observe', 'Create', 'Update'] }, 'keeps'],
    ['releases.helm.crossplane.io', MANAGED, { deletionPolicy: 'Orphan' }, 'keeps'],
    ['objects.kubernetes.m.crossplane.io', MANAGED, {}, 'destroys'],
    ['usages.protection.crossplane.io', 'usage.apiextensions.crossplane.io', { replayDeletion: true }, 'destroys'],
    ['applicationsets.argoproj.io', ARGO, { syncPolicy: { applicationsSync: 'create-update' } }, 'keeps'],
    ['applicationsets.argoproj.io', ARGO, { syncPolicy: { applicationsSync: 'create-delete' } }, 'destroys'],
    ['clusterresourcesets.addons.cluster.x-k8s.io', 'addons.cluster.x-k8s.io', {}, 'keeps'],
  ])('of %s with %s and %j %s', (resource, finalizer, spec, outcome) => {
    expect(entryFor(resource, finalizer).deleting.find(({ when }) => meets({ spec }, when))?.outcome).toBe(outcome);
  });
});

describe('the way out', () => {
  const waysFor = (resource: string, finalizer: string, object: object) =>
    entryFor(resource, finalizer).waysOut.filter(({ when }) => meets(object, when));

  it.each([
    [{}, { deletionPolicy: 'Orphan' }],
    [{ managementPolicies: ['*'] }, { deletionPolicy: 'Orphan' }],
    [{ managementPolicies: ['Observe', 'Delete'] }, { managementPolicies: ['Observe'] }],
  ])('for a Crossplane v1 resource with %j sets only %j', (spec, patch) => {
    expect(waysFor('buckets.s3.aws.crossplane.io', MANAGED, { spec }).map((way) => way.patch)).toEqual([
      { spec: patch },
    ]);
  });

  it('for an Application is to confirm only if an object asks for that', () => {
    const ways = (...resources: object[]) => waysFor('applications.argoproj.io', ARGO, { status: { resources } });
    expect(ways({}, { requiresDeletionConfirmation: true })).toMatchObject([{ outcome: 'destroys' }]);
    expect(ways({})).toEqual([]);
  });
});

describe('a pause', () => {
  it.each([
    ['machines.cluster.x-k8s.io', 'machine.cluster.x-k8s.io', { 'cluster.x-k8s.io/paused': '' }, true],
    ['clusters.cluster.x-k8s.io', 'cluster.cluster.x-k8s.io', { 'cluster.x-k8s.io/paused': 'false' }, true],
    ['clusters.cluster.x-k8s.io', 'cluster.cluster.x-k8s.io', {}, false],
    ['buckets.s3.aws.upbound.io', MANAGED, { 'crossplane.io/paused': 'true' }, true],
    ['buckets.s3.aws.upbound.io', MANAGED, { 'crossplane.io/paused': 'yes' }, false],
    ['applications.argoproj.io', ARGO, { 'argocd.argoproj.io/skip-reconcile': '0' }, false],
  ])('of %s with %s by %j is %s', (resource, finalizer, annotations, paused) => {
    const own = entryFor(resource, finalizer).pausedBy.filter(({ of }) => !of);
    expect(own.some((test) => meets(annotated(annotations), [test]))).toBe(paused);
  });
});

describe('what an object waits for', () => {
  it.each([
    ['applicationsets.argoproj.io', ARGO],
    ['clusters.cluster.x-k8s.io', 'cluster.cluster.x-k8s.io'],
    ['machines.cluster.x-k8s.io', 'machine.cluster.x-k8s.io'],
    ['nodeclaims.karpenter.sh', 'karpenter.sh/termination'],
  ])('is never a live object, for %s', (resource, finalizer) => {
    expect(entryFor(resource, finalizer).waitsFor).toMatchObject([{ onlyDeleting: true }]);
  });

  it('is nothing for a composite resource', () => {
    expect(entryFor('xdatabases.example.com', 'composite.apiextensions.crossplane.io').waitsFor).toEqual([]);
  });

  it('is the claim only for a volume that is Bound, since a later claim can have the same name', () => {
    const [rule] = entryFor('persistentvolumes', 'kubernetes.io/pv-protection').waitsFor;
    expect(['Bound', 'Released'].filter((phase) => meets({ status: { phase } }, rule?.onlyIf ?? []))).toEqual([
      'Bound',
    ]);
  });
});

// The kinds that every generated cluster serves.
import { groupOf, type Resource } from '@tenure/kube';
import type { Manifest, Reference } from '@tenure/sandbox';

export function kind(apiVersion: string, name: string, scope: 'namespaced' | 'cluster' = 'namespaced'): Resource {
  const plural = `${name.toLowerCase()}s`.replace(/ys$/, 'ies').replace(/sss$/, 'sses');
  return { apiVersion, kind: name, plural, namespaced: scope === 'namespaced' };
}

const ADMISSION = 'admissionregistration.k8s.io/v1';
export const RBAC = 'rbac.authorization.k8s.io';

export const BUILT_IN = {
  Namespace: kind('v1', 'Namespace', 'cluster'),
  Node: kind('v1', 'Node', 'cluster'),
  Pod: kind('v1', 'Pod'),
  Secret: kind('v1', 'Secret'),
  ConfigMap: kind('v1', 'ConfigMap'),
  Event: kind('v1', 'Event'),
  Service: kind('v1', 'Service'),
  ServiceAccount: kind('v1', 'ServiceAccount'),
  ResourceQuota: kind('v1', 'ResourceQuota'),
  Claim: kind('v1', 'PersistentVolumeClaim'),
  Volume: kind('v1', 'PersistentVolume', 'cluster'),
  Deployment: kind('apps/v1', 'Deployment'),
  ReplicaSet: kind('apps/v1', 'ReplicaSet'),
  StatefulSet: kind('apps/v1', 'StatefulSet'),
  DaemonSet: kind('apps/v1', 'DaemonSet'),
  Job: kind('batch/v1', 'Job'),
  CronJob: kind('batch/v1', 'CronJob'),
  Role: kind(`${RBAC}/v1`, 'Role'),
  RoleBinding: kind(`${RBAC}/v1`, 'RoleBinding'),
  ClusterRole: kind(`${RBAC}/v1`, 'ClusterRole', 'cluster'),
  ClusterRoleBinding: kind(`${RBAC}/v1`, 'ClusterRoleBinding', 'cluster'),
  Lease: kind('coordination.k8s.io/v1', 'Lease'),
  EndpointSlice: kind('discovery.k8s.io/v1', 'EndpointSlice'),
  IngressClass: kind('networking.k8s.io/v1', 'IngressClass', 'cluster'),
  StorageClass: kind('storage.k8s.io/v1', 'StorageClass', 'cluster'),
  CsiDriver: kind('storage.k8s.io/v1', 'CSIDriver', 'cluster'),
  CsiNode: kind('storage.k8s.io/v1', 'CSINode', 'cluster'),
  VolumeAttachment: kind('storage.k8s.io/v1', 'VolumeAttachment', 'cluster'),
  Webhooks: kind(ADMISSION, 'ValidatingWebhookConfiguration', 'cluster'),
  MutatingWebhooks: kind(ADMISSION, 'MutatingWebhookConfiguration', 'cluster'),
  Policy: kind(ADMISSION, 'ValidatingAdmissionPolicy', 'cluster'),
  PolicyBinding: kind(ADMISSION, 'ValidatingAdmissionPolicyBinding', 'cluster'),
  Crd: kind('apiextensions.k8s.io/v1', 'CustomResourceDefinition', 'cluster'),
  ApiService: kind('apiregistration.k8s.io/v1', 'APIService', 'cluster'),
};

export const CUSTOM = {
  Application: kind('argoproj.io/v1alpha1', 'Application'),
  Kustomization: kind('kustomize.toolkit.fluxcd.io/v1', 'Kustomization'),
  HelmRelease: kind('helm.toolkit.fluxcd.io/v2', 'HelmRelease'),
  Bucket: kind('s3.services.k8s.aws/v1alpha1', 'Bucket'),
  Instance: kind('rds.aws.m.upbound.io/v1beta1', 'Instance'),
  ProviderConfig: kind('aws.m.upbound.io/v1beta1', 'ProviderConfig'),
  ProviderConfigUsage: kind('aws.m.upbound.io/v1beta1', 'ProviderConfigUsage'),
  Usage: kind('protection.crossplane.io/v1beta1', 'Usage'),
  Cache: kind('platform.example.org/v1', 'Cache'),
  XCache: kind('platform.example.org/v1', 'XCache', 'cluster'),
  ReplicationGroup: kind('elasticache.aws.upbound.io/v1beta1', 'ReplicationGroup', 'cluster'),
  ClusterWideConfig: kind('aws.upbound.io/v1beta1', 'ProviderConfig', 'cluster'),
  Postgres: kind('postgresql.cnpg.io/v1', 'Cluster'),
  Database: kind('postgresql.cnpg.io/v1', 'Database'),
  Tenant: kind('capsule.clastix.io/v1beta2', 'Tenant', 'cluster'),
  TemporalCluster: kind('temporal.io/v1beta1', 'TemporalCluster'),
  TemporalNamespace: kind('temporal.io/v1beta1', 'TemporalNamespace'),
  PushSecret: kind('external-secrets.io/v1alpha1', 'PushSecret'),
  SecretStore: kind('external-secrets.io/v1', 'SecretStore'),
  // No catalogue knows these.
  Archive: kind('backup.example.com/v1', 'Archive'),
  Subnet: kind('network.example.com/v1', 'Subnet'),
  Stack: kind('stacks.example.com/v1', 'Stack'),
  Environment: kind('stacks.example.com/v1', 'Environment', 'cluster'),
};

export const K = { ...BUILT_IN, ...CUSTOM };

export const isA = (type: Pick<Resource, 'apiVersion' | 'kind'>, object: Reference) =>
  object.kind === type.kind && object.apiVersion === type.apiVersion;

export const nameOf = ({ kind, metadata: { namespace, name } }: Omit<Reference, 'apiVersion'>) =>
  `${kind} ${namespace ? `${namespace}/` : ''}${name}`;

export function manifest(type: Resource, namespace: string | undefined, name: string, fields = {}): Manifest {
  const { metadata, ...rest } = fields as { metadata?: object };
  const where = type.namespaced ? { namespace } : {};
  return { apiVersion: type.apiVersion, kind: type.kind, metadata: { name, ...where, ...metadata }, ...rest };
}

export function definitionOf({ apiVersion, kind, plural, namespaced }: Resource): Manifest {
  const [group, version] = [groupOf(apiVersion), apiVersion.split('/')[1]];
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  return manifest(K.Crd, undefined, `${plural}.${group}`, {
    spec: {
      group,
      scope: namespaced ? 'Namespaced' : 'Cluster',
      names: { kind, plural },
      versions: [{ name: version, served: true, storage: true, schema }],
    },
  });
}

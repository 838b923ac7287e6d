// What runs in a cluster before any preview does. Plots on one cluster share these objects, and never change them.
import { groupOf, type Resource } from '@tenure/kube';
import type { Manifest } from '@tenure/sandbox';
import { WEBHOOKS } from '../controllers/webhooks';
import { K, manifest, RBAC } from '../kinds';

export const namespaceCalled = (name: string) => manifest(K.Namespace, undefined, name);

export const podSpec = (name: string, spec = {}, container = {}) => ({
  terminationGracePeriodSeconds: 2,
  containers: [{ name: 'main', image: `example.com/${name}:1`, ...container }],
  ...spec,
});

export function workloadFields(name: string, spec: object, { replicas = 1, ready = replicas } = {}) {
  const labels = { 'app.kubernetes.io/name': name };
  return {
    metadata: { labels },
    spec: { replicas, selector: { matchLabels: labels }, template: { metadata: { labels }, spec } },
    status: { replicas, readyReplicas: ready, availableReplicas: ready },
  };
}

export const rulesFor = (types: Resource[]) =>
  types.map(({ apiVersion, plural }) => ({
    apiGroups: [groupOf(apiVersion)],
    resources: [plural, `${plural}/status`, `${plural}/finalizers`],
    verbs: ['get', 'list', 'watch', 'create', 'update', 'patch', 'delete'],
  }));

export const binding = (role: Manifest, { metadata: { name, namespace } }: Manifest) => ({
  roleRef: { apiGroup: RBAC, kind: role.kind, name: role.metadata.name },
  subjects: [{ kind: 'ServiceAccount', name, namespace }],
});

function operator(namespace: string, name: string, ...types: Resource[]) {
  const account = manifest(K.ServiceAccount, namespace, name);
  const role = manifest(K.ClusterRole, undefined, name, { rules: rulesFor(types) });
  return [
    namespaceCalled(namespace),
    account,
    role,
    manifest(K.ClusterRoleBinding, undefined, name, binding(role, account)),
    manifest(K.Deployment, namespace, name, workloadFields(name, podSpec(name, { serviceAccountName: name }))),
  ];
}

export const OPERATORS = {
  argoCd: operator('argocd', 'argocd-application-controller', K.Application),
  kustomize: operator('flux-system', 'kustomize-controller', K.Kustomization),
  helm: operator('flux-system', 'helm-controller', K.HelmRelease),
  ack: operator('ack-system', 'ack-s3-controller', K.Bucket),
  crossplane: [
    ...operator('crossplane-system', 'crossplane', K.Usage, K.Cache, K.XCache),
    ...operator('crossplane-system', 'provider-aws-rds', K.Instance, K.ProviderConfig, K.ProviderConfigUsage),
    ...operator('crossplane-system', 'provider-aws-elasticache', K.ReplicationGroup, K.ClusterWideConfig),
  ],
  postgres: operator('cnpg-system', 'cnpg-controller-manager', K.Postgres, K.Database),
  temporal: [
    ...operator('temporal-system', 'temporal-operator', K.TemporalCluster, K.TemporalNamespace),
    manifest(K.TemporalCluster, 'temporal-system', 'shared', {
      spec: { numHistoryShards: 1, persistence: {} },
      status: { conditions: [{ type: 'Ready', status: 'True' }] },
    }),
  ],
  secrets: operator('external-secrets', 'external-secrets', K.PushSecret, K.SecretStore),
  disks: operator('disk-system', 'disk-csi-controller', K.Volume),
  backup: operator('operators', 'backup-operator', K.Archive),
  network: operator('operators', 'network-operator', K.Subnet),
  stacks: operator('operators', 'stacks-operator', K.Stack, K.Environment),
};

const DELETIONS = [{ apiGroups: ['*'], apiVersions: ['*'], resources: ['*'], operations: ['DELETE'] }];

export const PROTECTED = 'example.com/protected';
export const PROTECTION = [
  manifest(K.Policy, undefined, 'protected', {
    spec: {
      matchConstraints: { resourceRules: DELETIONS, objectSelector: { matchLabels: { [PROTECTED]: 'true' } } },
      validations: [{ expression: 'false', message: 'this object is protected' }],
    },
  }),
  manifest(K.PolicyBinding, undefined, 'protected', { spec: { policyName: 'protected', validationActions: ['Deny'] } }),
];

/** A real cluster replaces the address with that of its own webhook server. */
export const playedWebhook = (name: string) =>
  manifest(K.Webhooks, undefined, name, {
    webhooks: [
      {
        name,
        clientConfig: { url: `https://127.0.0.1/${name}` },
        rules: DELETIONS,
        objectSelector: { matchLabels: { [WEBHOOKS[name].label]: 'true' } },
        admissionReviewVersions: ['v1'],
        failurePolicy: 'Fail',
        sideEffects: 'None',
      },
    ],
  });

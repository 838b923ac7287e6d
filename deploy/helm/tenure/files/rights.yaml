# Every right that the chart can grant, as RBAC rules with two more keys:
#   when:  all of these must hold. `enforce` is that service's mode, `standalone` is `tenants.role`,
#          `useClusterCredentials` is that setting of `argocd`, and the rest are the values under `rights`.
#   where: `own` is the release's namespace, `argocd` is `argocd.namespaces`, `watched` is `watch.namespaces`,
#          `events` is those and `default`, and `temporal` is each Secret of `rights.temporalCertificates`.
#          Without it, the whole cluster.
# With `rights.followLeaks`, the watcher may also list and watch the kinds that match followed-kinds.json. Those rules
# depend on the cluster, so templates/_followed.tpl works them out.
# The rights that belong to `sweeps` are in templates/sweep-rights.yaml.
# Whatever a service patches it may also get: after a conflict, it decides again on a live read.

all:
  # Its UID binds the streams to this cluster.
  - { apiGroups: [''], resources: [namespaces], resourceNames: [kube-system], verbs: [get] }
  # Its annotation `tenure.dev/paused` stops every repair.
  - { apiGroups: [''], resources: [namespaces], resourceNames: ['{{ .Release.Namespace }}'], verbs: [list, watch] }
  - { when: [enforce], apiGroups: [events.k8s.io], resources: [events], verbs: [create] }

watcher:
  - { apiGroups: [''], resources: [namespaces], verbs: [get, list, watch] }
  - { apiGroups: [''], resources: [persistentvolumes], verbs: [list, watch] }
  - { apiGroups: [capsule.clastix.io], resources: [tenants], verbs: [list, watch] }
  - { apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [list, watch] }
  - { apiGroups: [apiregistration.k8s.io], resources: [apiservices], verbs: [list, watch] }
  - apiGroups: [admissionregistration.k8s.io]
    resources: &webhooks [validatingwebhookconfigurations, mutatingwebhookconfigurations]
    verbs: [list, watch]
  - { apiGroups: [rbac.authorization.k8s.io], resources: [clusterrolebindings], verbs: [list, watch] }
  - { where: watched, apiGroups: [rbac.authorization.k8s.io], resources: [rolebindings], verbs: [list, watch] }
  - where: watched
    apiGroups: [temporal.io]
    resources: [temporalclusters, temporalnamespaces, temporalschedules]
    verbs: [list, watch]
  - { where: argocd, apiGroups: [''], resources: [secrets], verbs: [list, watch] }
  - { when: [standalone], apiGroups: [''], resources: [resourcequotas], verbs: [list, watch] }
  - when: [standalone]
    apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [&capsule-lease 42c733ea.clastix.capsule.io]
    verbs: [list, watch]
  - where: own
    apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: ['{{ dig "bus" "prefix" "tenure" .Values.config }}-watcher']
    verbs: [get, create, patch]

namespace:
  - { apiGroups: [''], resources: [namespaces], verbs: [get, list] }
  # Whether the Service behind a dead APIService or webhook is gone, or only down.
  - { apiGroups: [''], resources: [services], verbs: [get] }
  - { apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list] }
  # A review asks what Argo CD may read. It is sent as a `create`, and stores nothing.
  - { apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create] }
  # The name of the application controller's account depends on how Argo CD was installed.
  - { where: argocd, apiGroups: [''], resources: [serviceaccounts], verbs: [get, list] }
  # With `resource.respectRBAC`, a dead namespace need not fail Argo CD's sync.
  - { where: argocd, apiGroups: [''], resources: [configmaps], resourceNames: [argocd-cm], verbs: [get] }
  - { when: [useClusterCredentials], where: argocd, apiGroups: [''], resources: [secrets], verbs: [get] }
  - { when: [enforce], where: argocd, apiGroups: [''], resources: [secrets], verbs: [get, patch] }
  - when: [enforce, patchApplications]
    where: argocd
    apiGroups: [argoproj.io]
    resources: [applications]
    verbs: [get, list, patch]
  # Why a Pod does not end.
  - { when: [listEveryKind], apiGroups: [''], resources: [nodes], verbs: [get] }
  # `*` cannot leave Secrets out, so the core kinds are named, and so are the other groups that the cluster serves.
  - when: [listEveryKind]
    apiGroups: ['']
    resources:
      - configmaps
      - endpoints
      - events
      - limitranges
      - nodes
      - persistentvolumeclaims
      - persistentvolumes
      - pods
      - podtemplates
      - replicationcontrollers
      - resourcequotas
      - serviceaccounts
      - services
    verbs: [list]
  - { when: [listEveryKind], apiGroups: ['{{ include "tenure.apiGroups" . }}'], resources: ['*'], verbs: [list] }

finalizer:
  # Across the cluster, whatever is watched: another object anywhere may stand for the same thing on the server.
  - { apiGroups: [temporal.io], resources: [temporalclusters], verbs: [get] }
  - { apiGroups: [temporal.io], resources: [temporalnamespaces, temporalschedules], verbs: [get, list] }
  # Nothing is deleted in an ignored namespace, or while a Temporal CRD is being deleted.
  - { apiGroups: [''], resources: [namespaces], verbs: [get] }
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames:
      - temporalclusterclients.temporal.io
      - temporalclusters.temporal.io
      - temporalnamespaces.temporal.io
      - temporalschedules.temporal.io
    verbs: [get]
  - when: [enforce]
    where: watched
    apiGroups: [temporal.io]
    resources: [temporalnamespaces, temporalnamespaces/status, temporalschedules, temporalschedules/status]
    verbs: [patch]
  - { when: [enforce], where: temporal, apiGroups: [''], resources: [secrets], verbs: [get] }
  # The ledger, in every mode. The service makes these ConfigMaps by server-side apply, so RBAC can limit their names.
  - { where: own, apiGroups: [''], resources: [configmaps], verbs: [list, watch] }
  - where: own
    apiGroups: ['']
    resources: [configmaps]
    resourceNames:
      ['{{ include "tenure.shards" (list . "ledger" 4) }}', '{{ include "tenure.shards" (list . "followed" 16) }}']
    verbs: [create, patch]
  # Whether `tenure release` removed a finalizer. The Event is in `default` if it cannot be beside its object.
  - { when: [followLeaks], where: events, apiGroups: [''], resources: [events], verbs: [list] }
  # Which workload is a finalizer's controller, and whether it runs. It may run outside the watched namespaces.
  - { when: [followLeaks], apiGroups: [apps], resources: [deployments, statefulsets, daemonsets], verbs: [list] }
  - { when: [followLeaks], apiGroups: [''], resources: [namespaces, serviceaccounts], verbs: [list] }
  - { when: [followLeaks], apiGroups: [coordination.k8s.io], resources: [leases], verbs: [list] }
  - { when: [followLeaks], apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [list] }
  # Whether that controller may remove the finalizer. A review is sent as a `create`, and stores nothing.
  - when: [followLeaks]
    apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles, clusterrolebindings]
    verbs: [list]
  - when: [followLeaks]
    where: watched
    apiGroups: [rbac.authorization.k8s.io]
    resources: [roles, rolebindings]
    verbs: [list]
  - { when: [followLeaks], apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create] }
  # A controller is called gone only if nothing else runs it, or could start it.
  - { when: [followLeaks], apiGroups: [''], resources: [pods, replicationcontrollers], verbs: [list] }
  - { when: [followLeaks], apiGroups: [apps], resources: [replicasets], verbs: [list] }
  - { when: [followLeaks], apiGroups: [batch], resources: [cronjobs, jobs], verbs: [list] }

tenant-status:
  - { apiGroups: [''], resources: [namespaces], verbs: [get] }
  - { apiGroups: [capsule.clastix.io], resources: [tenants], verbs: [get] }
  # Only to word the remedy for a namespace whose membership is broken.
  - { apiGroups: [capsule.clastix.io], resources: [capsuleconfigurations], verbs: [list] }
  # The Tenant itself only gets an annotation, which wakes Capsule.
  - { when: [enforce], apiGroups: [capsule.clastix.io], resources: [tenants, tenants/status], verbs: [patch] }
  - { when: [enforce, standalone], apiGroups: [admissionregistration.k8s.io], resources: *webhooks, verbs: [list] }
  - when: [enforce, standalone]
    apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [*capsule-lease]
    verbs: [list]
  - {
      when: [enforce, standalone],
      apiGroups: [''],
      resources: [resourcequotas],
      verbs: [get, list, create, patch, delete],
    }
  # Some clusters, OpenShift among them, ask for this before a quota may name its Tenant with `blockOwnerDeletion`.
  - { when: [enforce, standalone], apiGroups: [capsule.clastix.io], resources: [tenants/finalizers], verbs: [update] }

pv-label:
  - { apiGroups: [''], resources: [namespaces, persistentvolumeclaims], verbs: [get] }
  # Only a list can show an earlier revision, and so which came first of a volume and a namespace of the same second.
  - { apiGroups: [''], resources: [namespaces, persistentvolumes], verbs: [list] }
  - { apiGroups: [capsule.clastix.io], resources: [tenants], verbs: [get] }
  - { when: [enforce], apiGroups: [''], resources: [persistentvolumes], verbs: [get, patch] }

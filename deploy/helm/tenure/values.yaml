# `observe` only reports, and `enforce` also repairs. The rights that the chart grants follow it.
mode: observe

# Build deploy/Dockerfile and push it to your own registry.
image:
  repository: tenure
  tag: '' # The chart's appVersion unless set.
  digest: '' # sha256:…, used in place of the tag.
  pullPolicy: IfNotPresent
imagePullSecrets: [] # Names of Secrets.

# Any setting of docs/configuration.md but `mode`, `services`, `namespace` and `sweeps`, which the chart fills in.
config: {}

# CronJobs that tear down forgotten namespaces: see docs/sweeps.md. Each has its own account, which may list every kind,
# Secrets included. They need Kubernetes 1.30.
sweeps: []
# - match: pr-* # It must begin with a literal prefix.
#   olderThan: 7d
#   schedule: '0 3 * * *'
#   mode: observe # Only `enforce` gives notice and deletes, whatever the release's mode is.
#   notice: 24h # The least time between the notice on a namespace and its deletion.
#   max: 20 # If more namespaces match, the run fails and deletes nothing.
#   selector: '' # A label selector, which can only narrow.
#   timeout: 10m
#   name: pr # By default the pattern without its stars.
#   resources: {} # Laid over those of `defaults`.

# Wide rights. Without one, a service does less and says which right it lacks.
rights:
  # For the ledger of leaks. The watcher may read the kinds whose finalizers guard data or something external, and
  # `finalizer` may list Events, workloads and RBAC. It covers no Secret or ConfigMap. See docs/deploy.md.
  followLeaks: true
  # More API groups, in which the watcher may then read every kind. Name those that the chart cannot find by itself,
  # such as the groups of Crossplane's claims where Argo CD renders the chart.
  followedGroups:
    namespaced: [] # Only in `config.watch.namespaces`, if that is set.
    clusterScoped: []
  # `namespace` names the objects that hold a stuck namespace. It may list all but Secrets, in today's API groups.
  listEveryKind: false
  # `finalizer` reaches these TemporalClusters, each NAMESPACE/NAME, over mTLS. In enforce mode it may read their certificates.
  temporalCertificates: []
  # `namespace` refreshes failing Applications after it prunes a cluster Secret. Whoever may patch one may deploy anything.
  patchApplications: false

# Each takes any key of `defaults` and, but for the watcher, `mode` and `enabled`.
services:
  watcher:
    replicas: 2 # One is active, and the other stands by.
  namespace: {}
  finalizer: {}
  tenant-status: {}
  pv-label: {}

defaults:
  replicas: 1
  # Sized for 10,000 namespaces, 20,000 volumes and 500 CRDs: see docs/performance.md. A CPU limit would only slow starts
  # and backlogs.
  resources:
    requests: { cpu: 50m, memory: 192Mi }
    limits: { memory: 384Mi }
  env: [] # As in a container, for OTEL_EXPORTER_OTLP_ENDPOINT and the like.
  podLabels: {}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ''
  # Needs KEDA and `keda.prometheusUrl`. `replicas` is then the minimum. The watcher is never autoscaled.
  autoscaling:
    enabled: false
    maxReplicas: 5
    lagPerReplica: 500

# Runs the services in one process, and the bundled NATS beside it, in one pod with one ServiceAccount. The pod takes
# `defaults`, but for `replicas` and `resources`. Under `services`, only `mode` and `enabled` then count.
singlePod:
  enabled: false
  resources:
    requests: { cpu: 50m, memory: 192Mi }
    limits: { memory: 512Mi }

# For every pod, NATS included. Set them to null where the platform assigns ids, as OpenShift does.
podSecurityContext:
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532

# The NATS that comes with the chart, unless `externalNats.url` is set.
nats:
  replicas: 1 # Or 3.
  image: nats:2.15.1-alpine # It must have sh, tar and wget, as the Alpine images do.
  # A Secret of yours with the key `password`: letters, digits, "-" and "_". Without one the chart generates it, and
  # keeps it across upgrades. Set it where the chart is rendered away from the cluster, as Argo CD does.
  passwordSecret: ''
  resources:
    requests: { cpu: 50m, memory: 128Mi }
    limits: { memory: 512Mi }
  # Without a volume, a new pod starts empty. Tenure refills it, but loses its history and its guards' counters.
  persistence:
    enabled: auto # Or true or false. With `auto`, a new install gets a volume, and an upgrade keeps the history.
    size: 2Gi
    storageClassName: '' # The cluster's default class unless set.
  # An upgrade does not replace a NATS pod that may have no volume, unless this is set. See docs/deploy.md.
  alwaysRestart: false
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ''

externalNats:
  url: '' # nats://HOST:PORT or tls://HOST:PORT; several with commas.
  # A Secret of yours, and the key in it of each part that your server asks for.
  secret: ''
  keys: {} # Any of user, password, token, creds, ca, cert and key. For example {creds: tenure.creds, ca: ca.crt}.

# Who may use `tenure status`, `history` and `leaks`, and who may also `dismiss`, with only a kubeconfig.
onCall:
  # For the container `gateway` beside NATS, through which they read.
  resources:
    requests: { cpu: 10m, memory: 32Mi }
    limits: { memory: 128Mi }
  reader:
    subjects: [] # As in a RoleBinding, such as {kind: Group, name: on-call}.
    passwordSecret: '' # As `nats.passwordSecret`, for their login. It needs a Secret of its own.
  dismisser:
    subjects: []

# Lets only Tenure's pods reach the bundled NATS. Egress stays open.
networkPolicy:
  # `auto` leaves /metrics open to all, and `true` only to the namespace `monitoring`. `false` makes no policy.
  enabled: auto
  # A list of NetworkPolicy peers. If it is set, only they reach /metrics.
  metricsFrom: null

serviceMonitor:
  enabled: false
  labels: {}
  interval: 30s

prometheusRule:
  enabled: false
  labels: {}
  docsUrl: docs # Where your copy of Tenure's docs folder can be browsed. Alerts link into it.
  alsoPageOn: [] # More reasons whose errors raise the critical alert TenureWorkBlocked, such as NamespaceStuck.

# A ConfigMap for Grafana's dashboard sidecar.
dashboard:
  enabled: false
  labels: { grafana_dashboard: '1' }

keda:
  prometheusUrl: '' # A Prometheus that scrapes Tenure through the ServiceMonitor.
  authenticationRef: {} # A TriggerAuthentication, as {name: …}, with its `authModes`.
  authModes: ''

mode: observe
services:
  namespace: { mode: observe }
  finalizer: { mode: observe }
  tenant-status: { mode: enforce }
  pv-label: { mode: enforce }
namespace: tenure-system
bus: { prefix: tenure, replicas: 1 }
watch: { namespaces: [team-a], relistInterval: 1h30m }
tenants: { role: standalone }
pvLabel: { overwrite: false }
temporal:
  addresses: { temporal/main: 'localhost:7233' }
argocd:
  namespaces: [argocd]
  serviceAccount: argocd-application-controller
  minEditInterval: 30s
  useClusterCredentials: false
silence:
  - { reason: VolumeTenantConflict, object: legacy-* }
  - { reason: ManagedNamespaceMissing, namespace: argocd }
stuckAfter: 2m
limits:
  externalDeletions: { count: 20, per: 5m }
  requestsPerSecond: 500
  concurrency: 16
log: { level: info }

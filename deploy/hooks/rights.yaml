# The account of either hook. Deploy these as ordinary objects of the preview, so that they exist before the hook runs.
# They give no right outside the namespace. See docs/tasks/delete-previews.md.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: tenure-teardown
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: tenure-teardown
rules:
  - { apiGroups: [''], resources: [namespaces], verbs: [get] }
  - { apiGroups: ['*'], resources: ['*'], verbs: [list, delete] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: tenure-teardown
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: tenure-teardown }
subjects:
  - { kind: ServiceAccount, name: tenure-teardown }

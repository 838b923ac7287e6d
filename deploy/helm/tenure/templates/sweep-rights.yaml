{{- /* What each sweep's account may do. RBAC cannot match a name by its prefix, so an admission policy does that. */}}
{{- $sweeps := include "tenure.sweeps" . | fromYamlArray }}
{{- $home := .Release.Namespace }}
{{- /*
No admission policy applies to requests about admission policies. So a right to delete in every API group would let the
account remove its own policy, and the groups are named.
*/}}
{{- $groups := concat (include "tenure.apiGroups" . | splitList "', '") (dig "followedGroups" "namespaced" list .Values.rights) }}
{{- $groups = without $groups "" "admissionregistration.k8s.io" "apiextensions.k8s.io" "apiregistration.k8s.io" | uniq }}
{{- range $sweep := $sweeps }}
{{- $this := list $ $sweep }}
{{- $account := include "tenure.sweepName" $this }}
{{- $labels := include "tenure.sweepLabels" $this | fromYaml }}
{{- $role := printf "%s:%s" $home $account }}
{{- $policy := printf "%s.%s.tenure.dev" $account $home }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- toYaml (dict "name" $role "labels" $labels) | nindent 2 }}
rules:
  {{- /* A plan needs every kind. `get` on every kind would also cover a Pod's log and a Node's proxy. */}}
  - { apiGroups: ['*'], resources: ['*'], verbs: [list] }
  - { apiGroups: [''], resources: [namespaces, serviceaccounts, services], verbs: [get] }
  - { apiGroups: [''], resources: [configmaps], resourceNames: [argocd-cm], verbs: [get] }
  - { apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [get] }
  - { apiGroups: [capsule.clastix.io], resources: [tenants], verbs: [get] }
  {{- /* A review asks what Argo CD or a finalizer's controller may do. It stores nothing. */}}
  - { apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create] }
  {{- if eq $sweep.mode "enforce" }}
  {{- /* A teardown watches for the deletions that it waits for. A watch shows nothing that a list does not. */}}
  - { apiGroups: ['*'], resources: ['*'], verbs: [watch] }
  - { apiGroups: [''], resources: [namespaces], verbs: [patch, delete] }
  - apiGroups: ['']
    resources: [configmaps, endpoints, persistentvolumeclaims, pods, replicationcontrollers, secrets, serviceaccounts, services]
    verbs: [delete]
  - { apiGroups: {{ toJson $groups }}, resources: ['*'], verbs: [delete] }
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- toYaml (dict "name" $role "labels" $labels) | nindent 2 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ quote $role }} }
subjects: [{ kind: ServiceAccount, name: {{ $account }}, namespace: {{ quote $home }} }]
{{- $record := dict "apiGroups" (list "") "resources" (list "configmaps") "resourceNames" (list (include "tenure.sweepRecord" $this)) }}
{{- $roles := dict $role (dict "account" $account "rules" (list (merge (dict "verbs" (list "get" "patch")) $record))) }}
{{- if hasKey (include "tenure.services" $ | fromYaml) "namespace" }}
{{- /* The namespace service reports what the sweep has recorded, and a Job that did not start. */}}
{{- $cronJob := dict "apiGroups" (list "batch") "resources" (list "cronjobs") "resourceNames" (list $account) "verbs" (list "get") }}
{{- $rules := list (merge (dict "verbs" (list "get")) $record) $cronJob }}
{{- $_ := set $roles (printf "%s:status" $role) (dict "account" (include "tenure.hostOf" (list $ "namespace")) "rules" $rules) }}
{{- end }}
{{- range $name, $grant := $roles }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- toYaml (dict "name" $name "namespace" $home "labels" $labels) | nindent 2 }}
rules:
  {{- toYaml $grant.rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- toYaml (dict "name" $name "namespace" $home "labels" $labels) | nindent 2 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ quote $name }} }
subjects: [{ kind: ServiceAccount, name: {{ $grant.account }}, namespace: {{ quote $home }} }]
{{- end }}
---
{{- /* It exists in observe mode too, so that it is in force before a change of mode grants the right to delete. */}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- toYaml (dict "name" $policy "labels" $labels) | nindent 2 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - { apiGroups: ['*'], apiVersions: ['*'], resources: ['*/*'], operations: [DELETE] }
      - { apiGroups: [''], apiVersions: ['*'], resources: [namespaces], operations: [UPDATE] }
  matchConditions:
    - name: is-the-sweep
      expression: request.userInfo.username == 'system:serviceaccount:{{ $home }}:{{ $account }}'
  variables:
    - name: target
      expression: >-
        request.resource.group == '' && request.resource.resource == 'namespaces'
        ? request.name : (has(request.namespace) ? request.namespace : '')
    - name: before
      expression: "has(oldObject.metadata.annotations) ? oldObject.metadata.annotations : {}"
    - name: after
      expression: "has(object.metadata.annotations) ? object.metadata.annotations : {}"
  validations:
    - expression: >-
        variables.target.matches('^{{ replace "*" ".*" $sweep.match }}$')
        && !variables.target.startsWith('kube-') && !(variables.target in ['default', '{{ $home }}'])
      message: sweep {{ $sweep.name }} may act only in the namespaces that match {{ $sweep.match }}
    - expression: >-
        request.operation != 'UPDATE' || (
        {{- range list "labels" "ownerReferences" "finalizers" }}
        object.metadata.?{{ . }} == oldObject.metadata.?{{ . }} &&
        {{- end }}
        variables.before.all(key, key == 'sweep.tenure.dev/{{ $sweep.name }}' || key in variables.after) &&
        variables.after.all(key, key == 'sweep.tenure.dev/{{ $sweep.name }}'
        || (key in variables.before && variables.before[key] == variables.after[key])))
      message: sweep {{ $sweep.name }} may change nothing in a namespace but its own notice
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- toYaml (dict "name" $policy "labels" $labels) | nindent 2 }}
spec:
  policyName: {{ $policy }}
  validationActions: [Deny]
{{- end }}

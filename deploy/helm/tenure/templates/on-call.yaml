{{- /* What `tenure status`, `history`, `leaks` and `dismiss` need in order to reach this release through a kubeconfig. */}}
{{- $onCall := .Values.onCall | default dict }}
{{- $secret := include "tenure.readerSecret" . }}
{{- $subjects := dict "reader" ($onCall.reader).subjects "dismisser" ($onCall.dismisser).subjects }}
{{- /* A RoleBinding may leave out a ServiceAccount's namespace, but a ClusterRoleBinding may not. */}}
{{- range concat ($subjects.reader | default list) ($subjects.dismisser | default list) }}
{{- if eq .kind "ServiceAccount" }}{{ $_ := set . "namespace" (.namespace | default $.Release.Namespace) }}{{ end }}
{{- end }}
{{- /* Whoever may dismiss may also read. */}}
{{- $_ := set $subjects "reader" (concat ($subjects.reader | default list) ($subjects.dismisser | default list) | uniq) }}
{{- $ledger := include "tenure.shards" (list $ "ledger" 4) }}
{{- range $role := list "reader" "dismisser" }}
{{- $this := list $ $role }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "tenure.metadata" $this | nindent 2 }}
rules:
  {{- if eq $role "dismisser" }}
  - { apiGroups: [''], resources: [configmaps], resourceNames: ['{{ $ledger }}'], verbs: [get, patch] }
  {{- else }}
  - { apiGroups: [''], resources: [configmaps], resourceNames: [{{ include "tenure.name" $ | quote }}], verbs: [get] }
  - { apiGroups: [''], resources: [configmaps], resourceNames: ['{{ $ledger }}'], verbs: [get] }
  {{- end }}
  {{- if and $secret (eq $role "reader") }}
  - { apiGroups: [''], resources: [pods], verbs: [list] }
  - apiGroups: ['']
    resources: [pods/portforward]
    {{- /* A WebSocket is authorized as `get`, and from Kubernetes 1.35 also as `create`. */}}
    verbs: [get, create]
    {{- /* The name of a Deployment's pod cannot be known. */}}
    {{- if not $.Values.singlePod.enabled }}
    resourceNames:
      {{- range until (int $.Values.nats.replicas) }}
      - {{ include "tenure.nameOf" (list $ "nats") }}-{{ . }}
      {{- end }}
    {{- end }}
  - { apiGroups: [''], resources: [secrets], resourceNames: [{{ quote $secret }}], verbs: [get] }
  {{- end }}
{{- with get $subjects $role }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "tenure.metadata" $this | nindent 2 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ include "tenure.nameOf" $this }} }
subjects:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
{{- if and $secret (not ($onCall.reader).passwordSecret) }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "tenure.metadata" (list $ "reader") | nindent 2 }}
data:
  password: {{ include "tenure.password" (list $ "reader") | b64enc | quote }}
{{- end }}

{{- /* The command finds a release by the name of its watcher's ClusterRole, because no tenant can make one. */}}
{{- with $subjects.reader }}
{{- $role := printf "%s:%s" $.Release.Namespace (include "tenure.nameOf" (list $ "reader")) }}
{{- $metadata := dict "name" $role "labels" (include "tenure.labels" (list $ "reader") | fromYaml) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
  - { apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles], verbs: [list] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ quote $role }} }
subjects:
  {{- toYaml . | nindent 2 }}
{{- end }}

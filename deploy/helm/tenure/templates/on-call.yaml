{{- /* What `tenure status`, `history` and `dismiss` need in order to reach this release through a kubeconfig. */}}
{{- $onCall := .Values.onCall | default dict }}
{{- $logins := include "tenure.logins" . | fromYaml }}
{{- $subjects := dict "reader" ($onCall.reader).subjects "dismisser" ($onCall.dismisser).subjects }}
{{- /* Whoever may dismiss may also read. */}}
{{- $_ := set $subjects "reader" (concat ($subjects.reader | default list) ($subjects.dismisser | default list) | uniq) }}
{{- range $login := list "reader" "dismisser" }}
{{- $this := list $ $login }}
{{- $secret := get $logins $login }}
{{- if or $secret (eq $login "reader") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "tenure.metadata" $this | nindent 2 }}
rules:
  {{- if eq $login "reader" }}
  - { apiGroups: [''], resources: [configmaps], resourceNames: [{{ include "tenure.name" $ | quote }}], verbs: [get] }
  {{- end }}
  {{- if and $secret (eq $login "reader") }}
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
  {{- end }}
  {{- with $secret }}
  - { apiGroups: [''], resources: [secrets], resourceNames: [{{ quote . }}], verbs: [get] }
  {{- end }}
{{- with get $subjects $login }}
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
{{- if and $secret (not (dig $login "passwordSecret" "" $onCall)) }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "tenure.metadata" $this | nindent 2 }}
data:
  password: {{ include "tenure.password" $this | b64enc | quote }}
{{- end }}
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

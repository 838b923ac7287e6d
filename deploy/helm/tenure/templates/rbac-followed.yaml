{{- /* The rules can name thousands of kinds, so the watched namespaces share one ClusterRole, and each has only a binding. */}}
{{- if .Values.rights.followLeaks }}
{{- $rules := include "tenure.followedRules" . | fromYaml }}
{{- with $rules.Error }}{{ fail . }}{{ end }}
{{- /* The finalizer service reads one such object before it lets that object close an entry. */}}
{{- $accounts := list }}
{{- range $name, $_ := pick (include "tenure.services" . | fromYaml) "watcher" "finalizer" }}
{{- $accounts = append $accounts (include "tenure.hostOf" (list $ $name)) }}
{{- end }}
{{- $places := dict "everywhere" (list "") "watched" (include "tenure.places" . | fromYaml).watched }}
{{- range $where, $component := dict "everywhere" "leaks" "watched" "leaks-namespaced" }}
{{- with get $rules $where }}
{{- $role := printf "%s:%s" $.Release.Namespace (include "tenure.nameOf" (list $ $component)) }}
{{- $metadata := dict "name" $role "labels" (include "tenure.labels" (list $ $component) | fromYaml) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
  {{- toYaml . | nindent 2 }}
{{- range get $places $where }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ ternary "ClusterRoleBinding" "RoleBinding" (empty .) }}
metadata:
  {{- toYaml $metadata | nindent 2 }}
  {{- with . }}
  namespace: {{ quote . }}
  {{- end }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ quote $role }} }
subjects:
  {{- range uniq $accounts }}
  - { kind: ServiceAccount, name: {{ . }}, namespace: {{ quote $.Release.Namespace }} }
  {{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}

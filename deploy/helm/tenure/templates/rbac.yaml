{{- /* Turns files/rights.yaml into one ClusterRole for each service, and one Role for each namespace that it needs. */}}
{{- $rights := tpl (.Files.Get "files/rights.yaml") . | fromYaml }}
{{- with $rights.Error }}{{ fail . }}{{ end }}
{{- $places := include "tenure.places" . | fromYaml }}
{{- $certificates := include "tenure.temporalCertificates" . | fromYaml }}
{{- range $name, $service := include "tenure.services" . | fromYaml }}
{{- $holds := dict "enforce" (and (ne $name "watcher") (eq $service.mode "enforce")) }}
{{- $_ := set $holds "standalone" (eq (dig "tenants" "role" "" $.Values.config) "standalone") }}
{{- $_ := merge $holds $.Values.rights (pick ($.Values.config.argocd | default dict) "useClusterCredentials") }}
{{- $roles := dict }}
{{- range $right := concat $rights.all (get $rights $name) }}
  {{- $granted := true }}
  {{- range $right.when }}{{ $granted = and $granted (get $holds .) }}{{ end }}
  {{- if $granted }}
    {{- range get $places ($right.where | default "cluster") }}
      {{- $rule := omit $right "when" "where" }}
      {{- if eq (toString $right.where) "temporal" }}{{ $_ := set $rule "resourceNames" (get $certificates .) }}{{ end }}
      {{- $_ := set $roles . (append (get $roles . | default list) $rule) }}
    {{- end }}
  {{- end }}
{{- end }}
{{- range $namespace, $rules := $roles }}
{{- $kind := ternary "ClusterRole" "Role" (empty $namespace) }}
{{- /* These lie outside the release's namespace, where two releases may have the same name. */}}
{{- $role := printf "%s:%s" $.Release.Namespace (include "tenure.nameOf" (list $ $name)) }}
{{- $metadata := dict "name" $role "labels" (include "tenure.labels" (list $ $name) | fromYaml) }}
{{- with $namespace }}{{ $_ := set $metadata "namespace" . }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
  {{- toYaml $rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ quote $role }} }
subjects:
  - kind: ServiceAccount
    name: {{ include "tenure.hostOf" (list $ $name) }}
    namespace: {{ quote $.Release.Namespace }}
{{- end }}
{{- end }}

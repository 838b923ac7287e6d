{{/*
The namespaces in which each `where` of files/rights.yaml grants, with "" for the whole cluster. A Role cannot be made
in a namespace that does not exist, and one dead namespace must not fail the release, so those go under `skipped`.
Rendered away from a cluster, every namespace that the values name is trusted; `argocd`, which is only a default, is
trusted if Argo CD's API is there.
*/}}
{{- define "tenure.places" -}}
{{- $config := .Values.config -}}
{{- $online := include "tenure.online" . -}}
{{- $argocd := ternary (list "argocd") list (or (not (empty $online)) (.Capabilities.APIVersions.Has "argoproj.io/v1alpha1/Application")) -}}
{{- $wanted := dict "argocd" (dig "argocd" "namespaces" $argocd $config) "watched" (dig "watch" "namespaces" list $config | default (list "")) -}}
{{- $_ := set $wanted "temporal" (include "tenure.temporalCertificates" . | fromYaml | keys | sortAlpha) -}}
{{- $places := dict "cluster" (list "") "own" (list .Release.Namespace) "skipped" list -}}
{{- range $where, $namespaces := $wanted -}}
  {{- $_ := set $places $where list -}}
  {{- range $namespaces -}}
    {{- $usable := true -}}
    {{- if and $online . }}{{ $usable = eq (lookup "v1" "Namespace" "" . | dig "status" "phase" "") "Active" }}{{ end -}}
    {{- $key := ternary $where "skipped" $usable -}}
    {{- $_ := set $places $key (append (get $places $key) . | uniq) -}}
  {{- end -}}
{{- end -}}
{{- $_ := set $places "events" (ternary $places.watched (append $places.watched "default" | uniq) (has "" $places.watched)) -}}
{{- toYaml $places -}}
{{- end -}}

{{/* The names of the frontend certificates' Secrets, by namespace. */}}
{{- define "tenure.temporalCertificates" -}}
{{- $secrets := dict -}}
{{- range .Values.rights.temporalCertificates -}}
  {{- $_ := set $secrets (dir .) (append (get $secrets (dir .) | default list) (printf "%s-frontend-certificate" (base .))) -}}
{{- end -}}
{{- toYaml $secrets -}}
{{- end -}}

{{/* Every API group but the core one, to stand between the single quotes of a YAML list's one item. */}}
{{- define "tenure.apiGroups" -}}
{{- $groups := dict -}}
{{- range .Capabilities.APIVersions }}{{ $_ := set $groups (splitList "/" . | first) true }}{{ end -}}
{{- omit $groups "v1" | keys | sortAlpha | join "', '" -}}
{{- end -}}

{{/* Takes (list $ PART COUNT). The names of some of the ledger's ConfigMaps, to stand between single quotes as above. */}}
{{- define "tenure.shards" -}}
{{- $prefix := dig "bus" "prefix" "tenure" (first .).Values.config -}}
{{- range $number := until (last .) }}{{ if $number }}', '{{ end }}{{ $prefix }}-{{ index $ 1 }}-{{ $number }}{{ end -}}
{{- end -}}

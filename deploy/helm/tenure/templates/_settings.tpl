{{/* The enabled services by name, each laid over `defaults`. */}}
{{- define "tenure.services" -}}
{{- $services := dict -}}
{{- range $name, $own := .Values.services -}}
  {{- $service := mergeOverwrite (dict "enabled" true "mode" $.Values.mode) (deepCopy $.Values.defaults) (deepCopy $own) -}}
  {{- $_ := set $service "env" (concat $.Values.defaults.env ($own.env | default list)) -}}
  {{- $_ := set $service "autoscaled" (and $service.autoscaling.enabled (ne $name "watcher")) -}}
  {{- if $service.enabled }}{{ $_ := set $services $name $service }}{{ end -}}
{{- end -}}
{{- toYaml $services -}}
{{- end -}}

{{/* The Deployments by name, each with its settings and the services that it `runs`. */}}
{{- define "tenure.deployments" -}}
{{- $services := include "tenure.services" . | fromYaml -}}
{{- if $.Values.singlePod.enabled -}}
  {{- if gt (int .Values.nats.replicas) 1 }}{{ fail "singlePod runs one NATS, so nats.replicas must be 1" }}{{ end -}}
  {{- range $services }}{{ if .autoscaled }}{{ fail "singlePod runs one replica, so it cannot be autoscaled" }}{{ end }}{{ end -}}
  {{- $own := dict "replicas" 1 "resources" .Values.singlePod.resources "runs" (keys $services | sortAlpha) -}}
  {{- toYaml (dict "all" (merge $own (omit .Values.defaults "resources"))) -}}
{{- else -}}
  {{- range $name, $service := $services }}{{ $_ := set $service "runs" (list $name) }}{{ end -}}
  {{- toYaml $services -}}
{{- end -}}
{{- end -}}

{{/* Takes (list $ SERVICE). The name of the Deployment, and of the ServiceAccount, that runs it. */}}
{{- define "tenure.hostOf" -}}
{{ include "tenure.nameOf" (list (first .) (ternary "all" (last .) (first .).Values.singlePod.enabled)) }}
{{- end -}}

{{/* Tenure's configuration file. */}}
{{- define "tenure.config" -}}
{{- $config := dict "mode" .Values.mode "namespace" .Release.Namespace -}}
{{- range $name, $own := .Values.services -}}
  {{- with $own.mode }}{{ $_ := merge $config (dict "services" (dict $name (dict "mode" .))) }}{{ end -}}
{{- end -}}
{{- if not .Values.externalNats.url }}{{ $_ := set $config "bus" (dict "replicas" .Values.nats.replicas) }}{{ end -}}
{{- toYaml (mergeOverwrite $config (deepCopy .Values.config)) -}}
{{- end -}}

{{/* The generated password. It is noted in the values, so that every template of one rendering sees the same one. */}}
{{- define "tenure.natsPassword" -}}
{{- if not .Values.nats.generated -}}
  {{- $secret := lookup "v1" "Secret" .Release.Namespace (include "tenure.nameOf" (list . "nats")) -}}
  {{- $_ := set .Values.nats "generated" (dig "data" "password" "" $secret | b64dec | default (randAlphaNum 40)) -}}
{{- end -}}
{{- .Values.nats.generated -}}
{{- end -}}

{{- define "tenure.natsPasswordVariable" -}}
- name: NATS_PASSWORD
  valueFrom:
    secretKeyRef:
      name: {{ .Values.nats.passwordSecret | default (include "tenure.nameOf" (list . "nats")) | quote }}
      key: password
{{- end -}}

{{/* Takes (list $ TEXT). Changes with the text or the generated password, so that pods restart to read them. */}}
{{- define "tenure.checksum" -}}
{{- $root := first . -}}
{{- $supplied := or $root.Values.externalNats.url $root.Values.nats.passwordSecret -}}
{{- print (last .) ($supplied | default (include "tenure.natsPassword" $root)) | sha256sum | quote -}}
{{- end -}}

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
{{- range include "tenure.sweeps" . | fromYamlArray -}}
  {{- $_ := set $config "sweeps" (append ($config.sweeps | default list) (omit . "schedule" "resources")) -}}
{{- end -}}
{{- toYaml (mergeOverwrite $config (deepCopy .Values.config)) -}}
{{- end -}}

{{/* Takes a duration such as 1h30m. */}}
{{- define "tenure.milliseconds" -}}
{{- $unitMs := dict "ms" 1 "s" 1000 "m" 60000 "h" 3600000 "d" 86400000 -}}
{{- $ms := 0.0 -}}
{{- range regexFindAll "[0-9.]+[a-z]+" (toString .) -1 -}}
  {{- $ms = addf $ms (mulf (regexFind "[0-9.]+" .) (get $unitMs (regexFind "[a-z]+" .))) -}}
{{- end -}}
{{- $ms -}}
{{- end -}}

{{/* Fails for a duration that is out of range, which a JSON schema cannot express. */}}
{{- define "tenure.checkDurations" -}}
{{- range $path, $limits := .Files.Get "files/duration-limits.json" | fromJson -}}
  {{- $value := $.Values.config -}}
  {{- range splitList "." $path }}{{ $value = get ($value | default dict) . }}{{ end -}}
  {{- $ms := include "tenure.milliseconds" $value | float64 -}}
  {{- if and $value (or (lt $ms $limits.leastMs) (gt $ms $limits.mostMs)) -}}
    {{- fail (printf "config.%s must be %s (it is %s)" $path $limits.range $value) -}}
  {{- end -}}
{{- end -}}
{{- end -}}

{{/* Fails for a patch that is not JSON, which a JSON schema cannot tell. */}}
{{- define "tenure.checkPatches" -}}
{{- range $i, $entry := .Values.config.finalizers -}}
  {{- range $j, $wayOut := $entry.waysOut -}}
    {{- with (fromJson ($wayOut.patch | default "{}")).Error -}}
      {{- fail (printf "config.finalizers[%d].waysOut[%d].patch must be a JSON object: %v" $i $j .) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- end -}}

{{/*
Takes (list $ COMPONENT). The generated password in that component's Secret. It is noted in the values, so that every
template of one rendering sees the same one.
*/}}
{{- define "tenure.password" -}}
{{- $root := first . -}}
{{- $note := printf "generated-%s" (last .) -}}
{{- if not (get $root.Values.nats $note) -}}
  {{- $secret := lookup "v1" "Secret" $root.Release.Namespace (include "tenure.nameOf" .) -}}
  {{- $_ := set $root.Values.nats $note (dig "data" "password" "" $secret | b64dec | default (randAlphaNum 40)) -}}
{{- end -}}
{{- get $root.Values.nats $note -}}
{{- end -}}

{{/*
The Secret of the on-call login to the bundled NATS, or nothing if there is no such login. Away from a cluster, a
generated password would change with each rendering, so whoever avoids that with `nats.passwordSecret` must supply this
one too.
*/}}
{{- define "tenure.readerSecret" -}}
{{- if not .Values.externalNats.url -}}
  {{- $secret := dig "reader" "passwordSecret" "" (.Values.onCall | default dict) -}}
  {{- if or (not .Values.nats.passwordSecret) (include "tenure.online" .) -}}
    {{- $secret = $secret | default (include "tenure.nameOf" (list . "reader")) -}}
  {{- end -}}
  {{- if eq $secret (.Values.nats.passwordSecret | default (include "tenure.nameOf" (list . "nats"))) -}}
    {{- fail "each passwordSecret must name a different Secret, or whoever may read one login would have the other" -}}
  {{- end -}}
  {{- $secret -}}
{{- end -}}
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
{{- print (last .) ($supplied | default (include "tenure.password" (list $root "nats"))) | sha256sum | quote -}}
{{- end -}}

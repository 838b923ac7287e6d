{{- include "tenure.checkDurations" . }}
{{- include "tenure.checkPatches" . }}
{{- if contains "." (include "tenure.name" .) }}
{{- fail (printf "The release's name %q becomes part of a Service's name, which cannot contain a dot. Choose a name without dots." .Release.Name) }}
{{- end }}
{{- $config := include "tenure.config" . }}
{{- if gt (len $config) 262144 }}{{ fail "config is over Tenure's limit of 256 KiB" }}{{ end }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "tenure.metadata" (list $ "") | nindent 2 }}
data:
  tenure.yaml: |
    {{- $config | nindent 4 }}
  {{- /* Tells `tenure status` where NATS runs, and which Secret holds its login. */}}
  {{- if not .Values.externalNats.url }}
  {{- $pods := include "tenure.selector" (list $ (ternary "all" "nats" .Values.singlePod.enabled)) | fromYaml }}
  {{- $secrets := dict }}
  {{- with include "tenure.readerSecret" . }}{{ $_ := set $secrets "reader" . }}{{ end }}
  on-call.json: {{ dict "pods" $pods "secrets" $secrets | toJson | quote }}
  {{- else }}
  on-call.json: '{"external":true}'
  {{- end }}

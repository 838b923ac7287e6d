{{- $this := list $ "" }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "tenure.metadata" $this | nindent 2 }}
spec:
  clusterIP: None
  {{- /* A pod that is not ready has the metrics that matter most. NATS has no port of this name, so it is left out. */}}
  publishNotReadyAddresses: true
  selector:
    {{- include "tenure.selector" $this | nindent 4 }}
  ports:
    - { name: http, port: 8080, targetPort: http }

{{- with .Values.serviceMonitor }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "tenure.metadata" $this | nindent 2 }}
    {{- with .labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels:
      {{- include "tenure.selector" $this | nindent 6 }}
  endpoints:
    - port: http
      interval: {{ .interval }}
      {{- /* The operator sets a `service` label too, and would rename Tenure's to `exported_service`. */}}
      honorLabels: true
{{- end }}
{{- end }}

{{- with .Values.prometheusRule }}
{{- if .enabled }}
{{- $rules := $.Files.Get "files/alerts.yaml" }}
{{- range $name, $_ := $.Values.services }}
{{- if not (hasKey (include "tenure.services" $ | fromYaml) $name) }}
{{- $rules = regexReplaceAll (printf ` *or absent\(.*service="%s".*\n` $name) $rules "" }}
{{- end }}
{{- end }}
{{- $rules = replace `job="tenure"` (include "tenure.series" $) $rules }}
{{- range .alsoPageOn }}{{ $rules = replace `reason=~"` (printf `reason=~"%s|` .) $rules }}{{ end }}
{{- $rules = replace "runbook_url: docs/" (printf "runbook_url: %s/" (trimSuffix "/" .docsUrl)) $rules }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "tenure.metadata" $this | nindent 2 }}
    {{- with .labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  {{- $rules | nindent 2 }}
{{- end }}
{{- end }}

{{- if .Values.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "tenure.metadata" (list $ "dashboard") | nindent 2 }}
    {{- with .Values.dashboard.labels }}{{ toYaml . | nindent 4 }}{{ end }}
data:
  tenure.json: |
    {{- .Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}

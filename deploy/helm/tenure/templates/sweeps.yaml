{{- range $sweep := include "tenure.sweeps" . | fromYamlArray }}
{{- $this := list $ $sweep }}
{{- $name := include "tenure.sweepName" $this }}
{{- $labels := include "tenure.sweepLabels" $this | fromYaml }}
{{- $metadata := dict "name" $name "namespace" $.Release.Namespace "labels" $labels }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- toYaml $metadata | nindent 2 }}
---
{{- /* The sweep writes the data. The chart sets none, so an upgrade leaves it as it is. */}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- toYaml (merge (dict "name" (include "tenure.sweepRecord" $this)) $metadata) | nindent 2 }}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  schedule: {{ quote $sweep.schedule }}
  concurrencyPolicy: Forbid
  successfulJobsHistoryLimit: 1
  failedJobsHistoryLimit: 1
  jobTemplate:
    spec:
      {{- /* The next run carries on, so a retry would only repeat a refusal. */}}
      backoffLimit: 0
      activeDeadlineSeconds: {{ divf (include "tenure.milliseconds" $sweep.timeout) 1000 | ceil | int | add 900 }}
      template:
        metadata:
          labels:
            {{- toYaml (merge (dict) $labels $.Values.defaults.podLabels) | nindent 12 }}
          {{- with $.Values.defaults.podAnnotations }}
          annotations:
            {{- toYaml . | nindent 12 }}
          {{- end }}
        spec:
          serviceAccountName: {{ $name }}
          restartPolicy: Never
          terminationGracePeriodSeconds: 10
          {{- include "tenure.pod" (list $ (printf "sweep-%s" $sweep.name) $.Values.defaults) | nindent 10 }}
          containers:
            - name: sweep
              {{- with $.Values.image }}
              image: "{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}"
              imagePullPolicy: {{ .pullPolicy }}
              {{- end }}
              args: [teardown, --sweep, {{ quote $sweep.name }}, --yes, --installation, none]
              env:
                - name: TENURE_CONFIG
                  value: /etc/tenure/tenure.yaml
                {{- with $.Values.defaults.env }}
                {{- toYaml . | nindent 16 }}
                {{- end }}
              resources:
                {{- toYaml (mergeOverwrite (deepCopy $.Values.defaults.resources) ($sweep.resources | default dict)) | nindent 16 }}
              {{- include "tenure.containerSecurity" $ | nindent 14 }}
              volumeMounts:
                - { name: config, mountPath: /etc/tenure, readOnly: true }
          volumes:
            - name: config
              configMap: { name: {{ include "tenure.name" $ }} }
{{- end }}

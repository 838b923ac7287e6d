{{- $external := .Values.externalNats }}
{{- $natsFiles := pick $external.keys "creds" "ca" "cert" "key" }}
{{- if and $external.url (ne (empty $external.secret) (empty $external.keys)) }}
{{- fail "externalNats.secret and externalNats.keys go together: name the Secret, and the key of each part in it" }}
{{- end }}
{{- if and $external.secret (not $external.url) }}
{{- fail "externalNats.secret is set, but externalNats.url is not" }}
{{- end }}
{{- $withNats := and $.Values.singlePod.enabled (not $external.url) }}
{{- range $name, $service := include "tenure.deployments" . | fromYaml }}
{{- $this := list $ $name }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "tenure.metadata" $this | nindent 2 }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "tenure.metadata" $this | nindent 2 }}
spec:
  {{- if not $service.autoscaled }}
  replicas: {{ $service.replicas }}
  {{- end }}
  {{- if $withNats }}
  {{- /* A new pod has an empty NATS, and would never be ready while the old one's watcher held the Lease. */}}
  strategy: { type: Recreate }
  {{- end }}
  selector:
    matchLabels:
      {{- include "tenure.selector" $this | nindent 6 }}
  template:
    {{- if and $withNats (include "tenure.storage" $ | fromYaml).held }}
    {{- include "tenure.heldPod" (list $ $service.runs) | nindent 4 }}
    {{- else }}
    metadata:
      labels:
        {{- toYaml (merge (include "tenure.labels" $this | fromYaml) $service.podLabels) | nindent 8 }}
      annotations:
        checksum/config: {{ include "tenure.checksum" (list $ (print (include "tenure.config" $) (ternary (include "tenure.natsFiles" $) "" $withNats))) }}
        {{- with $service.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: {{ include "tenure.nameOf" $this }}
      terminationGracePeriodSeconds: 10
      {{- include "tenure.pod" (append $this $service) | nindent 6 }}
      {{- if and $withNats (ne (include "tenure.storage" $ | fromYaml).volume "none") }}
      initContainers:
        {{- include "tenure.natsRestore" $ | nindent 8 }}
      {{- end }}
      containers:
        - name: {{ $name }}
          {{- with $.Values.image }}
          image: "{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}"
          imagePullPolicy: {{ .pullPolicy }}
          {{- end }}
          args: [run, {{ join ", " $service.runs }}, --host, 0.0.0.0, --port, "8080"]
          {{- /* Variables and not flags, so that `kubectl exec … tenure status` finds them too. */}}
          env:
            - name: TENURE_CONFIG
              value: /etc/tenure/tenure.yaml
            {{- if $external.url }}
            - name: NATS_URL
              value: {{ quote $external.url }}
            {{- range $part, $key := $external.keys }}
            - name: NATS_{{ upper $part }}
              {{- if hasKey $natsFiles $part }}
              value: /etc/nats-client/{{ $part }}
              {{- else }}
              valueFrom:
                secretKeyRef: { name: {{ quote $external.secret }}, key: {{ quote $key }} }
              {{- end }}
            {{- end }}
            {{- else }}
            - name: NATS_URL
              value: nats://{{ ternary "127.0.0.1" (include "tenure.nameOf" (list $ "nats")) $withNats }}:4222
            - name: NATS_USER
              value: tenure
            {{- include "tenure.natsPasswordVariable" $ | nindent 12 }}
            {{- end }}
            {{- with $service.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - { name: http, containerPort: 8080 }
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 5
            timeoutSeconds: 3
          resources:
            {{- toYaml $service.resources | nindent 12 }}
          {{- include "tenure.containerSecurity" $ | nindent 10 }}
          volumeMounts:
            - { name: config, mountPath: /etc/tenure, readOnly: true }
            {{- if $natsFiles }}
            - { name: nats, mountPath: /etc/nats-client, readOnly: true }
            {{- end }}
        {{- if $withNats }}
        {{- include "tenure.natsContainers" $ | nindent 8 }}
        {{- end }}
      volumes:
        - name: config
          configMap: { name: {{ include "tenure.name" $ }} }
        {{- if $withNats }}
        - name: nats-config
          configMap: { name: {{ include "tenure.nameOf" (list $ "nats") }} }
        - name: no-token
          emptyDir: {}
        {{- include "tenure.dataVolume" $ | nindent 8 }}
        {{- end }}
        {{- if $natsFiles }}
        - name: nats
          secret:
            secretName: {{ quote $external.secret }}
            items:
              {{- range $part, $key := $natsFiles }}
              - { key: {{ quote $key }}, path: {{ $part }} }
              {{- end }}
        {{- end }}
    {{- end }}
---
{{ include "tenure.disruptionBudget" $this }}
{{- end }}

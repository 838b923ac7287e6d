{{- if not .Values.externalNats.url }}
{{- $nats := .Values.nats }}
{{- $this := list $ "nats" }}
{{- $name := include "tenure.nameOf" $this }}
{{- if not $nats.passwordSecret }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "tenure.metadata" $this | nindent 2 }}
data:
  password: {{ include "tenure.natsPassword" . | b64enc | quote }}
{{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "tenure.metadata" $this | nindent 2 }}
data:
  nats.conf: |
    {{- include "tenure.natsConfig" . | nindent 4 }}
{{- if and $.Values.singlePod.enabled $nats.persistence.enabled }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "tenure.metadata" $this | nindent 2 }}
  annotations: { helm.sh/resource-policy: keep }
{{ include "tenure.natsClaim" . }}
{{- end }}
{{- if not $.Values.singlePod.enabled }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "tenure.metadata" $this | nindent 2 }}
spec:
  selector:
    {{- include "tenure.selector" $this | nindent 4 }}
  ports:
    - { name: client, port: 4222, appProtocol: tcp }
---
apiVersion: v1
kind: Service
metadata:
  {{- include "tenure.metadata" (list $ "nats-peers") | nindent 2 }}
spec:
  clusterIP: None
  {{- /* No node is ready before it has found the others. */}}
  publishNotReadyAddresses: true
  selector:
    {{- include "tenure.selector" $this | nindent 4 }}
  ports:
    - { name: cluster, port: 6222, appProtocol: tcp }
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "tenure.metadata" $this | nindent 2 }}
spec:
  replicas: {{ $nats.replicas }}
  serviceName: {{ $name }}-peers
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      {{- include "tenure.selector" $this | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "tenure.selector" $this | nindent 8 }}
      annotations:
        checksum/config: {{ include "tenure.checksum" (list $ (include "tenure.natsConfig" $)) }}
    spec:
      automountServiceAccountToken: false
      {{- include "tenure.pod" (append $this $nats) | nindent 6 }}
      containers:
        {{- include "tenure.natsContainer" . | nindent 8 }}
      volumes:
        - name: config
          configMap: { name: {{ $name }} }
  {{- if not $nats.persistence.enabled }}
        - name: data
          emptyDir: {}
  {{- else }}
  volumeClaimTemplates:
    - metadata: { name: data }
      {{- include "tenure.natsClaim" . | nindent 6 }}
  {{- end }}
---
{{ include "tenure.disruptionBudget" $this }}
{{- end }}
{{- end }}

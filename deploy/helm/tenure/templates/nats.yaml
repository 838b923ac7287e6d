{{- if not .Values.externalNats.url }}
{{- $nats := .Values.nats }}
{{- $this := list $ "nats" }}
{{- $name := include "tenure.nameOf" $this }}
{{- $storage := include "tenure.storage" . | fromYaml }}
{{- if not $nats.passwordSecret }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "tenure.metadata" $this | nindent 2 }}
data:
  password: {{ include "tenure.password" $this | b64enc | quote }}
{{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "tenure.metadata" $this | nindent 2 }}
data:
  {{- include "tenure.natsFiles" . | nindent 2 }}
  {{- if $storage.held }}
  nats.conf: |
    {{- include "tenure.heldNatsConfig" . | nindent 4 }}
  {{- end }}
{{- /* Helm cannot adopt a claim that a claim template left behind, but the pod can use it. */}}
{{- $claim := lookup "v1" "PersistentVolumeClaim" .Release.Namespace (include "tenure.claimName" .) }}
{{- if and (eq $storage.volume "claim") (or (not $claim) (dig "metadata" "annotations" "meta.helm.sh/release-name" "" $claim)) }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ include "tenure.claimName" . }}
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "tenure.labels" $this | nindent 4 }}
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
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
  {{- /* Pods below the partition are not replaced. A server-side apply could not change the type to OnDelete. */}}
  updateStrategy:
    type: RollingUpdate
    rollingUpdate: { partition: {{ ternary $nats.replicas 0 $storage.held }} }
  selector:
    matchLabels:
      {{- include "tenure.selector" $this | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "tenure.selector" $this | nindent 8 }}
      annotations:
        checksum/config: {{ include "tenure.checksum" (list $ (include "tenure.natsFiles" $)) }}
    spec:
      automountServiceAccountToken: false
      {{- include "tenure.pod" (append $this $nats) | nindent 6 }}
      {{- if and (eq (int $nats.replicas) 1) (ne $storage.volume "none") }}
      initContainers:
        {{- include "tenure.natsRestore" . | nindent 8 }}
      {{- end }}
      containers:
        {{- include "tenure.natsContainers" . | nindent 8 }}
      volumes:
        - name: config
          configMap: { name: {{ $name }} }
        {{- include "tenure.dataVolume" . | nindent 8 }}
  {{- if eq $storage.volume "templates" }}
  volumeClaimTemplates:
    - metadata: { name: data }
      {{- include "tenure.natsClaim" . | nindent 6 }}
  {{- end }}
---
{{ include "tenure.disruptionBudget" $this }}
{{- end }}
{{- end }}

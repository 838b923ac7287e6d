{{- define "tenure.natsConfig" -}}
{{ include "tenure.natsServer" . }}
http: "127.0.0.1:8222"
{{- /* For the gateway. NATS lets no subject under $JS.API cross from a leaf node, so requests come under another. */}}
leafnodes { listen: "127.0.0.1:7422", no_advertise: true }
mappings { "$JS.gateway.API.>": "$JS.API.>" }
{{- end }}

{{/* A held pod from chart 0.1.0 reads this file whenever its container starts, and is probed from outside. */}}
{{- define "tenure.heldNatsConfig" -}}
{{ include "tenure.natsServer" . }}
http: "0.0.0.0:8222"
{{- end }}

{{- define "tenure.natsServer" -}}
server_name: $POD_NAME
listen: "{{ ternary "127.0.0.1" "0.0.0.0" $.Values.singlePod.enabled }}:4222"
authorization { user: tenure, password: $QUOTED_PASSWORD }
jetstream { store_dir: "/data" }
{{- if gt (int .Values.nats.replicas) 1 }}
cluster {
  name: tenure
  listen: "0.0.0.0:6222"
  no_advertise: true
  authorization { user: tenure, password: $QUOTED_PASSWORD }
  routes: [$ROUTE_0, $ROUTE_1, $ROUTE_2]
}
{{- end }}
{{- end }}

{{- define "tenure.natsContainers" -}}
{{- $nats := .Values.nats -}}
{{- $name := include "tenure.nameOf" (list . "nats") -}}
- name: nats
  image: {{ quote $nats.image }}
  args: [--config, /etc/nats/server.conf]
  env:
    - name: POD_NAME
      valueFrom:
        fieldRef: { fieldPath: metadata.name }
    {{- include "tenure.natsPasswordVariable" . | nindent 4 }}
    {{- /* NATS parses a variable's value as configuration, and fails on a bare password such as 4e2x. */}}
    - name: QUOTED_PASSWORD
      value: "'$(NATS_PASSWORD)'"
    {{- if gt (int $nats.replicas) 1 }}
    {{- range until (int $nats.replicas) }}
    - name: ROUTE_{{ . }}
      value: "'nats://tenure:$(NATS_PASSWORD)@{{ $name }}-{{ . }}.{{ $name }}-peers:6222'"
    {{- end }}
    {{- end }}
  ports:
    - { name: client, containerPort: 4222 }
    - { name: cluster, containerPort: 6222 }
  {{- /* Only the first waits for the streams to catch up, which paces a rolling restart. */}}
  startupProbe:
    {{- include "tenure.natsProbe" "" | nindent 4 }}
    periodSeconds: 2
    timeoutSeconds: 5
    failureThreshold: 150
  readinessProbe:
    {{- include "tenure.natsProbe" "?js-server-only=true" | nindent 4 }}
    timeoutSeconds: 5
  livenessProbe:
    {{- include "tenure.natsProbe" "?js-enabled-only=true" | nindent 4 }}
    timeoutSeconds: 5
    failureThreshold: 6
  {{- include "tenure.natsRuntime" . | nindent 2 }}
{{- if include "tenure.readerSecret" . }}
{{ include "tenure.gatewayContainer" . }}
{{- end }}
{{- end }}

{{/* The monitoring port has no login, so it listens on loopback, where only a command in the pod can reach it. */}}
{{- define "tenure.natsProbe" -}}
exec:
  command: [wget, -q, -Y, "off", -O, /dev/null, "http://127.0.0.1:8222/healthz{{ . }}"]
{{- end }}

{{/* Replaces the store with a copy that someone has put on the volume. A copy that is incomplete replaces nothing. */}}
{{- define "tenure.natsRestore" -}}
- name: restore
  image: {{ quote .Values.nats.image }}
  command:
    - sh
    - -ec
    - |
      cd /data
      test -f restore.tgz || exit 0
      rm -rf unpacked && mkdir unpacked
      if tar -xzf restore.tgz -C unpacked && test -d unpacked/jetstream; then
        rm -rf jetstream && mv unpacked/jetstream . && echo "restored the history"
      else
        echo "restore.tgz is not a whole copy of a NATS store, so nothing was restored"
      fi
      rm -rf unpacked restore.tgz
  {{- include "tenure.natsRuntime" . | nindent 2 }}
{{- end }}

{{- define "tenure.natsRuntime" -}}
resources:
  {{- toYaml .Values.nats.resources | nindent 2 }}
{{ include "tenure.containerSecurity" . }}
volumeMounts:
  {{- include "tenure.natsMounts" . | nindent 2 }}
  - { name: data, mountPath: /data }
{{- end }}

{{- define "tenure.natsMounts" -}}
- { name: {{ ternary "nats-config" "config" $.Values.singlePod.enabled }}, mountPath: /etc/nats, readOnly: true }
{{- if $.Values.singlePod.enabled }}
{{- /* Kubernetes mounts no token over a mount that is already there, so NATS gets none of Tenure's rights. */}}
- { name: no-token, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true }
{{- end }}
{{- end }}

{{/* The files that a pod with NATS reads when it starts. */}}
{{- define "tenure.natsFiles" -}}
server.conf: |
  {{- include "tenure.natsConfig" . | nindent 2 }}
gateway.conf: |
  {{- include "tenure.gatewayConfig" . | nindent 2 }}
{{- end }}

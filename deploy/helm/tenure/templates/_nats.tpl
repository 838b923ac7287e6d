{{- define "tenure.natsConfig" -}}
server_name: $POD_NAME
listen: "{{ ternary "127.0.0.1" "0.0.0.0" $.Values.singlePod.enabled }}:4222"
http: "0.0.0.0:8222"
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

{{- define "tenure.natsContainer" -}}
{{- $nats := .Values.nats -}}
{{- $name := include "tenure.nameOf" (list . "nats") -}}
- name: nats
  image: {{ quote $nats.image }}
  args: [--config, /etc/nats/nats.conf]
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
    - { name: monitor, containerPort: 8222 }
  {{- /* Only the first waits for the streams to catch up, which paces a rolling restart. */}}
  startupProbe:
    httpGet: { path: /healthz, port: monitor }
    periodSeconds: 2
    timeoutSeconds: 5
    failureThreshold: 150
  readinessProbe:
    httpGet: { path: "/healthz?js-server-only=true", port: monitor }
    timeoutSeconds: 5
  livenessProbe:
    httpGet: { path: "/healthz?js-enabled-only=true", port: monitor }
    timeoutSeconds: 5
    failureThreshold: 6
  resources:
    {{- toYaml $nats.resources | nindent 4 }}
  {{- include "tenure.containerSecurity" . | nindent 2 }}
  volumeMounts:
    - { name: {{ ternary "nats-config" "config" $.Values.singlePod.enabled }}, mountPath: /etc/nats, readOnly: true }
    - { name: data, mountPath: /data }
    {{- if $.Values.singlePod.enabled }}
    {{- /* Kubernetes mounts no token over a mount that is already there, so NATS gets none of Tenure's rights. */}}
    - { name: no-token, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true }
    {{- end }}
{{- end }}

{{- define "tenure.natsClaim" -}}
spec:
  accessModes: [ReadWriteOnce]
  {{- with .Values.nats.persistence.storageClassName }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: { storage: {{ quote .Values.nats.persistence.size }} }
{{- end }}

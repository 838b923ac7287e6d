{{/*
The gateway is a second NATS server, with no store, through which the on-call login reads Tenure's streams.

NATS sends an answer to whatever subject the client names, and checks no permission for that. A login in the streams'
own account could therefore have answers stored in them. So the login has an account of its own, where its answers
stay. That account cannot be on the first server: the streams are in the global account, which loses JetStream as soon
as its server has any other account.
*/}}
{{- define "tenure.gatewayConfig" -}}
{{- $prefix := dig "bus" "prefix" "tenure" .Values.config -}}
{{- /* The login may make no consumer, because a consumer delivers within the streams' account. */ -}}
{{- $reads := list "$JS.gateway.API.STREAM.INFO.*" (printf "$JS.gateway.API.CONSUMER.LIST.%s_events" $prefix) -}}
{{- range list "state" "audit" "timeline" -}}
  {{- $reads = append $reads (printf "$JS.gateway.API.STREAM.MSG.GET.%s_%s" $prefix .) -}}
{{- end -}}
listen: "127.0.0.1:4223"
{{- /* One answer lists the subjects of all of a service's findings. */}}
max_payload: 8MB
leafnodes { remotes: [{ url: $STORE_URL, account: tenure }] }
accounts {
  tenure {
    exports: [{ service: ">" }]
  }
  {{- if include "tenure.readerSecret" . }}
  reader {
    users: [{ user: reader, password: $QUOTED_READER }]
    imports: [
      {{- range $reads }}
      { service: { account: tenure, subject: {{ quote . }} } }
      {{- end }}
    ]
  }
  {{- end }}
}
{{- end }}

{{/* It has no probe, so that it does not decide whether the services can reach NATS. */}}
{{- define "tenure.gatewayContainer" -}}
- name: gateway
  image: {{ quote .Values.nats.image }}
  args: [--config, /etc/nats/gateway.conf]
  env:
    {{- include "tenure.natsPasswordVariable" . | nindent 4 }}
    - name: STORE_URL
      value: "'nats://tenure:$(NATS_PASSWORD)@127.0.0.1:7422'"
    - name: READER
      valueFrom:
        secretKeyRef: { name: {{ include "tenure.readerSecret" . | quote }}, key: password }
    - name: QUOTED_READER
      value: "'$(READER)'"
  ports:
    - { name: gateway, containerPort: 4223 }
  resources:
    {{- toYaml ((.Values.onCall).resources | default .Values.nats.resources) | nindent 4 }}
  {{- include "tenure.containerSecurity" . | nindent 2 }}
  volumeMounts:
    {{- include "tenure.natsMounts" . | nindent 4 }}
{{- end }}

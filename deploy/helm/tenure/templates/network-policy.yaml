{{- $policy := .Values.networkPolicy }}
{{- $enabled := toString $policy.enabled }}
{{- $limitsMetrics := or (eq $enabled "true") (kindIs "slice" $policy.metricsFrom) }}
{{- /* In the single pod, NATS listens only on loopback. */}}
{{- $hasNatsPods := not (or .Values.externalNats.url .Values.singlePod.enabled) }}
{{- if and (ne $enabled "false") (or $limitsMetrics $hasNatsPods) }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "tenure.metadata" (list $ "") | nindent 2 }}
spec:
  {{- /* A pod that no policy selects keeps whatever access it has, also to the ports of a mesh's sidecar. */}}
  podSelector:
    matchLabels:
      {{- include "tenure.selector" (list $ (ternary "" "nats" $limitsMetrics)) | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{ port: 4222 }, { port: 6222 }]
      from:
        - podSelector:
            matchLabels:
              {{- include "tenure.selector" (list $ "") | nindent 14 }}
    {{- if $limitsMetrics }}
    {{- $monitoring := dict "namespaceSelector" (dict "matchLabels" (dict "kubernetes.io/metadata.name" "monitoring")) }}
    {{- /* A rule with no peers would admit everyone. */}}
    {{- with ternary $policy.metricsFrom (list $monitoring) (kindIs "slice" $policy.metricsFrom) }}
    - ports: [{ port: 8080 }]
      from:
        {{- toYaml . | nindent 8 }}
    {{- end }}
    {{- end }}
{{- end }}

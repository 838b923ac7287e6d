{{/* Whether the chart is rendered with a cluster to look at. Argo CD and `helm template` render it without one. */}}
{{- define "tenure.online" -}}
{{- if lookup "v1" "Namespace" "" "kube-system" }}true{{ end -}}
{{- end -}}

{{/* The workload in the cluster that runs the bundled NATS, as JSON. It is empty if there is none. */}}
{{- define "tenure.runningNats" -}}
{{- $single := .Values.singlePod.enabled -}}
{{- $name := include "tenure.nameOf" (list . (ternary "all" "nats" $single)) -}}
{{- lookup "apps/v1" (ternary "Deployment" "StatefulSet" $single) .Release.Namespace $name | toJson -}}
{{- end -}}

{{/*
Where the bundled NATS keeps its data, and whether an upgrade may replace its pods. It gives:
  volume:  `claim` for a claim that the chart makes, `templates` for the StatefulSet's claim templates, or `none`
  held:    whether running pods stay as they are, because replacing them could empty the history
  noClass: whether it would have a volume if the cluster had a default StorageClass

A StatefulSet cannot gain or lose claim templates, but it can gain a claim. So one node gets a claim by default, which
is right both for a new install and for an upgrade that cannot see the cluster.
*/}}
{{- define "tenure.storage" -}}
{{- $nats := .Values.nats -}}
{{- $name := include "tenure.nameOf" (list . "nats") -}}
{{- $wanted := toString $nats.persistence.enabled -}}
{{- $online := include "tenure.online" . -}}
{{- $single := .Values.singlePod.enabled -}}
{{- $oneNode := eq (int $nats.replicas) 1 -}}

{{- $running := include "tenure.runningNats" . | fromJson -}}
{{- $hasTemplates := not (empty (dig "spec" "volumeClaimTemplates" list $running)) -}}
{{- $hasNoVolume := false -}}
{{- range dig "spec" "template" "spec" "volumes" list $running -}}
  {{- if and (eq .name "data") (hasKey . "emptyDir") }}{{ $hasNoVolume = true }}{{ end -}}
{{- end -}}

{{- $held := false -}}
{{- if $single -}}
  {{- /* `false` accepts the loss, unless it is only the default of chart 0.1.0, which had no `alwaysRestart`. */ -}}
  {{- $optedOut := and (eq $wanted "false") (hasKey $nats "alwaysRestart") -}}
  {{- $held = and $hasNoVolume (gt (int $running.spec.replicas) 0) (not $optedOut) -}}
{{- else if $hasNoVolume -}}
  {{- /* A pod must be replaced if the services are about to get another password, or to expect other peers. */ -}}
  {{- range (first $running.spec.template.spec.containers).env -}}
    {{- if eq .name "NATS_PASSWORD" }}{{ $held = eq .valueFrom.secretKeyRef.name ($nats.passwordSecret | default $name) }}{{ end -}}
  {{- end -}}
  {{- $held = and $held (has (int $running.spec.replicas) (list 0 (int $nats.replicas))) -}}
{{- else if not $online -}}
  {{- $held = not (empty $nats.passwordSecret) -}}
{{- end -}}
{{- $held = and $held (or $single (ne $wanted "true")) (not $nats.alwaysRestart) -}}

{{- $noClass := false -}}
{{- $volume := ternary "claim" "templates" $oneNode -}}
{{- if or (eq $wanted "false") (and $single $held) -}}
  {{- $volume = "none" -}}
{{- else if $hasTemplates -}}
  {{- $volume = "templates" -}}
{{- else if eq $wanted "true" -}}
  {{- if not (or $single $running) }}{{ $volume = "templates" }}{{ end -}}
{{- else if or (and $online $held) (and (not $oneNode) (or $hasNoVolume (not $online))) -}}
  {{- $volume = "none" -}}
{{- else if and $online (not (include "tenure.canGetVolume" .)) -}}
  {{- if .Release.IsInstall -}}
    {{- fail "This cluster has no default StorageClass, so NATS cannot get a volume for Tenure's history. Name a class in nats.persistence.storageClassName, or set nats.persistence.enabled=false to lose the history whenever the NATS pod is replaced." -}}
  {{- end -}}
  {{- $volume = "none" -}}
  {{- $noClass = true -}}
{{- end -}}

{{- if and $running (ne $hasTemplates (eq $volume "templates")) -}}
  {{- fail (printf "Kubernetes cannot make this change to the volumes of NATS in place. Run `kubectl -n %s delete statefulset %s`, and upgrade again. To keep the history, first read \"Move the history\" in docs/deploy.md." .Release.Namespace $name) -}}
{{- end -}}
{{- toYaml (dict "volume" $volume "held" $held "noClass" $noClass) -}}
{{- end -}}

{{/*
Takes (list $ SERVICES). The pod template of a held single pod, which is the one that runs now. The services share that
pod, so they cannot get new settings. An upgrade that seemed to turn repairs off, and did not, would be worse than one
that fails.
*/}}
{{- define "tenure.heldPod" -}}
{{- $root := first . -}}
{{- $template := (include "tenure.runningNats" $root | fromJson).spec.template -}}
{{- $container := first $template.spec.containers -}}
{{- $files := lookup "v1" "ConfigMap" $root.Release.Namespace (include "tenure.name" $root) -}}
{{- $changes := list -}}
{{- if not (deepEqual (dig "data" "tenure.yaml" "" $files | fromYaml) (include "tenure.config" $root | fromYaml)) -}}
  {{- $changes = append $changes "a mode or a setting" -}}
{{- end -}}
{{- if not (hasPrefix (printf "run %s --" (join " " (last .))) (join " " $container.args)) -}}
  {{- $changes = append $changes "which services run" -}}
{{- end -}}
{{- if not (has (include "tenure.natsPasswordVariable" $root | fromYamlArray | first) $container.env) -}}
  {{- $changes = append $changes "nats.passwordSecret" -}}
{{- end -}}
{{- with $changes -}}
  {{- fail (printf "This upgrade changes %s, so the pod must be replaced. The pod has no volume, so that would empty the history. Nothing was changed. To keep the history, first follow \"Move the history\" in docs/deploy.md. To give it up, set nats.alwaysRestart=true. To stop every repair now, run `kubectl annotate namespace %s tenure.dev/paused=true --overwrite`." (join " and " .) $root.Release.Namespace) -}}
{{- end -}}
{{- toYaml $template -}}
{{- end -}}

{{- define "tenure.canGetVolume" -}}
{{- if or .Values.nats.persistence.storageClassName (lookup "v1" "PersistentVolumeClaim" .Release.Namespace (include "tenure.claimName" .)) -}}
  true
{{- else -}}
  {{- range (lookup "storage.k8s.io/v1" "StorageClass" "" "").items -}}
    {{- $marks := pick (.metadata.annotations | default dict) "storageclass.kubernetes.io/is-default-class" "storageclass.beta.kubernetes.io/is-default-class" -}}
    {{- if has "true" (values $marks) }}true{{ end -}}
  {{- end -}}
{{- end -}}
{{- end -}}

{{/* In a StatefulSet it is the name that a claim template would give, so a change between the two keeps the data. */}}
{{- define "tenure.claimName" -}}
{{- printf (ternary "%s" "data-%s-0" .Values.singlePod.enabled) (include "tenure.nameOf" (list . "nats")) -}}
{{- end -}}

{{- define "tenure.natsClaim" -}}
spec:
  accessModes: [ReadWriteOnce]
  {{- with .Values.nats.persistence.storageClassName }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: { storage: {{ quote .Values.nats.persistence.size }} }
{{- end }}

{{/* The pod's volume `data`, unless a claim template makes it. */}}
{{- define "tenure.dataVolume" -}}
{{- $volume := (include "tenure.storage" . | fromYaml).volume -}}
{{- if eq $volume "claim" -}}
- name: data
  persistentVolumeClaim: { claimName: {{ include "tenure.claimName" . }} }
{{- else if eq $volume "none" -}}
- name: data
  emptyDir: {}
{{- end -}}
{{- end -}}

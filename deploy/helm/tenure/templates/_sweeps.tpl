{{/* The sweeps, each with its name and mode. Fails for one that Tenure would reject. */}}
{{- define "tenure.sweeps" -}}
{{- $sweeps := list -}}
{{- $names := dict -}}
{{- range $i, $given := .Values.sweeps -}}
  {{- $name := regexReplaceAll "[*-]+" $given.match "-" | trunc 30 | trimSuffix "-" -}}
  {{- $sweep := merge (deepCopy $given) (dict "name" $name "mode" "observe" "notice" "24h" "timeout" "10m") -}}
  {{- if not $sweep.selector }}{{ $_ := unset $sweep "selector" }}{{ end -}}
  {{- if hasKey $names $sweep.name -}}
    {{- fail (printf "two sweeps are named %q: give sweeps[%d] a name of its own" $sweep.name $i) -}}
  {{- end -}}
  {{- $_ := set $names $sweep.name true -}}
  {{- if gt (len (include "tenure.sweepName" (list $ $sweep))) 52 -}}
    {{- fail (printf "the CronJob of sweeps[%d] would have a name of over 52 characters: give the sweep a shorter name" $i) -}}
  {{- end -}}
  {{- range $key, $days := dict "olderThan" 3650 "notice" 3650 "timeout" 20 -}}
    {{- $ms := include "tenure.milliseconds" (get $sweep $key) | float64 -}}
    {{- if or (lt $ms 1000.0) (gt $ms (mulf $days 86400000)) -}}
      {{- fail (printf "sweeps[%d].%s must be at least 1s and at most %dd (it is %s)" $i $key $days (get $sweep $key)) -}}
    {{- end -}}
  {{- end -}}
  {{- $sweeps = append $sweeps $sweep -}}
{{- end -}}
{{- /* Without the admission policy, nothing would confine a sweep's right to delete. */ -}}
{{- if and $sweeps (semverCompare "<1.30.0-0" .Capabilities.KubeVersion.Version) -}}
  {{- fail (printf "sweeps need Kubernetes 1.30 or later, for their admission policies (it is %s)" .Capabilities.KubeVersion.Version) -}}
{{- end -}}
{{- range $wide := $sweeps -}}
  {{- range $narrow := $sweeps -}}
    {{- $isSooner := lt (include "tenure.milliseconds" $wide.olderThan | float64) (include "tenure.milliseconds" $narrow.olderThan | float64) -}}
    {{- $covers := regexMatch (printf "^%s$" (replace "*" ".*" $wide.match)) $narrow.match -}}
    {{- if and (eq $wide.mode "enforce") $isSooner $covers (has (get $wide "selector") (list "" (get $narrow "selector"))) -}}
      {{- fail (printf "sweep %q would delete the namespaces of sweep %q before they are old enough for it: narrow the match or the selector of %q" $wide.name $narrow.name $wide.name) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- toYaml $sweeps -}}
{{- end -}}

{{/* The rest take (list $ SWEEP). The name of its CronJob and its ServiceAccount, which Tenure derives in the same way. */}}
{{- define "tenure.sweepName" -}}
{{ dig "bus" "prefix" "tenure" (first .).Values.config }}-sweep-{{ (last .).name }}
{{- end -}}

{{/* The ConfigMap with its notices. A change of mode replaces it, so a sweep that is switched on starts with none. */}}
{{- define "tenure.sweepRecord" -}}
{{ include "tenure.sweepName" . }}-{{ (last .).mode }}
{{- end -}}

{{- define "tenure.sweepLabels" -}}
{{ include "tenure.labels" (list (first .) (printf "sweep-%s" (last .).name)) }}
{{- end -}}

{{/* The catalogue's patterns for the kinds that can leak. For `config.finalizers`, this repeats Tenure's `mayLeak()`. */}}
{{- define "tenure.followedPatterns" -}}
{{- $patterns := .Files.Get "files/followed-kinds.json" | fromJsonArray -}}
{{- range $entry := .Values.config.finalizers -}}
  {{- $leaves := false -}}
  {{- range prepend ($entry.forcing.cases | default list) $entry.forcing -}}
    {{- $leaves = or $leaves (and (has .leaves (list "data" "external")) (or (not .destroys) .alsoLeaves)) -}}
  {{- end -}}
  {{- $deletes := empty $entry.deleting -}}
  {{- range $entry.deleting }}{{ $deletes = or $deletes (eq .outcome "destroys") }}{{ end -}}
  {{- if and $leaves $deletes -}}
    {{- range dig "foundOn" (without ($entry.resources | default list) "*") $entry -}}
      {{- $patterns = append $patterns (toString . | lower) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- toJson $patterns -}}
{{- end -}}

{{/*
The cluster's custom kinds, each as `PLURAL.GROUP: {scope, categories}`. A plural of `*` means the whole group.
A CRD can be named like a kind that Kubernetes or an aggregated API serves, and RBAC would then grant that kind. So a CRD
is left out if an APIService sends its group elsewhere, and its categories do not count in a group of Kubernetes' own.
*/}}
{{- define "tenure.servedKinds" -}}
{{- $aggregated := dict -}}
{{- range (lookup "apiregistration.k8s.io/v1" "APIService" "" "").items -}}
  {{- if .spec.service }}{{ $_ := set $aggregated .spec.group true }}{{ end -}}
{{- end -}}
{{- $kinds := dict -}}
{{- range (lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" "").items -}}
  {{- if not (hasKey $aggregated .spec.group) -}}
    {{- $categories := ternary list .spec.names.categories (regexMatch `(^|\.)(k8s|kubernetes)\.io$` .spec.group) -}}
    {{- $_ := set $kinds .metadata.name (dict "scope" .spec.scope "categories" $categories) -}}
  {{- end -}}
{{- end -}}
{{- toJson $kinds -}}
{{- end -}}

{{/*
The same, away from a cluster, where only groups and kinds are known. It finds only Crossplane's managed resources. They
are in the group of a provider's ProviderConfig, or below that group, and are namespaced if the group has the part `m`.
*/}}
{{- define "tenure.guessedKinds" -}}
{{- $groups := dict -}}
{{- range .Capabilities.APIVersions -}}
  {{- $parts := splitList "/" . -}}
  {{- if and (eq (len $parts) 3) (regexMatch `\.(crossplane|upbound)\.io$` (first $parts)) -}}
    {{- $_ := set $groups (first $parts) (set (get $groups (first $parts) | default dict) (last $parts) true) -}}
  {{- end -}}
{{- end -}}
{{- $kinds := dict -}}
{{- range $group, $served := $groups -}}
  {{- $managed := dict "scope" (ternary "Namespaced" "Cluster" (contains ".m." $group)) "categories" (list "managed") -}}
  {{- if $served.ProviderConfig -}}
    {{- /* A ProviderConfig may hold credentials, so the kinds beside it are named one by one. */ -}}
    {{- range $kind, $_ := $served -}}
      {{- if not (regexMatch "ProviderConfig|StoreConfig" $kind) -}}
        {{- $stem := regexReplaceAll "(s|x|ch|sh)$" (regexReplaceAll "([^aeiou])y$" (lower $kind) "${1}ie") "${1}e" -}}
        {{- $_ := set $kinds (printf "%ss.%s" $stem $group) $managed -}}
      {{- end -}}
    {{- end -}}
  {{- else if dig (splitn "." 2 $group)._1 "ProviderConfig" false $groups -}}
    {{- $_ := set $kinds (print "*." $group) $managed -}}
  {{- end -}}
{{- end -}}
{{- toJson $kinds -}}
{{- end -}}

{{/*
The scope, `Cluster` or `Namespaced`, of each kind that the watcher may follow, by `PLURAL.GROUP`. A kind of unknown scope
counts as namespaced, so that no right reaches beyond `watch.namespaces`.
*/}}
{{- define "tenure.followedKinds" -}}
{{- $followed := dict -}}
{{- $expressions := list -}}
{{- $groups := include "tenure.apiGroups" . | splitList "', '" -}}
{{- $clusterScoped := .Files.Get "files/cluster-scoped-kinds.yaml" | fromYamlArray -}}
{{- range $pattern := include "tenure.followedPatterns" . | fromJsonArray -}}
  {{- $expressions = append $expressions (regexQuoteMeta $pattern | replace `\*` ".*") -}}
  {{- if regexMatch `^[a-z0-9][a-z0-9.-]*$` $pattern -}}
    {{- /* Whether or not it is served, so that an operator that is installed later needs no upgrade. */ -}}
    {{- $_ := set $followed $pattern (ternary "Cluster" "Namespaced" (has $pattern $clusterScoped)) -}}
  {{- else if regexMatch `^\*\.[a-z0-9.-]+$` $pattern -}}
    {{- range $groups -}}
      {{- if hasSuffix (trimPrefix "*" $pattern) (print "." .) }}{{ $_ := set $followed (print "*." .) "Namespaced" }}{{ end -}}
    {{- end -}}
  {{- end -}}
{{- end -}}

{{- /* Each call compiles the expression again, so names and categories are all matched at once, one on each line. */ -}}
{{- $kinds := include (ternary "tenure.guessedKinds" "tenure.servedKinds" (empty (include "tenure.online" .))) . | fromJson -}}
{{- $names := dict -}}
{{- range $name, $kind := $kinds -}}
  {{- $_ := set $names $name true -}}
  {{- range $kind.categories }}{{ $_ := set $names (print "category:" .) true }}{{ end -}}
{{- end -}}
{{- $matching := dict -}}
{{- range regexFindAll (printf "(?m)^(%s)$" (join "|" $expressions)) (keys $names | join "\n") -1 -}}
  {{- $_ := set $matching . true -}}
{{- end -}}
{{- range $name, $kind := $kinds -}}
  {{- $matches := hasKey $matching $name -}}
  {{- range $kind.categories }}{{ $matches = or $matches (hasKey $matching (print "category:" .)) }}{{ end -}}
  {{- if $matches }}{{ $_ := set $followed $name $kind.scope }}{{ end -}}
{{- end -}}

{{- range (.Values.rights.followedGroups).namespaced }}{{ $_ := set $followed (print "*." .) "Namespaced" }}{{ end -}}
{{- range (.Values.rights.followedGroups).clusterScoped }}{{ $_ := set $followed (print "*." .) "Cluster" }}{{ end -}}
{{- toJson $followed -}}
{{- end -}}

{{/*
The watcher's rules for those kinds: under `everywhere`, and under `watched` those that hold only in `watch.namespaces`.
Each rule has one group, because a rule grants each of its plurals in each of its groups, and a CRD may be named `secrets`.
*/}}
{{- define "tenure.followedRules" -}}
{{- $isLimited := not (empty (dig "watch" "namespaces" list .Values.config)) -}}
{{- $plurals := dict "everywhere" dict "watched" dict -}}
{{- range $name, $scope := include "tenure.followedKinds" . | fromJson -}}
  {{- $parts := splitn "." 2 $name -}}
  {{- $group := $parts._1 | default "" -}}
  {{- if or $group (not (has $parts._0 (list "secrets" "configmaps" "*"))) -}}
    {{- $byGroup := get $plurals (ternary "watched" "everywhere" (and $isLimited (eq $scope "Namespaced"))) -}}
    {{- $_ := set $byGroup $group (append (get $byGroup $group | default list) $parts._0) -}}
  {{- end -}}
{{- end -}}
{{- range $where, $byGroup := $plurals }}
{{ $where }}:
  {{- range $group, $resources := $byGroup }}
  - {{ dict "apiGroups" (list $group) "resources" (ternary (list "*") $resources (has "*" $resources)) "verbs" (list "list" "watch") | toJson }}
  {{- end }}
{{- end }}
{{- end -}}

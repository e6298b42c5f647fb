{{- /* The roles come from files/rbac.yaml, which has the reason for each rule. */}}
{{- $shipped := dict }}
{{- range splitList "\n---\n" (.Files.Get "files/rbac.yaml" | replace "\r" "") }}
  {{- $object := fromYaml . }}
  {{- $_ := set $shipped (print $object.kind "/" $object.metadata.name) $object }}
{{- end }}
{{- $rules := (get $shipped "ClusterRole/sketchlog-operator").rules }}
{{- $leaseRules := (get $shipped "Role/sketchlog-operator-leader-election").rules }}
{{- $own := .Release.Namespace }}
{{- $name := include "sketchlog-operator.name" . }}
{{- $watched := include "sketchlog-operator.watched" . -}}

apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ quote $name }}
  namespace: {{ quote $own }}

{{- $for := dict "account" $name "to" $own }}
{{- if eq $watched $own }}
  {{- template "sketchlog-operator.grant" merge (dict "name" $name "in" $own "rules" (concat $rules $leaseRules)) $for }}
{{- else }}
  {{- range splitList "," $watched }}
  {{- template "sketchlog-operator.grant" merge (dict "name" $name "in" . "rules" $rules) $for }}
  {{- end }}
  {{- template "sketchlog-operator.grant" merge (dict "name" (print $name "-leader-election") "in" $own "rules" $leaseRules) $for }}
{{- end }}

{{- if not $watched }}
{{- range list "view" "edit" }}
{{- $role := get $shipped (print "ClusterRole/sketchlog-" .) }}
{{- if ne $name "sketchlog-operator" }}{{ $_ := set $role.metadata "name" (print $name "-" .) }}{{ end }}
---
{{ toYaml $role }}
{{- end }}
{{- end }}

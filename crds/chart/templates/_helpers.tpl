{{- /* The name of every object. It does not depend on the release, so that one can take over the plain manifests. */}}
{{- define "sketchlog-operator.name" -}}
{{ .Values.fullnameOverride | default "sketchlog-operator" }}
{{- end }}

{{- /* The release's label, and others. The argument is a list: the root, and those labels. */}}
{{- define "sketchlog-operator.labels" -}}
{{ merge (dict "app.kubernetes.io/name" (include "sketchlog-operator.name" (first .))) (last . | default dict) | toYaml }}
{{- end }}

{{- /* The namespaces of watchNamespace, with commas between them. */}}
{{- define "sketchlog-operator.watched" -}}
{{- with .Values.watchNamespace }}
{{- (kindIs "slice" . | ternary . (splitList "," (toString .))) | uniq | join "," }}
{{- end }}
{{- end }}

{{- define "sketchlog-operator.image" -}}
{{- $repository := .Values.image.repository }}
{{- with (.Values.global).imageRegistry }}
  {{- /* It takes the place of a registry that the repository starts with. */}}
  {{- $repository = print (trimSuffix "/" .) "/" (regexReplaceAll "^(localhost|[^/]*[.:][^/]*)/" $repository "") }}
{{- end }}
{{- $tag := .Values.image.tag }}
{{- /* Helm reads digits alone as a number. From a file it is a float, and a small one may have been 1.0 or 0123456. */}}
{{- if and (kindIs "float64" $tag) (lt (int64 $tag) 1000000) }}
  {{- fail (printf "image.tag: YAML has read it as the number %v, which may not be what you wrote; put it in quotes" $tag) }}
{{- end }}
{{- if or (kindIs "float64" $tag) (kindIs "int64" $tag) }}{{ $tag = int64 $tag | toString }}{{ end }}
{{- if .Values.image.digest }}{{ $repository }}@{{ .Values.image.digest }}
{{- else }}{{ $repository }}:{{ $tag | default .Chart.AppVersion }}
{{- end }}
{{- end }}

{{- /* GOMEMLIMIT for a memory limit, which must also hold up to 44Mi of the program's code, with some to spare: 58Mi less, but at least half. */}}
{{- define "sketchlog-operator.goMemLimit" -}}
{{- $unit := regexFind "[A-Za-z]+$" (toString .) }}
{{- $units := dict "" 1 "k" 1e3 "M" 1e6 "G" 1e9 "Ki" 1024 "Mi" 1048576 "Gi" 1073741824 }}
{{- $limit := div (mulf (trimSuffix $unit (toString .)) (get $units $unit)) 1048576 }}
{{- max (sub $limit 58) (div $limit 2) }}MiB
{{- end }}

{{- /* A role and its binding: .rules in the namespace .in, or in all if that is empty, for the ServiceAccount .account in .to. */}}
{{- define "sketchlog-operator.grant" }}
{{- $kind := ternary "ClusterRole" "Role" (empty .in) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ quote .name }}
  {{- with .in }}
  namespace: {{ quote . }}
  {{- end }}
rules: {{- toYaml .rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ quote .name }}
  {{- with .in }}
  namespace: {{ quote . }}
  {{- end }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ quote .name }}}
subjects:
  - {kind: ServiceAccount, name: {{ quote .account }}, namespace: {{ quote .to }}}
{{- end }}

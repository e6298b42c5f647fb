apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ quote .Name }}
  namespace: {{ quote .Namespace }}
  labels:
    {{- include "labels" . | nindent 4 }}
    app.kubernetes.io/component: router
data:
  {{- include "routerFiles" . | nindent 2 }}

{{- /* The router's pod template has a hash of these, so a change to any of them restarts it. */ -}}
{{- define "routerFiles" -}}
haproxy.cfg: {{ include "haproxy.cfg" . | quote }}
keys.lua: {{ include "keys.lua" . | quote }}
router.lua: {{ include "router.lua" . | quote }}
{{- end }}

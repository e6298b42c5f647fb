{{- /* What the servers' pods and the store's have in common. */ -}}

{{- define "podSettings" -}}
# Explicit, because leaving the field out would not clear an earlier value.
serviceAccountName: default
automountServiceAccountToken: false
# A Service named sketchlog would otherwise set SKETCHLOG_PORT to a URL.
enableServiceLinks: false
{{- end }}

{{- define "commonVolumes" -}}
- {name: tmp, emptyDir: {}}
- name: sketchlog-scripts
  configMap: {name: {{ .NameOf "scripts.yaml" | quote }}}
{{- with .Token }}
# A file, because unlike a variable it follows a change of the Secret.
- name: sketchlog-token
  secret: {secretName: {{ quote .Name }}, items: [{key: {{ quote .Key }}, path: token}]}
{{- end }}
{{- end }}

{{- define "commonMounts" -}}
- {name: tmp, mountPath: /tmp}
- {name: sketchlog-scripts, mountPath: /scripts, readOnly: true}
{{- if .Token }}
- {name: sketchlog-token, mountPath: /sketchlog-token, readOnly: true}
{{- end }}
{{- end }}

{{- /* For each container that may have to make the store's file. */ -}}
{{- define "storeVariables" -}}
- {name: SKETCHLOG_CLUSTER, value: "{{ .Namespace }}/{{ .Cluster }}"}
- {name: SKETCHLOG_DATA_FOLDER, value: /data}
- {name: SKETCHLOG_LISTEN_PORT, value: "7655"}
{{- if .Token }}
- {name: SKETCHLOG_TOKEN_FILE, value: /sketchlog-token/token}
{{- end }}
{{- end }}

{{- define "image" -}}
image: {{ quote .Spec.Image }}
# Explicit, because a defaulted Always would outlive the latest tag that caused it.
imagePullPolicy: {{ .PullPolicy }}
{{- end }}

{{- /* Port names the one on which the container answers them. */ -}}
{{- define "probes" -}}
startupProbe:
  httpGet: {path: /health, port: {{ .Port }}}
  periodSeconds: 1
  timeoutSeconds: 2
  failureThreshold: 600 # the store first waits for its file's lock, and checks the whole file
readinessProbe:
  {{- if .MayHold }}
  # The kubelet reports few of a pod's failed probes, so the server holds back a failure that is no news.
  httpGet: {path: /ready, port: {{ .Port }}, httpHeaders: [{name: X-SketchLog-May-Hold, value: "true"}]}
  timeoutSeconds: 30
  {{- else }}
  httpGet: {path: /ready, port: {{ .Port }}}
  timeoutSeconds: 5
  {{- end }}
  periodSeconds: 2
  failureThreshold: 2
# Slow to give up, because a restart cuts off the requests that are under way.
livenessProbe:
  httpGet: {path: /health, port: {{ .Port }}}
  periodSeconds: 10
  timeoutSeconds: 5
  failureThreshold: 6
{{- end }}

{{- define "resources" -}}
{{- if . -}}
resources:
  {{- range $kind, $amounts := . }}
  {{ $kind }}: {{ template "strings" $amounts }}
  {{- end }}
{{- end }}
{{- end }}

{{- define "restricted" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

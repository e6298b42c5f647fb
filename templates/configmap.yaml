apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ quote .Name }}
  namespace: {{ quote .Namespace }}
  labels:
    {{- include "labels" . | nindent 4 }}
    app.kubernetes.io/component: server
  {{- if .Mesh }}
  annotations: {sketchlog.io/gossip: tuned}
  {{- end }}
data:
  {{- include "settings" . | nindent 2 }}
  # The rest restart no pod. Each pod takes them at its next start.
  # The server saves only once open requests have ended, so one that hangs must be cut off.
  UVICORN_TIMEOUT_GRACEFUL_SHUTDOWN: "5"
  {{- if .Spec.Auth }}
  # With an empty token the server lets anyone in, unless it also has a namespace token. No header
  # or cookie can carry this one, so a server whose token is empty refuses everyone instead.
  SKETCHLOG_NAMESPACE_TOKENS: '{"\u0000\u2205": ["/"]}'
  {{- end }}
  {{- if .Launcher }}
  SKETCHLOG_PEER_ADDRESS: {{ quote .PeerAddress }}
  {{- end }}
  {{- if and .Launcher .Router }}
  # The launcher refuses a file that was written with another number.
  SKETCHLOG_SHARDS: {{ quote .Counts.Routed }}
  {{- if ne .Counts.Other .Counts.Routed }}
  SKETCHLOG_OTHER_SHARDS: {{ quote .Counts.Other }}
  {{- end }}
  {{- end }}
  {{- with .Spec.RestoreFrom }}
  SKETCHLOG_RESTORE_URL: {{ quote $.Backup.RestoreURL }}
  SKETCHLOG_RESTORE_TIME: {{ quote .Time }}
  {{- end }}
  {{- if .Mesh }}
  # Small, frequent gossip. A large message takes so long to build that probes fail.
  SKETCHLOG_MAX_MESH_PAYLOAD_BYTES: "524288"
  SKETCHLOG_SYNC_INTERVAL: "0.5"
  {{- end }}

{{- /* The pod template has a hash of these, so a change to any of them restarts the pods. */ -}}
{{- define "settings" -}}
# The Python operator's keys, for images that read them.
max_streams: {{ quote .Spec.MaxStreams }}
retention_days: {{ quote .Spec.RetentionDays }}
sketch_type: {{ quote .Spec.SketchType }}
alpha: {{ quote .Alpha }}
# The server holds the lesser of this many streams and what the quota has room for.
SKETCHLOG_MAX_STREAMS: {{ quote .Spec.MaxStreams }}
SKETCHLOG_NAMESPACE_QUOTA_MB: {{ quote .QuotaMiB }}
{{- end }}

apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ quote .Name }}
  namespace: {{ quote .Namespace }}
  labels:
    {{- include "labels" . | nindent 4 }}
    app.kubernetes.io/component: server
data:
  {{- include "settings" . | nindent 2 }}
  {{- with .Spec.RestoreFrom }}
  # These restart no pod. The store's takes them at its next start.
  SKETCHLOG_RESTORE_URL: {{ quote $.Backup.RestoreURL }}
  SKETCHLOG_RESTORE_TIME: {{ quote .Time }}
  {{- end }}
  {{- if not .Spec.KeepsData }}
  # After a rollback, the store may go on without what the earlier release has saved.
  SKETCHLOG_EARLIER_MAY_BE_LOST: "true"
  {{- end }}
  {{- if or .Backup .Database }}
  {{- with .Situation.ClusterUID }}
  # By this a pod tells its cluster's copy or database from that of another with the same name.
  SKETCHLOG_CLUSTER_UID: {{ quote . }}
  {{- end }}
  {{- end }}
  {{- if .Situation.ExpectsData }}
  # The storage has had streams, so no pod may start on a blank one.
  SKETCHLOG_EXPECTS_DATA: "true"
  {{- end }}

{{- /* The servers' pod template has a hash of these, so a change to any of them rolls the servers. */ -}}
{{- define "settings" -}}
# The Python operator's keys, for images that read them.
max_streams: {{ quote .Spec.MaxStreams }}
retention_days: {{ quote .Spec.RetentionDays }}
sketch_type: {{ quote .Spec.SketchType }}
alpha: {{ quote .Alpha }}
SKETCHLOG_MAX_STREAMS: {{ quote .Spec.MaxStreams }}
SKETCHLOG_MAX_STREAMS_PER_NAMESPACE: {{ quote .Spec.MaxStreamsPerNamespace }}
SKETCHLOG_RETENTION_DAYS: {{ quote .Spec.RetentionDays }}
{{- end }}

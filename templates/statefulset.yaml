apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ quote .Name }}
  namespace: {{ quote .Namespace }}
  labels:
    {{- include "labels" . | nindent 4 }}
    app.kubernetes.io/component: server
  {{- if .Router }}
  annotations: {sketchlog.io/shards: {{ len .Router.Shards | quote }}}
  {{- else if .Mesh }}
  annotations: {sketchlog.io/gossip: tuned}
  {{- end }}
spec:
  replicas: {{ .Counts.Servers }}
  serviceName: {{ .NameOf "service-peers.yaml" | quote }}
  # OrderedReady would wait for a broken pod for ever, even after its spec is mended.
  podManagementPolicy: Parallel
  # With no partition, the controller makes a pod from the old template and deletes it, without end.
  updateStrategy: {type: RollingUpdate, rollingUpdate: {partition: 0}}
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Retain, whenScaled: Retain}
  selector:
    matchLabels:
      {{- include "statefulSelector" . | nindent 6 }}
  template:
    {{- include "pod" . | nindent 4 }}
  {{- with .Volume }}
  volumeClaimTemplates:
    - metadata:
        name: data
        {{- if $.Router }}
        # Claims outlive the cluster, and must never be used with another number of shards.
        labels: {sketchlog.io/shards: {{ len $.Router.Shards | quote }}}
        {{- end }}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: {{ quote .Size }}}
        {{- if .StorageClassName }}
        storageClassName: "{{ .StorageClassName }}"
        {{- end }}
  {{- end }}

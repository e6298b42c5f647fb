apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ quote .Name }}
  namespace: {{ quote .Namespace }}
  # Not app.kubernetes.io/instance, by which Argo CD may take an object with no owner for its own, and prune it.
  labels:
    sketchlog-cluster: {{ quote .Cluster }}
    app.kubernetes.io/managed-by: sketchlog-operator
    app.kubernetes.io/name: sketchlog
    app.kubernetes.io/component: store
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: {{ quote .Spec.Volume.Size }}}
  {{- with .Spec.Volume.StorageClassName }}
  storageClassName: "{{ . }}"
  {{- end }}

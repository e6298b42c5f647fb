apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ quote .Name }}
  namespace: {{ quote .Namespace }}
  labels:
    {{- include "labels" . | nindent 4 }}
    app.kubernetes.io/component: store
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: {{ quote .Spec.Volume.Size }}}
  {{- with .Spec.Volume.StorageClassName }}
  storageClassName: "{{ . }}"
  {{- end }}

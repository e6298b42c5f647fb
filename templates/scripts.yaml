apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ quote .Name }}
  namespace: {{ quote .Namespace }}
  labels:
    {{- include "labels" . | nindent 4 }}
    app.kubernetes.io/component: server
binaryData:
  # The file templates/launcher.pyz. It is put here after this text is parsed, so that all clusters share one copy.
  launcher.pyz: ""

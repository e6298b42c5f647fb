apiVersion: sketchlog.io/v1alpha1
kind: SketchLogCluster
metadata: {name: database}
spec:
  replicas: 3
  auth:
    tokenSecretRef: {name: metrics, key: token}
  networkPolicy: {}
  storage:
    database:
      uriSecretRef: {name: db-app, key: uri}
      caSecretRef: {name: db-ca, key: ca.crt}
  podTemplate:
    spec:
      nodeSelector: {disk: ssd}

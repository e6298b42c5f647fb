apiVersion: sketchlog.io/v1alpha1
kind: SketchLogCluster
metadata:
  name: database
spec:
  storage:
    database:
      uriSecretRef: {name: db, key: uri}

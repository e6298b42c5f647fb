apiVersion: sketchlog.io/v1alpha1
kind: SketchLogCluster
metadata:
  name: mesh
spec:
  replicas: 3
  mesh:
    secretRef: {name: mesh, key: secret}

apiVersion: sketchlog.io/v1alpha1
kind: SketchLogCluster
metadata:
  name: smallest
spec:
  replicas: 0
  maxStreams: 1
  retentionDays: 1
  alpha: 1e-4
  containerPort: 1

apiVersion: sketchlog.io/v1alpha1
kind: SketchLogCluster
metadata:
  name: largest
spec:
  replicas: 2147483647
  maxStreams: 9223372036854775807
  retentionDays: 10000000000000000
  alpha: 0.1
  containerPort: 65535

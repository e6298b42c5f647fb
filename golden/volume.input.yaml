apiVersion: sketchlog.io/v1alpha1
kind: SketchLogCluster
metadata:
  name: volume
spec:
  storage:
    volume: {size: 10Gi, storageClassName: fast}

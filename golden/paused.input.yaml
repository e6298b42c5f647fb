apiVersion: sketchlog.io/v1alpha1
kind: SketchLogCluster
metadata:
  name: paused
spec:
  paused: true

apiVersion: sketchlog.io/v1alpha1
kind: SketchLogCluster
metadata:
  name: a-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b

apiVersion: sketchlog.io/v1alpha1
kind: SketchLogCluster
metadata:
  name: "null"
  namespace: "123"
  labels: {not: copied}
  annotations: {nor: this}

apiVersion: sketchlog.io/v1alpha1
kind: SketchLogCluster
metadata:
  name: hll
spec:
  sketchType: hll
  serviceType: NodePort

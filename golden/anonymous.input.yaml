apiVersion: sketchlog.io/v1alpha1
kind: SketchLogCluster
metadata: {name: anonymous}
spec:
  serviceType: NodePort
  auth: {anonymous: true}

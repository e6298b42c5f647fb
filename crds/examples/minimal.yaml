# One server, and a store that has every accepted event on a volume of 1Gi.
apiVersion: sketchlog.io/v1alpha1
kind: SketchLogCluster
metadata:
  name: minimal
spec: {}

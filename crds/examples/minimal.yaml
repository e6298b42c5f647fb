# One server that keeps its streams in memory.
apiVersion: sketchlog.io/v1alpha1
kind: SketchLogCluster
metadata:
  name: minimal
spec:
  image: ghcr.io/sbalavignesh123/sketchlog:1.2.4

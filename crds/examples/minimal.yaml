# One server that has every accepted event on a volume. Streams in memory could never be moved to one.
apiVersion: sketchlog.io/v1alpha1
kind: SketchLogCluster
metadata:
  name: minimal
spec:
  image: ghcr.io/sbalavignesh123/sketchlog:1.2.5
  keepData: true
  storage:
    volume: {size: 1Gi}
    durable: true

apiVersion: sketchlog.io/v1alpha1
kind: SketchLogCluster
metadata:
  name: quantities
spec:
  image: registry.example.com:5000/sketchlog@sha256:abababababababababababababababababababababababababababababababab
  resources:
    requests: {cpu: 0.5, memory: 268435456, ephemeral-storage: 1e9}
    limits: {cpu: 1, memory: 0.5Gi, example.com/widget: 2}

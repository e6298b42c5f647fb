apiVersion: sketchlog.io/v1alpha1
kind: SketchLogCluster
metadata:
  name: metrics
spec:
  replicas: 3
  image: ghcr.io/sbalavignesh123/sketchlog:1.2.4
  maxStreams: 2000
  resources:
    requests: {cpu: 100m, memory: 512Mi}
    limits: {memory: 1Gi}
  auth:
    tokenSecretRef: {name: metrics, key: token}
  mesh:
    secretRef: {name: metrics, key: mesh}
  storage:
    volume: {size: 1Gi}
  podTemplate:
    spec:
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {sketchlog-cluster: metrics}

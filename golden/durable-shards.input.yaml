apiVersion: sketchlog.io/v1alpha1
kind: SketchLogCluster
metadata:
  name: shards
spec:
  image: ghcr.io/sbalavignesh123/sketchlog:1.2.5
  replicas: 3
  sharding: {rebalance: true}
  networkPolicy: {}
  keepData: true
  maxStreams: 5000
  auth:
    tokenSecretRef: {name: metrics, key: token}
    namespaceTokensSecretRef: {name: teams, key: tokens}
  storage:
    volume: {size: 1Gi}
    durable: true

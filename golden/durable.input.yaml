apiVersion: sketchlog.io/v1alpha1
kind: SketchLogCluster
metadata: {name: durable}
spec:
  image: ghcr.io/sbalavignesh123/sketchlog:1.2.5
  keepData: true
  auth:
    tokenSecretRef: {name: durable, key: token}
    namespaceTokensSecretRef: {name: durable, key: teams}
  storage: {volume: {size: 1Gi}, durable: true}

apiVersion: sketchlog.io/v1alpha1
kind: SketchLogCluster
metadata: {name: teams, namespace: monitoring}
spec:
  retentionDays: 30
  maxStreamsPerNamespace: 5000
  auth:
    tokenSecretRef: {name: metrics, key: token}
    namespaceTokensSecretRef: {name: teams, key: tokens}
  monitoring:
    streams:
      - {namespace: pay}
      - {namespace: shop, prefix: "cart/$1 \"é\""}

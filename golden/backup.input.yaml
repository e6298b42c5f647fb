apiVersion: sketchlog.io/v1alpha1
kind: SketchLogCluster
metadata: {name: staging}
spec:
  backup:
    url: s3://bucket/prefix
    endpoint: https://minio.example.com:9000
    region: eu-west-1
    secretName: bucket
    caSecretRef: {name: minio-tls, key: ca.crt}
    retention: 24h
  restoreFrom:
    cluster: metrics
    namespace: production
    time: 2026-01-31T12:00:00Z

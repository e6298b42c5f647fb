# Three shards that give exact answers, keep their streams on volumes and in a bucket, and require a token.
# Name your own bucket, and make the two Secrets first: docs/running-sketchlog.md has the commands.
apiVersion: sketchlog.io/v1alpha1
kind: SketchLogCluster
metadata:
  name: metrics
spec:
  replicas: 3
  sharding: {rebalance: true} # another replicas moves the streams
  keepData: true
  image: ghcr.io/sbalavignesh123/sketchlog:1.2.5
  maxStreams: 2500 # for each shard
  resources:
    requests: {cpu: 100m, memory: 512Mi}
    limits: {memory: 512Mi}
  auth:
    tokenSecretRef: {name: metrics, key: token}
  storage:
    volume: {size: 1Gi}
    durable: true
  backup:
    url: s3://example-bucket/sketchlog
    secretName: metrics-bucket
  commonLabels: {team: observability}
  disruptionBudget: {}
  ingress: {host: sketchlog.example.com, tlsSecretName: metrics-tls}
  monitoring: {} # needs the Prometheus Operator
  networkPolicy:
    from:
      - podSelector: {} # this namespace
      - namespaceSelector:
          matchExpressions:
            - {key: kubernetes.io/metadata.name, operator: In, values: [ingress, monitoring]}
  podTemplate:
    spec:
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {sketchlog-cluster: metrics}

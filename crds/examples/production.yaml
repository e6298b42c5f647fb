# Three servers behind an Ingress that require a token, and a store that keeps a copy of its volume in a bucket.
# Change each line that says FILL IN, and make the Secrets first: docs/install.md has the commands.
apiVersion: sketchlog.io/v1alpha1
kind: SketchLogCluster
metadata:
  name: metrics
spec:
  replicas: 3
  image: ghcr.io/sbalavignesh123/sketchlog:1.2.5
  maxStreams: 2000 # in each server's cache
  resources:
    requests: {cpu: 100m, memory: 512Mi}
    limits: {memory: 512Mi}
  auth:
    tokenSecretRef: {name: metrics, key: token}
  storage:
    volume: {size: 1Gi}
  backup:
    url: s3://example-bucket/sketchlog # FILL IN: your bucket
    secretName: metrics-bucket
  commonLabels: {team: observability}
  disruptionBudget: {}
  ingress:
    host: metrics.example.com # FILL IN: your host name
    className: traefik # FILL IN: one that `kubectl get ingressclass` lists
    tlsSecretName: metrics-tls
    annotations:
      traefik.ingress.kubernetes.io/router.tls: "true" # Traefik otherwise serves only plain HTTP
  monitoring: {} # needs the Prometheus Operator
  # Nobody else can connect. With a wrong namespace here the cluster is still Ready, but the Ingress or the scrapes time out.
  networkPolicy:
    from:
      - podSelector: {} # this namespace
      - namespaceSelector:
          matchLabels:
            kubernetes.io/metadata.name: traefik # FILL IN: the namespace of your ingress controller's pods
      - namespaceSelector:
          matchLabels:
            kubernetes.io/metadata.name: monitoring # FILL IN: the namespace of your Prometheus
  podTemplate:
    spec:
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {sketchlog-cluster: metrics}

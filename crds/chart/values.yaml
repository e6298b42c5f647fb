image:
  repository: sketchlog-operator
  # By default the chart's appVersion. Quote it, or YAML reads 1.0 and 0123456 as other numbers.
  tag: ""
  digest: "" # sha256:..., used instead of the tag
  pullPolicy: IfNotPresent
imagePullSecrets: []

# A parent chart can set these for all its subcharts.
global: {}
#  imageRegistry: registry.example.com
#  imagePullSecrets: [pull-secret]

# The name of every object, if not sketchlog-operator. A second release in one namespace needs one.
fullnameOverride: ""

# One replica leads and the others stand by.
replicas: 2

# GOMEMLIMIT follows the memory limit, unless extraEnv sets it.
resources:
  requests: {cpu: 10m, memory: 64Mi}
  limits: {memory: 256Mi}

nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
topologySpreadConstraints:
  - maxSkew: 1
    topologyKey: kubernetes.io/hostname
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels:
        app.kubernetes.io/name: sketchlog-operator

podLabels: {}
podAnnotations: {}

# A namespace to look after, or a list of them, with rights in those only. Empty means all.
watchNamespace: ""

crd:
  # Turn this off if an admin or another release owns the CRD. Helm never deletes it.
  install: true

# The operator's flags. One that is not set keeps the default shown here.
flags: {}
#  selector: ""
#  workers: 16
#  reconcileInterval: 30s
#  statusHeartbeat: 5m
#  dryRun: false
#  logLevel: INFO
#  logFormat: text
extraArgs: []
extraEnv: []

metrics:
  service:
    enabled: true
    annotations: {}
  # These two need the Prometheus Operator's CRDs. Give them the labels that your Prometheus selects.
  serviceMonitor:
    enabled: false
    interval: 30s
    labels: {}
  prometheusRule:
    enabled: false
    labels: {}
    # Where your team can open docs/runbooks.md. Each alert links to its section there.
    runbookURL: docs/runbooks.md

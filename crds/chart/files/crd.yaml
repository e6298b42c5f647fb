# The Go package in this folder embeds this file and takes its defaults and limits from it.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: sketchlogclusters.sketchlog.io
  labels:
    app.kubernetes.io/name: sketchlog-operator
  # Deleting this would delete every SketchLogCluster, so Argo CD and Flux must never do it.
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: sketchlog.io
  scope: Namespaced
  names:
    kind: SketchLogCluster
    listKind: SketchLogClusterList
    singular: sketchlogcluster
    plural: sketchlogclusters
    shortNames: [slc]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
        scale:
          specReplicasPath: .spec.replicas
          statusReplicasPath: .status.replicas
          labelSelectorPath: .status.selector
      selectableFields:
        - jsonPath: .status.phase
      additionalPrinterColumns:
        - {name: Replicas, type: integer, jsonPath: .spec.replicas}
        - {name: Phase, type: string, jsonPath: .status.phase}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Ready, type: integer, jsonPath: .status.readyReplicas, priority: 1}
        - {name: Image, type: string, jsonPath: .spec.image, priority: 1}
        - {name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason', priority: 1}
        - {name: Warnings, type: integer, jsonPath: .status.warningCount, priority: 1}
        - {name: Message, type: string, jsonPath: .status.message, priority: 1}
      schema:
        openAPIV3Schema:
          description: A set of SketchLog servers behind a Service, and the store that keeps their streams.
          type: object
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
              properties:
                name:
                  type: string
                  maxLength: 53
                  pattern: ^[a-z]([-a-z0-9]*[a-z0-9])?$
            spec:
              description: The SketchLog that you want. Every field is optional.
              type: object
              default: {}
              x-kubernetes-validations:
                - rule: "!has(self.backup) || !self.?storage.?ephemeral.orValue(false)"
                  fieldPath: .backup
                  message: copies the store's volume, so it cannot be combined with storage.ephemeral
                - rule: "!has(self.backup) || !self.?storage.?database.hasValue() || self.storage.?ephemeral.orValue(false)"
                  fieldPath: .backup
                  message: cannot be combined with storage.database; use the database's own backups
                - rule: "!has(self.restoreFrom) || has(self.backup)"
                  fieldPath: .restoreFrom
                  message: needs backup, whose bucket and credentials it uses
              properties:
                replicas:
                  description: Number of server pods. They keep nothing, and all give the same answers. At 0 the store stops too.
                  type: integer
                  format: int32
                  default: 1
                  minimum: 0
                  maximum: 2147483647
                image:
                  description: The image of the servers and of the store. It must run as a numeric user other than root.
                  type: string
                  default: ghcr.io/sbalavignesh123/sketchlog:1.2.5
                  minLength: 1
                maxStreams:
                  description: Streams that a server caches, at up to 130 KiB each. No stream is ever dropped for it.
                  type: integer
                  format: int64
                  default: 1000
                  minimum: 1
                maxStreamsPerNamespace:
                  description: A SketchLog namespace that has so many streams is refused new ones. None is ever deleted for it. 0 is no limit.
                  type: integer
                  format: int64
                  minimum: 0
                retentionDays:
                  description: >-
                    A stream that has had no write for so many days is deleted. Only the time in which the cluster runs counts.
                    Streams that an earlier release stored never expire.
                  type: integer
                  format: int64
                  default: 7
                  minimum: 1
                sketchType:
                  description: Written to the ConfigMap. Every stream has all three sketches, whichever is named.
                  type: string
                  default: ddsketch
                  enum: [ddsketch, hll, countmin]
                alpha:
                  description: Relative accuracy of percentiles, written to the ConfigMap. Every stream has 0.01, so a lower one is not met.
                  type: number
                  default: 0.01
                  minimum: 0.0001
                  maximum: 0.1
                  # The API server rounds the minimum down to compare it with a whole number.
                  x-kubernetes-validations:
                    - rule: self > 0.0
                      message: must be at least 0.0001
                serviceType:
                  description: The type of the Service. NodePort and LoadBalancer publish the cluster, which then requires a token; see auth.
                  type: string
                  default: ClusterIP
                  enum: [ClusterIP, NodePort, LoadBalancer]
                resources:
                  description: Requests and limits of the server's container, as in a Pod.
                  type: object
                  properties:
                    # Quantities have no type here, because int-or-string would refuse `cpu: 0.5`.
                    requests:
                      description: 'What the container is guaranteed, such as `cpu: 100m`.'
                      type: object
                      additionalProperties:
                        x-kubernetes-preserve-unknown-fields: true
                        minimum: 0
                        pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                    limits:
                      description: 'The most that the container may use, such as `memory: 512Mi`.'
                      type: object
                      additionalProperties:
                        x-kubernetes-preserve-unknown-fields: true
                        minimum: 0
                        pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                paused:
                  description: While true the operator changes no child object. The status keeps reporting.
                  type: boolean
                keepData:
                  description: >-
                    Holds back an edit that would lose events, such as one to other storage. False lets it through.
                  type: boolean
                  default: true
                containerPort:
                  description: The port on which the image serves HTTP. The Service's port stays 8080.
                  type: integer
                  format: int32
                  default: 8000
                  minimum: 1
                  maximum: 65535
                  x-kubernetes-validations:
                    - rule: self != 7654
                      message: 7654 is taken by the grpc port
                    - rule: self != 7655
                      message: 7655 is taken by the store
                auth:
                  description: >-
                    Who may use /v1. With nothing set here, a cluster that is published (NodePort, LoadBalancer, Ingress or
                    route) requires the key token of the Secret <name>-token, and any other requires no token.
                  type: object
                  x-kubernetes-validations:
                    - rule: "!has(self.tokenSecretRef) || !self.?anonymous.orValue(false)"
                      fieldPath: .anonymous
                      message: cannot be combined with tokenSecretRef
                    - rule: "!has(self.namespaceTokensSecretRef) || has(self.tokenSecretRef)"
                      fieldPath: .namespaceTokensSecretRef
                      message: needs tokenSecretRef
                  properties:
                    anonymous:
                      description: Publishes the cluster with no token. Anyone who can reach it can read, write and delete every stream.
                      type: boolean
                    tokenSecretRef:
                      description: Where the token is kept that clients must send in the header X-SketchLog-Auth-Token.
                      type: object
                      required: [name, key]
                      properties:
                        name:
                          description: A Secret in the cluster's namespace.
                          type: string
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        key:
                          description: A key of that Secret.
                          type: string
                          maxLength: 253
                          pattern: ^[-._a-zA-Z0-9]+$
                    namespaceTokensSecretRef:
                      description: 'Where the teams'' tokens are kept, as JSON from token to server namespaces: `{"TOKEN": ["pay"]}`.'
                      type: object
                      required: [name, key]
                      properties:
                        name:
                          description: A Secret in the cluster's namespace.
                          type: string
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        key:
                          description: A key of that Secret.
                          type: string
                          maxLength: 253
                          pattern: ^[-._a-zA-Z0-9]+$
                mesh:
                  description: Has no effect, and can be removed. Every replica always answers for every event.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                sharding:
                  description: Has no effect, and can be removed. Answers are always exact, with any number of replicas.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                storage:
                  description: Where the streams are kept. At most one of volume, database and ephemeral; by default a volume of 1Gi.
                  type: object
                  x-kubernetes-validations:
                    - rule: "[has(self.volume), has(self.database), self.?ephemeral.orValue(false)].filter(given, given).size() <= 1"
                      message: set at most one of volume, database and ephemeral
                  properties:
                    durable:
                      description: Has no effect, and can be removed. A write is always answered only once it is on the disk.
                      type: boolean
                    ephemeral:
                      description: An emptyDir, for a Kubernetes with no storage class. The streams go with the store's pod.
                      type: boolean
                    resources:
                      description: Requests and limits of the store's container. By default 50m and 64Mi, with limits of 500m and 256Mi.
                      type: object
                      properties:
                        requests:
                          description: 'What the container is guaranteed, such as `cpu: 100m`.'
                          type: object
                          additionalProperties:
                            x-kubernetes-preserve-unknown-fields: true
                            minimum: 0
                            pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                        limits:
                          description: 'The most that the container may use, such as `memory: 512Mi`.'
                          type: object
                          additionalProperties:
                            x-kubernetes-preserve-unknown-fields: true
                            minimum: 0
                            pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                    volume:
                      description: SQLite on the claim data-<name>-sketchlog-0. One that exists is used as it is. The operator never deletes it.
                      type: object
                      properties:
                        size:
                          description: The size of the claim. Raising it grows the claim, if its class allows.
                          x-kubernetes-preserve-unknown-fields: true
                          default: 1Gi
                          minimum: 0
                          pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                        storageClassName:
                          description: The class of a new claim. Left out, the default class; empty, no class.
                          type: string
                          maxLength: 253
                          pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)?$
                    database:
                      description: PostgreSQL in place of the store and its claim, for any number of replicas. Each cluster needs a database or schema of its own.
                      type: object
                      required: [uriSecretRef]
                      properties:
                        uriSecretRef:
                          description: Where the database's URI is kept, such as postgresql://user:password@host:5432/database.
                          type: object
                          required: [name, key]
                          properties:
                            name:
                              description: A Secret in the cluster's namespace.
                              type: string
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            key:
                              description: A key of that Secret.
                              type: string
                              maxLength: 253
                              pattern: ^[-._a-zA-Z0-9]+$
                        caSecretRef:
                          description: Where the certificate of the database's private CA is kept, as PEM. With it, sslmode is verify-full unless the URI has one.
                          type: object
                          required: [name, key]
                          properties:
                            name:
                              description: A Secret in the cluster's namespace.
                              type: string
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            key:
                              description: A key of that Secret.
                              type: string
                              maxLength: 253
                              pattern: ^[-._a-zA-Z0-9]+$
                backup:
                  description: >-
                    Copies the store's file to an S3 bucket all the time. A store whose claim is empty restores itself
                    from there before it serves. Not with storage.ephemeral or storage.database.
                  type: object
                  required: [url]
                  properties:
                    url:
                      description: Such as s3://bucket/prefix. This cluster's copies go under <namespace>/<name> there.
                      type: string
                      maxLength: 512
                      pattern: ^s3://[a-z0-9][-._a-z0-9]*(/[-_=+@A-Za-z0-9][-._=+@A-Za-z0-9]*)*/?$
                    endpoint:
                      description: For a store other than Amazon's, such as https://minio.example.com:9000.
                      type: string
                      maxLength: 512
                      pattern: ^(https?://([-.A-Za-z0-9]+|\[[:0-9A-Fa-f]+\])(:[0-9]{1,5})?(/[-._A-Za-z0-9]*)*)?$
                    region:
                      description: The bucket's region. Empty means the Secret's AWS_REGION; without that Amazon is asked, or with an endpoint it is us-east-1.
                      type: string
                      maxLength: 64
                      pattern: ^[-_A-Za-z0-9]*$
                    secretName:
                      description: >-
                        A Secret whose keys become variables, such as AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.
                        Without it, the credentials come from the pods' service account.
                      type: string
                      maxLength: 253
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)?$
                    caSecretRef:
                      description: Where the certificate of the endpoint's private CA is kept, as PEM.
                      type: object
                      required: [name, key]
                      properties:
                        name:
                          description: A Secret in the cluster's namespace.
                          type: string
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        key:
                          description: A key of that Secret.
                          type: string
                          maxLength: 253
                          pattern: ^[-._a-zA-Z0-9]+$
                    retention:
                      description: How far back a restore can go, in days, hours and minutes, such as 30d or 12h. An m is a minute.
                      type: string
                      default: 168h
                      pattern: ^([1-9][0-9]{0,3}d([0-9]{1,2}h)?|[1-9][0-9]{0,4}h([0-9]{1,2}m)?|[1-9][0-9]{0,4}m)(0s)?$
                    image:
                      description: An image with cp and a static /usr/local/bin/litestream. Empty means the makers' 0.5.18.
                      type: string
                    resources:
                      description: Requests and limits of the containers that copy and restore. By default 20m and 96Mi, with limits of 1 CPU and 512Mi.
                      type: object
                      properties:
                        requests:
                          description: 'What the container is guaranteed, such as `cpu: 100m`.'
                          type: object
                          additionalProperties:
                            x-kubernetes-preserve-unknown-fields: true
                            minimum: 0
                            pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                        limits:
                          description: 'The most that the container may use, such as `memory: 512Mi`.'
                          type: object
                          additionalProperties:
                            x-kubernetes-preserve-unknown-fields: true
                            minimum: 0
                            pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                restoreFrom:
                  description: >-
                    Fills a new cluster's empty claim from the copy of another cluster, or from an older one. It has no effect
                    on a claim that has data. Needs backup, whose bucket and credentials it uses.
                  type: object
                  properties:
                    cluster:
                      description: The name of the cluster that made the copies. By default this cluster's name.
                      type: string
                      maxLength: 63
                      pattern: ^([a-z]([-a-z0-9]*[a-z0-9])?)?$
                    namespace:
                      description: That cluster's namespace. By default this cluster's namespace.
                      type: string
                      maxLength: 63
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?)?$
                    time:
                      description: Take the copies as they were at this time, such as 2026-01-31T12:00:00Z. By default the latest.
                      type: string
                      format: date-time
                      pattern: ^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}(\.[0-9]{1,9})?(Z|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                service:
                  description: Extra metadata for the Service.
                  type: object
                  properties:
                    labels:
                      description: Labels to add. They never override the operator's own.
                      type: object
                      additionalProperties:
                        type: string
                    annotations:
                      description: Annotations to add, such as a load balancer's settings.
                      type: object
                      additionalProperties:
                        type: string
                podTemplate:
                  description: >-
                    A strategic-merge patch on the pod templates, for scheduling, pull secrets, variables, probes, sidecars or a
                    service account. Settings of the pod reach both the servers' and the store's. The containers are named
                    sketchlog and store, and a new one goes to the servers.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                commonLabels:
                  description: Labels for every child, pod and claim. They never override the operator's own. A change restarts the pods.
                  type: object
                  additionalProperties:
                    type: string
                commonAnnotations:
                  description: Annotations for every child and claim. They do not reach the pods, so a change restarts none.
                  type: object
                  additionalProperties:
                    type: string
                disruptionBudget:
                  description: Adds a PodDisruptionBudget for the servers. By default one may be unavailable.
                  type: object
                  x-kubernetes-validations:
                    - rule: "!has(self.maxUnavailable) || !has(self.minAvailable)"
                      message: set only one of maxUnavailable and minAvailable
                  properties:
                    maxUnavailable:
                      description: Servers that evictions may leave unavailable, as a number or a percentage.
                      x-kubernetes-int-or-string: true
                      minimum: 0
                      maximum: 2147483647
                      pattern: ^(100|[1-9]?[0-9])%$
                    minAvailable:
                      description: Servers that evictions must leave available, as a number or a percentage.
                      x-kubernetes-int-or-string: true
                      minimum: 0
                      maximum: 2147483647
                      pattern: ^(100|[1-9]?[0-9])%$
                ingress:
                  description: Adds an Ingress that publishes /v1 and /health, and nothing else.
                  type: object
                  properties:
                    host:
                      description: The host name, which may start with `*.`. Empty means any.
                      type: string
                      maxLength: 253
                      pattern: ^((\*\.)?[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)?$
                    className:
                      description: The IngressClass. Empty means the default one.
                      type: string
                      maxLength: 253
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)?$
                    tlsSecretName:
                      description: A Secret with the host's certificate. Empty means no TLS.
                      type: string
                      maxLength: 253
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)?$
                    annotations:
                      description: Annotations to add, such as the ingress controller's settings.
                      type: object
                      additionalProperties:
                        type: string
                httpRoute:
                  description: Adds a Gateway API HTTPRoute that publishes /v1 and /health, and nothing else.
                  type: object
                  properties:
                    parentRefs:
                      description: The Gateways to attach to.
                      type: array
                      maxItems: 32
                      items:
                        type: object
                        required: [name]
                        properties:
                          name: {description: The parent's name., type: string, minLength: 1, maxLength: 253}
                          namespace:
                            description: Its namespace, if not the cluster's.
                            type: string
                            maxLength: 63
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          sectionName:
                            description: One of its listeners.
                            type: string
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          port: {description: One of its ports., type: integer, format: int32, minimum: 1, maximum: 65535}
                          group: {description: "Its API group, if it is no Gateway.", type: string, maxLength: 253}
                          kind: {description: "Its kind, if it is no Gateway.", type: string, minLength: 1, maxLength: 63}
                    hostnames:
                      description: Host names, which may start with `*.`. None means all of the Gateway's.
                      type: array
                      maxItems: 16
                      items:
                        type: string
                        maxLength: 253
                        pattern: ^(\*\.)?[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                networkPolicy:
                  description: Adds a NetworkPolicy for the servers and the store. Only the cluster's own pods can reach the store.
                  type: object
                  properties:
                    from:
                      description: Who may reach the servers, as in a NetworkPolicy. By default every pod of the cluster's namespace.
                      type: array
                      items:
                        type: object
                        properties:
                          podSelector:
                            description: Pods, in the cluster's namespace unless namespaceSelector is set.
                            type: object
                            properties:
                              matchLabels:
                                description: Labels that must all be there.
                                type: object
                                additionalProperties:
                                  type: string
                              matchExpressions:
                                description: Conditions that must all hold.
                                type: array
                                items:
                                  type: object
                                  required: [key, operator]
                                  properties:
                                    key: {description: The label., type: string}
                                    operator: {description: How to compare it., type: string, enum: [In, NotIn, Exists, DoesNotExist]}
                                    values: {description: For In and NotIn., type: array, items: {type: string}}
                          namespaceSelector:
                            description: Namespaces. Empty means all.
                            type: object
                            properties:
                              matchLabels:
                                description: Labels that must all be there.
                                type: object
                                additionalProperties:
                                  type: string
                              matchExpressions:
                                description: Conditions that must all hold.
                                type: array
                                items:
                                  type: object
                                  required: [key, operator]
                                  properties:
                                    key: {description: The label., type: string}
                                    operator: {description: How to compare it., type: string, enum: [In, NotIn, Exists, DoesNotExist]}
                                    values: {description: For In and NotIn., type: array, items: {type: string}}
                          ipBlock:
                            description: Addresses. Not with a selector.
                            type: object
                            required: [cidr]
                            properties:
                              cidr: {description: A range such as 10.0.0.0/8., type: string}
                              except: {description: Ranges within it to leave out., type: array, items: {type: string}}
                monitoring:
                  description: Adds a Prometheus Operator ServiceMonitor that scrapes each server once.
                  type: object
                  properties:
                    interval:
                      description: The time between scrapes, such as 30s or 1m.
                      type: string
                      default: 30s
                      maxLength: 32
                      pattern: ^([1-9][0-9]*h([0-9]+m)?([0-9]+s)?|[1-9][0-9]*m([0-9]+s)?|[1-9][0-9]*m?s)$
                    labels:
                      description: Labels to add, such as those by which your Prometheus selects its monitors.
                      type: object
                      additionalProperties:
                        type: string
                    streams:
                      description: The streams whose latencies it also scrapes, as native histograms and with the main token.
                      type: array
                      maxItems: 100
                      items:
                        type: object
                        required: [namespace]
                        properties:
                          namespace:
                            description: A SketchLog namespace. That of /v1/streams is default.
                            type: string
                            maxLength: 255
                            pattern: ^[^/*]+$
                          prefix:
                            description: Only the streams whose ids start with this.
                            type: string
                            maxLength: 255
                patches:
                  description: Strategic-merge patches on the children, for what has no field of its own. They apply in order.
                  type: array
                  maxItems: 50
                  items:
                    type: object
                    required: [kind, patch]
                    properties:
                      kind:
                        description: The child's kind. No child is a StatefulSet, so the operator refuses that one and says which edit to make.
                        type: string
                        enum: [ConfigMap, Deployment, StatefulSet, Service, PodDisruptionBudget, Ingress, HTTPRoute, NetworkPolicy, ServiceMonitor]
                      name:
                        description: The child's full name. By default <name>-sketchlog, or <name>-config for a ConfigMap.
                        type: string
                      patch:
                        description: The fields to merge. They cannot change a child's identity, owner, selector or the operator's labels.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
            status:
              description: What the operator last saw.
              type: object
              # Without this, kstatus takes a cluster that has no status yet for a ready one.
              default: {}
              properties:
                phase:
                  description: Ready, Pending (on its way) or Error (needs a person).
                  type: string
                message:
                  description: The state in words. For an Error, the object and the cause.
                  type: string
                lastReconcileTime:
                  description: When a reconcile last changed something, or the last heartbeat.
                  type: string
                  format: date-time
                observedGeneration:
                  description: The generation that this status describes; -1 before the first reconcile.
                  type: integer
                  format: int64
                  default: -1
                replicas:
                  description: Server pods that exist.
                  type: integer
                  format: int32
                readyReplicas:
                  description: Server pods that are ready.
                  type: integer
                  format: int32
                selector:
                  description: The server pods' label selector, for the scale subresource.
                  type: string
                warnings:
                  description: Settings that are allowed but unlikely to do what you want.
                  type: array
                  items:
                    type: string
                warningCount:
                  description: How many warnings there are, for the wide output of kubectl get.
                  type: integer
                  format: int32
                claim:
                  description: The claim that has the streams, once it has been seen bound. It tells a lost claim from a new cluster.
                  type: string
                storageUsed:
                  description: It says volume or database, once the cluster has served from that. With keepData, it then refuses a blank one.
                  type: string
                lastFill:
                  description: With backup, what last filled this cluster's empty claim.
                  type: object
                  properties:
                    reason:
                      description: StartedEmpty, Restored, or TookIn for the streams of an earlier release.
                      type: string
                    message:
                      description: When it happened, and up to which time the store got its events.
                      type: string
                    source:
                      description: The copy and the time that restoreFrom named, if that was the source.
                      type: string
                accepted:
                  description: What is in force. While an edit is held back or refused, the children are kept as this says.
                  type: object
                  properties:
                    spec:
                      description: The last spec that was accepted, as JSON.
                      type: string
                    children:
                      description: Written by earlier releases in the place of spec. The children as they were last applied, as JSON.
                      type: string
                    lastReplicas:
                      description: Written by earlier releases. At 0 replicas, the number before.
                      type: integer
                      format: int32
                    defaultGossip:
                      description: Written by earlier releases. True for a mesh that runs without the operator's gossip settings.
                      type: boolean
                    move:
                      description: Written by earlier releases, while the streams move to another number of shards.
                      type: object
                      properties:
                        from:
                          description: The number of shards before, or 0 for one server without sharding.
                          type: integer
                          format: int32
                        to:
                          description: The number of shards afterwards, unless the move is cancelled.
                          type: integer
                          format: int32
                        step:
                          description: Starting, Moving, Switching or Finishing.
                          type: string
                conditions:
                  description: Ready always; Reconciling while Pending; Stalled while in Error; Held while a change is held back.
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type:
                        description: Ready, Reconciling, Stalled or Held.
                        type: string
                      status:
                        description: True or False.
                        type: string
                      reason:
                        description: The cause, as one word for programs.
                        type: string
                      message:
                        description: The cause, for people.
                        type: string
                      observedGeneration:
                        description: The generation that this condition describes.
                        type: integer
                        format: int64
                      lastTransitionTime:
                        description: When the condition's status last changed.
                        type: string
                        format: date-time

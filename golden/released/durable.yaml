---
apiVersion: v1
data:
  SKETCHLOG_MAX_STREAMS: "1000"
  SKETCHLOG_NAMESPACE_QUOTA_MB: "127"
  SKETCHLOG_NAMESPACE_TOKENS: "{\"\\u0000\\u2205\": [\"/\"]}"
  SKETCHLOG_PEER_ADDRESS: "durable-sketchlog-{}.durable-peers.default.svc:7655"
  UVICORN_TIMEOUT_GRACEFUL_SHUTDOWN: "5"
  alpha: "0.01"
  max_streams: "1000"
  retention_days: "7"
  sketch_type: ddsketch
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/component: server
    app.kubernetes.io/instance: durable
    app.kubernetes.io/managed-by: sketchlog-operator
    app.kubernetes.io/name: sketchlog
    sketchlog-cluster: durable
  name: durable-config
  namespace: default
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  labels:
    app.kubernetes.io/component: server
    app.kubernetes.io/instance: durable
    app.kubernetes.io/managed-by: sketchlog-operator
    app.kubernetes.io/name: sketchlog
    sketchlog-cluster: durable
  name: durable-sketchlog
  namespace: default
spec:
  persistentVolumeClaimRetentionPolicy:
    whenDeleted: Retain
    whenScaled: Retain
  podManagementPolicy: Parallel
  replicas: 1
  selector:
    matchLabels:
      sketchlog-cluster: durable
      sketchlog.io/workload: statefulset
  serviceName: durable-peers
  template:
    metadata:
      annotations:
        sketchlog.io/config-hash: "86c6ec0930360ea0"
      labels:
        app.kubernetes.io/component: server
        app.kubernetes.io/instance: durable
        app.kubernetes.io/managed-by: sketchlog-operator
        app.kubernetes.io/name: sketchlog
        sketchlog-cluster: durable
        sketchlog.io/workload: statefulset
    spec:
      automountServiceAccountToken: false
      containers:
        - command:
            - python
            - /scripts/launch.py
          env:
            - name: SKETCHLOG_HOST
              value: "0.0.0.0"
            - name: SKETCHLOG_PORT
              value: "8000"
            - name: SKETCHLOG_AUTH_TOKEN
              valueFrom:
                secretKeyRef:
                  key: token
                  name: durable
            - name: SKETCHLOG_NAMESPACE_TOKENS
              valueFrom:
                secretKeyRef:
                  key: teams
                  name: durable
            - name: SKETCHLOG_SHARD
              valueFrom:
                fieldRef:
                  apiVersion: v1
                  fieldPath: metadata.name
            - name: UVICORN_HEADERS
              value: "x-sketchlog-pod:default/$(SKETCHLOG_SHARD)"
            - name: SKETCHLOG_DB_URI
              value: "sqlite+aiosqlite:////data/sketchlog.db"
            - name: SKETCHLOG_MEMORY_LIMIT_BYTES
              valueFrom:
                resourceFieldRef:
                  divisor: "1"
                  resource: limits.memory
          envFrom:
            - configMapRef:
                name: durable-config
          image: ghcr.io/sbalavignesh123/sketchlog:1.2.5
          imagePullPolicy: IfNotPresent
          livenessProbe:
            failureThreshold: 6
            httpGet:
              path: /health
              port: http
            periodSeconds: 10
            timeoutSeconds: 5
          name: sketchlog
          ports:
            - containerPort: 8000
              name: http
              protocol: TCP
            - containerPort: 7654
              name: grpc
              protocol: TCP
          readinessProbe:
            failureThreshold: 2
            httpGet:
              path: /ready
              port: http
            periodSeconds: 2
            timeoutSeconds: 5
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
                - ALL
            readOnlyRootFilesystem: true
          startupProbe:
            failureThreshold: 600
            httpGet:
              path: /health
              port: http
            periodSeconds: 1
            timeoutSeconds: 2
          volumeMounts:
            - mountPath: /tmp
              name: tmp
            - mountPath: /data
              name: data
            - mountPath: /scripts
              name: sketchlog-scripts
              readOnly: true
      enableServiceLinks: false
      securityContext:
        fsGroup: 10001
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: default
      volumes:
        - emptyDir: {}
          name: tmp
        - configMap:
            name: durable-scripts
          name: sketchlog-scripts
  updateStrategy:
    rollingUpdate:
      partition: 0
    type: RollingUpdate
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes:
          - ReadWriteOnce
        resources:
          requests:
            storage: 1Gi
---
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/component: server
    app.kubernetes.io/instance: durable
    app.kubernetes.io/managed-by: sketchlog-operator
    app.kubernetes.io/name: sketchlog
    sketchlog-cluster: durable
  name: durable-sketchlog
  namespace: default
spec:
  ports:
    - name: http
      port: 8080
      protocol: TCP
      targetPort: http
    - name: grpc
      port: 7654
      protocol: TCP
      targetPort: grpc
  publishNotReadyAddresses: true
  selector:
    sketchlog-cluster: durable
  type: ClusterIP
---
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/component: peers
    app.kubernetes.io/instance: durable
    app.kubernetes.io/managed-by: sketchlog-operator
    app.kubernetes.io/name: sketchlog
    sketchlog-cluster: durable
  name: durable-peers
  namespace: default
spec:
  clusterIP: None
  ports:
    - name: http
      port: 8000
      protocol: TCP
      targetPort: http
  publishNotReadyAddresses: true
  selector:
    sketchlog-cluster: durable
    sketchlog.io/workload: statefulset
---
apiVersion: v1
data:
  additions.py: |-
    (templates/launcher/additions.py)
  auth.py: |-
    (templates/launcher/auth.py)
  bucket.py: |-
    (templates/launcher/bucket.py)
  control.py: |-
    (templates/launcher/control.py)
  coordinator.py: |-
    (templates/launcher/coordinator.py)
  database.py: |-
    (templates/launcher/database.py)
  faults.py: |-
    (templates/launcher/faults.py)
  forwarding.py: |-
    (templates/launcher/forwarding.py)
  freshness.py: |-
    (templates/launcher/freshness.py)
  homes.py: |-
    (templates/launcher/homes.py)
  launch.py: |-
    (templates/launcher/launch.py)
  layout.py: |-
    (templates/launcher/layout.py)
  makers.py: |-
    (templates/launcher/makers.py)
  metrics.py: |-
    (templates/launcher/metrics.py)
  mover.py: |-
    (templates/launcher/mover.py)
  peers.py: |-
    (templates/launcher/peers.py)
  receipt.py: |-
    (templates/launcher/receipt.py)
  replicate.py: |-
    (templates/launcher/replicate.py)
  replies.py: |-
    (templates/launcher/replies.py)
  restore.py: |-
    (templates/launcher/restore.py)
  rows.py: |-
    (templates/launcher/rows.py)
  serve.py: |-
    (templates/launcher/serve.py)
  shard.py: |-
    (templates/launcher/shard.py)
  store.py: |-
    (templates/launcher/store.py)
  uploader.py: |-
    (templates/launcher/uploader.py)
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/component: server
    app.kubernetes.io/instance: durable
    app.kubernetes.io/managed-by: sketchlog-operator
    app.kubernetes.io/name: sketchlog
    sketchlog-cluster: durable
  name: durable-scripts
  namespace: default

# warning: spec.maxStreams: a mesh of more than 1000 streams takes minutes to agree, or never does; use spec.sharding
# warning: spec.mesh: after a restart, a pod's saved streams are missing from other pods' query results until that pod gets a request for them; set spec.keepData
# warning: spec.storage: saving 2000 streams can take 55 s, and a pod that stops is killed after 30 s, which loses events; set spec.keepData
---
apiVersion: v1
data:
  SKETCHLOG_MAX_MESH_PAYLOAD_BYTES: "524288"
  SKETCHLOG_MAX_STREAMS: "2000"
  SKETCHLOG_NAMESPACE_QUOTA_MB: "254"
  SKETCHLOG_NAMESPACE_TOKENS: "{\"\\u0000\\u2205\": [\"/\"]}"
  SKETCHLOG_SYNC_INTERVAL: "0.5"
  UVICORN_TIMEOUT_GRACEFUL_SHUTDOWN: "5"
  alpha: "0.01"
  max_streams: "2000"
  retention_days: "7"
  sketch_type: ddsketch
kind: ConfigMap
metadata:
  annotations:
    sketchlog.io/gossip: tuned
  labels:
    app.kubernetes.io/component: server
    app.kubernetes.io/instance: metrics
    app.kubernetes.io/managed-by: sketchlog-operator
    app.kubernetes.io/name: sketchlog
    sketchlog-cluster: metrics
  name: metrics-config
  namespace: default
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  annotations:
    sketchlog.io/gossip: tuned
  labels:
    app.kubernetes.io/component: server
    app.kubernetes.io/instance: metrics
    app.kubernetes.io/managed-by: sketchlog-operator
    app.kubernetes.io/name: sketchlog
    sketchlog-cluster: metrics
  name: metrics-sketchlog
  namespace: default
spec:
  persistentVolumeClaimRetentionPolicy:
    whenDeleted: Retain
    whenScaled: Retain
  podManagementPolicy: Parallel
  replicas: 3
  selector:
    matchLabels:
      sketchlog-cluster: metrics
      sketchlog.io/workload: statefulset
  serviceName: metrics-peers
  template:
    metadata:
      annotations:
        sketchlog.io/config-hash: "32dac75bb1ae74b5"
      labels:
        app.kubernetes.io/component: server
        app.kubernetes.io/instance: metrics
        app.kubernetes.io/managed-by: sketchlog-operator
        app.kubernetes.io/name: sketchlog
        sketchlog-cluster: metrics
        sketchlog.io/workload: statefulset
    spec:
      automountServiceAccountToken: false
      containers:
        - env:
            - name: SKETCHLOG_HOST
              value: "0.0.0.0"
            - name: SKETCHLOG_PORT
              value: "8000"
            - name: SKETCHLOG_AUTH_TOKEN
              valueFrom:
                secretKeyRef:
                  key: token
                  name: metrics
            - name: SKETCHLOG_NODE_ID
              valueFrom:
                fieldRef:
                  apiVersion: v1
                  fieldPath: metadata.name
            - name: SKETCHLOG_ADVERTISED_ADDRESS
              value: "http://$(SKETCHLOG_NODE_ID).metrics-peers.default.svc:8000"
            - name: SKETCHLOG_PEERS
              value: "http://metrics-sketchlog-0.metrics-peers.default.svc:8000,http://metrics-sketchlog-1.metrics-peers.default.svc:8000,http://metrics-sketchlog-2.metrics-peers.default.svc:8000"
            - name: SKETCHLOG_PEER_ALLOWLIST
              value: "http://metrics-sketchlog-0.metrics-peers.default.svc:8000,http://metrics-sketchlog-1.metrics-peers.default.svc:8000,http://metrics-sketchlog-2.metrics-peers.default.svc:8000,http://metrics-sketchlog-3.metrics-peers.default.svc:8000,http://metrics-sketchlog-4.metrics-peers.default.svc:8000,http://metrics-sketchlog-5.metrics-peers.default.svc:8000,http://metrics-sketchlog-6.metrics-peers.default.svc:8000,http://metrics-sketchlog-7.metrics-peers.default.svc:8000,http://metrics-sketchlog-8.metrics-peers.default.svc:8000,http://metrics-sketchlog-9.metrics-peers.default.svc:8000,http://metrics-sketchlog-10.metrics-peers.default.svc:8000,http://metrics-sketchlog-11.metrics-peers.default.svc:8000,http://metrics-sketchlog-12.metrics-peers.default.svc:8000,http://metrics-sketchlog-13.metrics-peers.default.svc:8000,http://metrics-sketchlog-14.metrics-peers.default.svc:8000,http://metrics-sketchlog-15.metrics-peers.default.svc:8000,http://metrics-sketchlog-16.metrics-peers.default.svc:8000,http://metrics-sketchlog-17.metrics-peers.default.svc:8000,http://metrics-sketchlog-18.metrics-peers.default.svc:8000,http://metrics-sketchlog-19.metrics-peers.default.svc:8000,http://metrics-sketchlog-20.metrics-peers.default.svc:8000,http://metrics-sketchlog-21.metrics-peers.default.svc:8000,http://metrics-sketchlog-22.metrics-peers.default.svc:8000,http://metrics-sketchlog-23.metrics-peers.default.svc:8000,http://metrics-sketchlog-24.metrics-peers.default.svc:8000,http://metrics-sketchlog-25.metrics-peers.default.svc:8000,http://metrics-sketchlog-26.metrics-peers.default.svc:8000,http://metrics-sketchlog-27.metrics-peers.default.svc:8000,http://metrics-sketchlog-28.metrics-peers.default.svc:8000,http://metrics-sketchlog-29.metrics-peers.default.svc:8000,http://metrics-sketchlog-30.metrics-peers.default.svc:8000,http://metrics-sketchlog-31.metrics-peers.default.svc:8000,http://metrics-sketchlog-32.metrics-peers.default.svc:8000,http://metrics-sketchlog-33.metrics-peers.default.svc:8000,http://metrics-sketchlog-34.metrics-peers.default.svc:8000,http://metrics-sketchlog-35.metrics-peers.default.svc:8000,http://metrics-sketchlog-36.metrics-peers.default.svc:8000,http://metrics-sketchlog-37.metrics-peers.default.svc:8000,http://metrics-sketchlog-38.metrics-peers.default.svc:8000,http://metrics-sketchlog-39.metrics-peers.default.svc:8000,http://metrics-sketchlog-40.metrics-peers.default.svc:8000,http://metrics-sketchlog-41.metrics-peers.default.svc:8000,http://metrics-sketchlog-42.metrics-peers.default.svc:8000,http://metrics-sketchlog-43.metrics-peers.default.svc:8000,http://metrics-sketchlog-44.metrics-peers.default.svc:8000,http://metrics-sketchlog-45.metrics-peers.default.svc:8000,http://metrics-sketchlog-46.metrics-peers.default.svc:8000,http://metrics-sketchlog-47.metrics-peers.default.svc:8000,http://metrics-sketchlog-48.metrics-peers.default.svc:8000,http://metrics-sketchlog-49.metrics-peers.default.svc:8000"
            - name: SKETCHLOG_CLUSTER_SECRET
              valueFrom:
                secretKeyRef:
                  key: mesh
                  name: metrics
            - name: SKETCHLOG_DB_URI
              value: "sqlite+aiosqlite:////data/sketchlog.db"
          envFrom:
            - configMapRef:
                name: metrics-config
          image: ghcr.io/sbalavignesh123/sketchlog:1.2.4
          imagePullPolicy: IfNotPresent
          lifecycle:
            preStop:
              sleep:
                seconds: 5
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
            httpGet:
              path: /ready
              port: http
            periodSeconds: 5
            timeoutSeconds: 3
          resources:
            limits:
              memory: 1Gi
            requests:
              cpu: 100m
              memory: 512Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
                - ALL
            readOnlyRootFilesystem: true
          startupProbe:
            failureThreshold: 90
            httpGet:
              path: /health
              port: http
            periodSeconds: 2
            timeoutSeconds: 2
          volumeMounts:
            - mountPath: /tmp
              name: tmp
            - mountPath: /data
              name: data
      enableServiceLinks: false
      securityContext:
        fsGroup: 10001
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: default
      topologySpreadConstraints:
        - labelSelector:
            matchLabels:
              sketchlog-cluster: metrics
          maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
      volumes:
        - emptyDir: {}
          name: tmp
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
    app.kubernetes.io/instance: metrics
    app.kubernetes.io/managed-by: sketchlog-operator
    app.kubernetes.io/name: sketchlog
    sketchlog-cluster: metrics
  name: metrics-sketchlog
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
  selector:
    sketchlog-cluster: metrics
  type: ClusterIP
---
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/component: peers
    app.kubernetes.io/instance: metrics
    app.kubernetes.io/managed-by: sketchlog-operator
    app.kubernetes.io/name: sketchlog
    sketchlog-cluster: metrics
  name: metrics-peers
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
    sketchlog-cluster: metrics
    sketchlog.io/workload: statefulset

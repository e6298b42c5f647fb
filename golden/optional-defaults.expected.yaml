# warning: spec.networkPolicy: it lets in only this namespace; list an ingress controller, a Prometheus or clients that are elsewhere in from
# warning: spec.httpRoute: with no parentRefs, no Gateway serves the route
---
apiVersion: v1
data:
  SKETCHLOG_MAX_STREAMS: "1000"
  SKETCHLOG_MAX_STREAMS_PER_NAMESPACE: "0"
  SKETCHLOG_RETENTION_DAYS: "7"
  alpha: "0.01"
  max_streams: "1000"
  retention_days: "7"
  sketch_type: ddsketch
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/component: server
    app.kubernetes.io/instance: optional-defaults
    app.kubernetes.io/managed-by: sketchlog-operator
    app.kubernetes.io/name: sketchlog
    sketchlog-cluster: optional-defaults
  name: optional-defaults-config
  namespace: default
---
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    app.kubernetes.io/component: server
    app.kubernetes.io/instance: optional-defaults
    app.kubernetes.io/managed-by: sketchlog-operator
    app.kubernetes.io/name: sketchlog
    sketchlog-cluster: optional-defaults
  name: optional-defaults-sketchlog
  namespace: default
spec:
  replicas: 1
  selector:
    matchLabels:
      sketchlog-cluster: optional-defaults
  strategy:
    rollingUpdate:
      maxSurge: 25%
      maxUnavailable: 0
    type: RollingUpdate
  template:
    metadata:
      annotations:
        sketchlog.io/config-hash: bed09e434cf4b1a0
        sketchlog.io/launcher-hash: (its hash)
      labels:
        app.kubernetes.io/component: server
        app.kubernetes.io/instance: optional-defaults
        app.kubernetes.io/managed-by: sketchlog-operator
        app.kubernetes.io/name: sketchlog
        sketchlog-cluster: optional-defaults
        sketchlog.io/workload: servers
    spec:
      automountServiceAccountToken: false
      containers:
      - command:
        - python
        - /scripts/launcher.pyz
        - server
        env:
        - name: SKETCHLOG_PORT
          value: "8000"
        - name: SKETCHLOG_CLUSTER
          value: default/optional-defaults
        - name: SKETCHLOG_STORE_ADDRESS
          value: optional-defaults-store:7655
        - name: SKETCHLOG_MEMORY_LIMIT_BYTES
          valueFrom:
            resourceFieldRef:
              divisor: "1"
              resource: limits.memory
        - name: SKETCHLOG_TOKEN_FILE
          value: /sketchlog-token/token
        envFrom:
        - configMapRef:
            name: optional-defaults-config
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
        - mountPath: /scripts
          name: sketchlog-scripts
          readOnly: true
        - mountPath: /sketchlog-token
          name: sketchlog-token
          readOnly: true
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: default
      terminationGracePeriodSeconds: 100
      volumes:
      - emptyDir: {}
        name: tmp
      - configMap:
          name: optional-defaults-scripts
        name: sketchlog-scripts
      - name: sketchlog-token
        secret:
          items:
          - key: token
            path: token
          secretName: optional-defaults-token
---
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/component: server
    app.kubernetes.io/instance: optional-defaults
    app.kubernetes.io/managed-by: sketchlog-operator
    app.kubernetes.io/name: sketchlog
    sketchlog-cluster: optional-defaults
  name: optional-defaults-sketchlog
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
    sketchlog-cluster: optional-defaults
  type: ClusterIP
---
apiVersion: v1
binaryData:
  launcher.pyz: (templates/launcher)
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/component: server
    app.kubernetes.io/instance: optional-defaults
    app.kubernetes.io/managed-by: sketchlog-operator
    app.kubernetes.io/name: sketchlog
    sketchlog-cluster: optional-defaults
  name: optional-defaults-scripts
  namespace: default
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  labels:
    app.kubernetes.io/component: store
    app.kubernetes.io/managed-by: sketchlog-operator
    app.kubernetes.io/name: sketchlog
    sketchlog-cluster: optional-defaults
  name: data-optional-defaults-sketchlog-0
  namespace: default
spec:
  accessModes:
  - ReadWriteOnce
  resources:
    requests:
      storage: 1Gi
---
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    app.kubernetes.io/component: store
    app.kubernetes.io/instance: optional-defaults
    app.kubernetes.io/managed-by: sketchlog-operator
    app.kubernetes.io/name: sketchlog
    sketchlog-cluster: optional-defaults
  name: optional-defaults-store
  namespace: default
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/component: store
      app.kubernetes.io/instance: optional-defaults
      sketchlog.io/workload: store
  strategy:
    type: Recreate
  template:
    metadata:
      annotations:
        sketchlog.io/launcher-hash: (its hash)
      labels:
        app.kubernetes.io/component: store
        app.kubernetes.io/instance: optional-defaults
        app.kubernetes.io/managed-by: sketchlog-operator
        app.kubernetes.io/name: sketchlog
        sketchlog.io/workload: store
    spec:
      automountServiceAccountToken: false
      containers:
      - command:
        - python
        - /scripts/launcher.pyz
        - store
        env:
        - name: SKETCHLOG_CLUSTER
          value: default/optional-defaults
        - name: SKETCHLOG_DATA_FOLDER
          value: /data
        - name: SKETCHLOG_LISTEN_PORT
          value: "7655"
        - name: SKETCHLOG_TOKEN_FILE
          value: /sketchlog-token/token
        - name: SKETCHLOG_PROBE_PORT
          value: "7656"
        envFrom:
        - configMapRef:
            name: optional-defaults-config
        image: ghcr.io/sbalavignesh123/sketchlog:1.2.5
        imagePullPolicy: IfNotPresent
        livenessProbe:
          failureThreshold: 6
          httpGet:
            path: /health
            port: probes
          periodSeconds: 10
          timeoutSeconds: 5
        name: store
        ports:
        - containerPort: 7655
          name: store
          protocol: TCP
        - containerPort: 7656
          name: probes
          protocol: TCP
        readinessProbe:
          failureThreshold: 2
          httpGet:
            path: /ready
            port: probes
          periodSeconds: 2
          timeoutSeconds: 5
        resources:
          limits:
            cpu: 500m
            memory: 256Mi
          requests:
            cpu: 50m
            memory: 64Mi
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
            port: probes
          periodSeconds: 1
          timeoutSeconds: 2
        volumeMounts:
        - mountPath: /tmp
          name: tmp
        - mountPath: /scripts
          name: sketchlog-scripts
          readOnly: true
        - mountPath: /sketchlog-token
          name: sketchlog-token
          readOnly: true
        - mountPath: /data
          name: data
      enableServiceLinks: false
      securityContext:
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: default
      volumes:
      - emptyDir: {}
        name: tmp
      - configMap:
          name: optional-defaults-scripts
        name: sketchlog-scripts
      - name: sketchlog-token
        secret:
          items:
          - key: token
            path: token
          secretName: optional-defaults-token
      - name: data
        persistentVolumeClaim:
          claimName: data-optional-defaults-sketchlog-0
---
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/component: store
    app.kubernetes.io/instance: optional-defaults
    app.kubernetes.io/managed-by: sketchlog-operator
    app.kubernetes.io/name: sketchlog
    sketchlog-cluster: optional-defaults
  name: optional-defaults-store
  namespace: default
spec:
  ports:
  - name: tcp-store
    port: 7655
    protocol: TCP
    targetPort: 7655
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/component: store
    app.kubernetes.io/instance: optional-defaults
    sketchlog.io/workload: store
  type: ClusterIP
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  labels:
    app.kubernetes.io/component: server
    app.kubernetes.io/instance: optional-defaults
    app.kubernetes.io/managed-by: sketchlog-operator
    app.kubernetes.io/name: sketchlog
    sketchlog-cluster: optional-defaults
  name: optional-defaults-sketchlog
  namespace: default
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      sketchlog-cluster: optional-defaults
  unhealthyPodEvictionPolicy: AlwaysAllow
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  labels:
    app.kubernetes.io/component: server
    app.kubernetes.io/instance: optional-defaults
    app.kubernetes.io/managed-by: sketchlog-operator
    app.kubernetes.io/name: sketchlog
    sketchlog-cluster: optional-defaults
  name: optional-defaults-sketchlog
  namespace: default
spec:
  ingress:
  - from:
    - podSelector:
        matchLabels:
          app.kubernetes.io/instance: optional-defaults
          app.kubernetes.io/managed-by: sketchlog-operator
  - from:
    - podSelector: {}
    ports:
    - port: http
      protocol: TCP
    - port: grpc
      protocol: TCP
  podSelector:
    matchLabels:
      app.kubernetes.io/instance: optional-defaults
      app.kubernetes.io/managed-by: sketchlog-operator
  policyTypes:
  - Ingress
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  labels:
    app.kubernetes.io/component: server
    app.kubernetes.io/instance: optional-defaults
    app.kubernetes.io/managed-by: sketchlog-operator
    app.kubernetes.io/name: sketchlog
    sketchlog-cluster: optional-defaults
    sketchlog.io/host-e3b0c44298fc1c14: "true"
    sketchlog.io/host-labels: "true"
  name: optional-defaults-sketchlog
  namespace: default
spec:
  rules:
  - http:
      paths:
      - backend:
          service:
            name: optional-defaults-sketchlog
            port:
              name: http
        path: /v1
        pathType: Prefix
      - backend:
          service:
            name: optional-defaults-sketchlog
            port:
              name: http
        path: /health
        pathType: Exact
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  labels:
    app.kubernetes.io/component: server
    app.kubernetes.io/instance: optional-defaults
    app.kubernetes.io/managed-by: sketchlog-operator
    app.kubernetes.io/name: sketchlog
    sketchlog-cluster: optional-defaults
  name: optional-defaults-sketchlog
  namespace: default
spec:
  rules:
  - backendRefs:
    - name: optional-defaults-sketchlog
      port: 8080
    matches:
    - path:
        type: PathPrefix
        value: /v1
    - path:
        type: Exact
        value: /health
    timeouts:
      request: 90s
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  labels:
    app.kubernetes.io/component: server
    app.kubernetes.io/instance: optional-defaults
    app.kubernetes.io/managed-by: sketchlog-operator
    app.kubernetes.io/name: sketchlog
    sketchlog-cluster: optional-defaults
  name: optional-defaults-sketchlog
  namespace: default
spec:
  endpoints:
  - interval: 30s
    path: /metrics
    port: http
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      app.kubernetes.io/component: server
      sketchlog-cluster: optional-defaults
  targetLabels:
  - sketchlog-cluster

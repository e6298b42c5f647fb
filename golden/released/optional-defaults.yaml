---
apiVersion: v1
data:
  SKETCHLOG_MAX_STREAMS: "1000"
  SKETCHLOG_NAMESPACE_QUOTA_MB: "127"
  UVICORN_TIMEOUT_GRACEFUL_SHUTDOWN: "5"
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
      maxSurge: "25%"
      maxUnavailable: 0
    type: RollingUpdate
  template:
    metadata:
      annotations:
        sketchlog.io/config-hash: "86c6ec0930360ea0"
      labels:
        app.kubernetes.io/component: server
        app.kubernetes.io/instance: optional-defaults
        app.kubernetes.io/managed-by: sketchlog-operator
        app.kubernetes.io/name: sketchlog
        sketchlog-cluster: optional-defaults
        sketchlog.io/workload: deployment
    spec:
      automountServiceAccountToken: false
      containers:
        - env:
            - name: SKETCHLOG_HOST
              value: "0.0.0.0"
            - name: SKETCHLOG_PORT
              value: "8000"
          envFrom:
            - configMapRef:
                name: optional-defaults-config
          image: sketchlog/sketchlog:latest
          imagePullPolicy: Always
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
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: default
      volumes:
        - emptyDir: {}
          name: tmp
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
    - interval: "30s"
      path: /metrics
      port: http
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      app.kubernetes.io/component: server
      sketchlog-cluster: optional-defaults
  targetLabels:
    - sketchlog-cluster

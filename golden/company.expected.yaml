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
  annotations:
    example.com/contact: 'team: metrics'
  labels:
    app.kubernetes.io/component: server
    app.kubernetes.io/instance: company
    app.kubernetes.io/managed-by: sketchlog-operator
    app.kubernetes.io/name: sketchlog
    example.com/cost-center: "42"
    sketchlog-cluster: company
  name: company-config
  namespace: default
---
apiVersion: apps/v1
kind: Deployment
metadata:
  annotations:
    example.com/contact: 'team: metrics'
  labels:
    app.kubernetes.io/component: server
    app.kubernetes.io/instance: company
    app.kubernetes.io/managed-by: sketchlog-operator
    app.kubernetes.io/name: sketchlog
    example.com/cost-center: "42"
    sketchlog-cluster: company
  name: company-sketchlog
  namespace: default
spec:
  replicas: 2
  selector:
    matchLabels:
      sketchlog-cluster: company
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
        app.kubernetes.io/instance: company
        app.kubernetes.io/managed-by: sketchlog-operator
        app.kubernetes.io/name: sketchlog
        example.com/cost-center: "42"
        sketchlog-cluster: company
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
          value: default/company
        - name: SKETCHLOG_STORE_ADDRESS
          value: company-store:7655
        - name: SKETCHLOG_MEMORY_LIMIT_BYTES
          valueFrom:
            resourceFieldRef:
              divisor: "1"
              resource: limits.memory
        - name: SKETCHLOG_TOKEN_FILE
          value: /sketchlog-token/token
        - name: SKETCHLOG_TEAMS_FILE
          value: /sketchlog-teams/teams
        envFrom:
        - configMapRef:
            name: company-config
        image: ghcr.io/sbalavignesh123/sketchlog:1.2.4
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
        resources:
          requests:
            cpu: 100m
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
        - mountPath: /sketchlog-teams
          name: sketchlog-teams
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
          name: company-scripts
        name: sketchlog-scripts
      - name: sketchlog-token
        secret:
          items:
          - key: token
            path: token
          secretName: admin
      - name: sketchlog-teams
        secret:
          items:
          - key: tokens
            path: teams
          secretName: teams
---
apiVersion: v1
kind: Service
metadata:
  annotations:
    example.com/contact: 'team: metrics'
  labels:
    app.kubernetes.io/component: server
    app.kubernetes.io/instance: company
    app.kubernetes.io/managed-by: sketchlog-operator
    app.kubernetes.io/name: sketchlog
    example.com/cost-center: "42"
    sketchlog-cluster: company
  name: company-sketchlog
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
    sketchlog-cluster: company
  type: ClusterIP
---
apiVersion: v1
binaryData:
  launcher.pyz: (templates/launcher)
kind: ConfigMap
metadata:
  annotations:
    example.com/contact: 'team: metrics'
  labels:
    app.kubernetes.io/component: server
    app.kubernetes.io/instance: company
    app.kubernetes.io/managed-by: sketchlog-operator
    app.kubernetes.io/name: sketchlog
    example.com/cost-center: "42"
    sketchlog-cluster: company
  name: company-scripts
  namespace: default
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  annotations:
    example.com/contact: 'team: metrics'
    sketchlog.io/common-annotations: example.com/contact
    sketchlog.io/common-labels: example.com/cost-center=42
  labels:
    app.kubernetes.io/component: store
    app.kubernetes.io/managed-by: sketchlog-operator
    app.kubernetes.io/name: sketchlog
    example.com/cost-center: "42"
    sketchlog-cluster: company
  name: data-company-sketchlog-0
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
  annotations:
    example.com/contact: 'team: metrics'
  labels:
    app.kubernetes.io/component: store
    app.kubernetes.io/instance: company
    app.kubernetes.io/managed-by: sketchlog-operator
    app.kubernetes.io/name: sketchlog
    example.com/cost-center: "42"
    sketchlog-cluster: company
  name: company-store
  namespace: default
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/component: store
      app.kubernetes.io/instance: company
      sketchlog.io/workload: store
  strategy:
    type: Recreate
  template:
    metadata:
      annotations:
        sketchlog.io/launcher-hash: (its hash)
      labels:
        app.kubernetes.io/component: store
        app.kubernetes.io/instance: company
        app.kubernetes.io/managed-by: sketchlog-operator
        app.kubernetes.io/name: sketchlog
        example.com/cost-center: "42"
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
          value: default/company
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
            name: company-config
        image: ghcr.io/sbalavignesh123/sketchlog:1.2.4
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
          name: company-scripts
        name: sketchlog-scripts
      - name: sketchlog-token
        secret:
          items:
          - key: token
            path: token
          secretName: admin
      - name: data
        persistentVolumeClaim:
          claimName: data-company-sketchlog-0
---
apiVersion: v1
kind: Service
metadata:
  annotations:
    example.com/contact: 'team: metrics'
  labels:
    app.kubernetes.io/component: store
    app.kubernetes.io/instance: company
    app.kubernetes.io/managed-by: sketchlog-operator
    app.kubernetes.io/name: sketchlog
    example.com/cost-center: "42"
    sketchlog-cluster: company
  name: company-store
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
    app.kubernetes.io/instance: company
    sketchlog.io/workload: store
  type: ClusterIP
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  annotations:
    example.com/contact: 'team: metrics'
  labels:
    app.kubernetes.io/component: server
    app.kubernetes.io/instance: company
    app.kubernetes.io/managed-by: sketchlog-operator
    app.kubernetes.io/name: sketchlog
    example.com/cost-center: "42"
    sketchlog-cluster: company
  name: company-sketchlog
  namespace: default
spec:
  minAvailable: 50%
  selector:
    matchLabels:
      sketchlog-cluster: company
  unhealthyPodEvictionPolicy: AlwaysAllow
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  annotations:
    example.com/contact: 'team: metrics'
  labels:
    app.kubernetes.io/component: server
    app.kubernetes.io/instance: company
    app.kubernetes.io/managed-by: sketchlog-operator
    app.kubernetes.io/name: sketchlog
    example.com/cost-center: "42"
    sketchlog-cluster: company
  name: company-sketchlog
  namespace: default
spec:
  ingress:
  - from:
    - podSelector:
        matchLabels:
          app.kubernetes.io/instance: company
          app.kubernetes.io/managed-by: sketchlog-operator
  - from:
    - namespaceSelector:
        matchExpressions:
        - key: team
          operator: Exists
    - ipBlock:
        cidr: 10.0.0.0/8
        except:
        - 10.1.0.0/16
    ports:
    - port: http
      protocol: TCP
    - port: grpc
      protocol: TCP
  podSelector:
    matchLabels:
      app.kubernetes.io/instance: company
      app.kubernetes.io/managed-by: sketchlog-operator
  policyTypes:
  - Ingress
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  annotations:
    cert-manager.io/cluster-issuer: internal
    example.com/contact: 'team: metrics'
  labels:
    app.kubernetes.io/component: server
    app.kubernetes.io/instance: company
    app.kubernetes.io/managed-by: sketchlog-operator
    app.kubernetes.io/name: sketchlog
    example.com/cost-center: "42"
    sketchlog-cluster: company
    sketchlog.io/host-aa449a6c288a9f87: "true"
    sketchlog.io/host-labels: "true"
  name: company-sketchlog
  namespace: default
spec:
  ingressClassName: traefik
  rules:
  - host: sketchlog.example.com
    http:
      paths:
      - backend:
          service:
            name: company-sketchlog
            port:
              name: http
        path: /v1
        pathType: Prefix
      - backend:
          service:
            name: company-sketchlog
            port:
              name: http
        path: /health
        pathType: Exact
  tls:
  - hosts:
    - sketchlog.example.com
    secretName: sketchlog-tls
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  annotations:
    example.com/contact: 'team: metrics'
  labels:
    app.kubernetes.io/component: server
    app.kubernetes.io/instance: company
    app.kubernetes.io/managed-by: sketchlog-operator
    app.kubernetes.io/name: sketchlog
    example.com/cost-center: "42"
    sketchlog-cluster: company
    sketchlog.io/host-47287a8f16ec75e6: "true"
    sketchlog.io/host-labels: "true"
  name: company-sketchlog
  namespace: default
spec:
  hostnames:
  - '*.example.com'
  parentRefs:
  - name: public
    namespace: gateways
    sectionName: https
  rules:
  - backendRefs:
    - name: company-sketchlog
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
  annotations:
    example.com/contact: 'team: metrics'
  labels:
    app.kubernetes.io/component: server
    app.kubernetes.io/instance: company
    app.kubernetes.io/managed-by: sketchlog-operator
    app.kubernetes.io/name: sketchlog
    example.com/cost-center: "42"
    release: prometheus
    sketchlog-cluster: company
  name: company-sketchlog
  namespace: default
spec:
  endpoints:
  - interval: 1m
    path: /metrics
    port: http
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      app.kubernetes.io/component: server
      sketchlog-cluster: company
  targetLabels:
  - sketchlog-cluster

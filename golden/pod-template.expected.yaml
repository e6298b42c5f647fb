# warning: spec.podTemplate: app.kubernetes.io/managed-by is left out, because the operator relies on its own value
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
    app.kubernetes.io/instance: custom
    app.kubernetes.io/managed-by: sketchlog-operator
    app.kubernetes.io/name: sketchlog
    sketchlog-cluster: custom
  name: custom-config
  namespace: default
---
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    app.kubernetes.io/component: server
    app.kubernetes.io/instance: custom
    app.kubernetes.io/managed-by: sketchlog-operator
    app.kubernetes.io/name: sketchlog
    sketchlog-cluster: custom
  name: custom-sketchlog
  namespace: default
spec:
  replicas: 1
  selector:
    matchLabels:
      sketchlog-cluster: custom
  strategy:
    rollingUpdate:
      maxSurge: 25%
      maxUnavailable: 0
    type: RollingUpdate
  template:
    metadata:
      annotations:
        prometheus.io/scrape: "true"
        sketchlog.io/config-hash: bed09e434cf4b1a0
        sketchlog.io/launcher-hash: (its hash)
      labels:
        app.kubernetes.io/component: server
        app.kubernetes.io/instance: custom
        app.kubernetes.io/managed-by: sketchlog-operator
        app.kubernetes.io/name: sketchlog
        sketchlog-cluster: custom
        sketchlog.io/workload: servers
        team: metrics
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
          value: default/custom
        - name: SKETCHLOG_STORE_ADDRESS
          value: custom-store:7655
        - name: SKETCHLOG_MEMORY_LIMIT_BYTES
          valueFrom:
            resourceFieldRef:
              divisor: "1"
              resource: limits.memory
        - name: URL
          value: http://localhost:$(SKETCHLOG_PORT)
        - name: POD_IP
          valueFrom:
            fieldRef:
              fieldPath: status.podIP
        envFrom:
        - configMapRef:
            name: custom-config
        - secretRef:
            name: more
        image: ghcr.io/sbalavignesh123/sketchlog:1.2.5
        imagePullPolicy: IfNotPresent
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
          periodSeconds: 5
          timeoutSeconds: 5
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
          runAsUser: 1000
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
      - image: example.com/proxy
        imagePullPolicy: Always
        name: proxy
        ports:
        - containerPort: 9000
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
        volumeMounts:
        - mountPath: /config
          name: proxy-config
      enableServiceLinks: false
      imagePullSecrets:
      - name: registry
      nodeSelector:
        disk: ssd
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: sketchlog
      terminationGracePeriodSeconds: 100
      tolerations:
      - key: dedicated
        operator: Exists
      volumes:
      - emptyDir:
          sizeLimit: 512Mi
        name: tmp
      - configMap:
          name: custom-scripts
        name: sketchlog-scripts
      - configMap:
          name: proxy
        name: proxy-config
---
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/component: server
    app.kubernetes.io/instance: custom
    app.kubernetes.io/managed-by: sketchlog-operator
    app.kubernetes.io/name: sketchlog
    sketchlog-cluster: custom
  name: custom-sketchlog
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
    sketchlog-cluster: custom
  type: ClusterIP
---
apiVersion: v1
binaryData:
  launcher.pyz: (templates/launcher)
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/component: server
    app.kubernetes.io/instance: custom
    app.kubernetes.io/managed-by: sketchlog-operator
    app.kubernetes.io/name: sketchlog
    sketchlog-cluster: custom
  name: custom-scripts
  namespace: default
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  labels:
    app.kubernetes.io/component: store
    app.kubernetes.io/managed-by: sketchlog-operator
    app.kubernetes.io/name: sketchlog
    sketchlog-cluster: custom
  name: data-custom-sketchlog-0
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
    app.kubernetes.io/instance: custom
    app.kubernetes.io/managed-by: sketchlog-operator
    app.kubernetes.io/name: sketchlog
    sketchlog-cluster: custom
  name: custom-store
  namespace: default
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/component: store
      app.kubernetes.io/instance: custom
      sketchlog.io/workload: store
  strategy:
    type: Recreate
  template:
    metadata:
      annotations:
        prometheus.io/scrape: "true"
        sketchlog.io/launcher-hash: (its hash)
      labels:
        app.kubernetes.io/component: store
        app.kubernetes.io/instance: custom
        app.kubernetes.io/managed-by: sketchlog-operator
        app.kubernetes.io/name: sketchlog
        sketchlog.io/workload: store
        team: metrics
    spec:
      automountServiceAccountToken: false
      containers:
      - command:
        - python
        - /scripts/launcher.pyz
        - store
        env:
        - name: SKETCHLOG_CLUSTER
          value: default/custom
        - name: SKETCHLOG_DATA_FOLDER
          value: /data
        - name: SKETCHLOG_LISTEN_PORT
          value: "7655"
        - name: SKETCHLOG_PROBE_PORT
          value: "7656"
        - name: TZ
          value: UTC
        envFrom:
        - configMapRef:
            name: custom-config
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
          runAsUser: 1000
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
        - mountPath: /data
          name: data
      enableServiceLinks: false
      imagePullSecrets:
      - name: registry
      nodeSelector:
        disk: ssd
      securityContext:
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: sketchlog
      tolerations:
      - key: dedicated
        operator: Exists
      volumes:
      - emptyDir:
          sizeLimit: 512Mi
        name: tmp
      - configMap:
          name: custom-scripts
        name: sketchlog-scripts
      - name: data
        persistentVolumeClaim:
          claimName: data-custom-sketchlog-0
---
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/component: store
    app.kubernetes.io/instance: custom
    app.kubernetes.io/managed-by: sketchlog-operator
    app.kubernetes.io/name: sketchlog
    sketchlog-cluster: custom
  name: custom-store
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
    app.kubernetes.io/instance: custom
    sketchlog.io/workload: store
  type: ClusterIP

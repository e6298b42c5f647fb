# warning: spec.backup: it has no secretName, and the store has no service account of its own, so it may have no credentials for the bucket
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
    app.kubernetes.io/instance: a-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b
    app.kubernetes.io/managed-by: sketchlog-operator
    app.kubernetes.io/name: sketchlog
    sketchlog-cluster: a-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b
  name: a-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-config
  namespace: default
---
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    app.kubernetes.io/component: server
    app.kubernetes.io/instance: a-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b
    app.kubernetes.io/managed-by: sketchlog-operator
    app.kubernetes.io/name: sketchlog
    sketchlog-cluster: a-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b
  name: a-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-sketchlog
  namespace: default
spec:
  replicas: 1
  selector:
    matchLabels:
      sketchlog-cluster: a-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b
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
        app.kubernetes.io/instance: a-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b
        app.kubernetes.io/managed-by: sketchlog-operator
        app.kubernetes.io/name: sketchlog
        sketchlog-cluster: a-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b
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
          value: default/a-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b
        - name: SKETCHLOG_STORE_ADDRESS
          value: a-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-store:7655
        - name: SKETCHLOG_MEMORY_LIMIT_BYTES
          valueFrom:
            resourceFieldRef:
              divisor: "1"
              resource: limits.memory
        - name: SKETCHLOG_TOKEN_FILE
          value: /sketchlog-token/token
        envFrom:
        - configMapRef:
            name: a-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-config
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
          name: a-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-scripts
        name: sketchlog-scripts
      - name: sketchlog-token
        secret:
          items:
          - key: token
            path: token
          secretName: a-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-token
---
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/component: server
    app.kubernetes.io/instance: a-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b
    app.kubernetes.io/managed-by: sketchlog-operator
    app.kubernetes.io/name: sketchlog
    sketchlog-cluster: a-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b
  name: a-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-sketchlog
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
    sketchlog-cluster: a-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b
  type: ClusterIP
---
apiVersion: v1
binaryData:
  launcher.pyz: (templates/launcher)
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/component: server
    app.kubernetes.io/instance: a-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b
    app.kubernetes.io/managed-by: sketchlog-operator
    app.kubernetes.io/name: sketchlog
    sketchlog-cluster: a-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b
  name: a-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-scripts
  namespace: default
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  labels:
    app.kubernetes.io/component: store
    app.kubernetes.io/managed-by: sketchlog-operator
    app.kubernetes.io/name: sketchlog
    sketchlog-cluster: a-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b
  name: data-a-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-sketchlog-0
  namespace: default
spec:
  accessModes:
  - ReadWriteOnce
  resources:
    requests:
      storage: 1Gi
  storageClassName: ""
---
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    app.kubernetes.io/component: store
    app.kubernetes.io/instance: a-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b
    app.kubernetes.io/managed-by: sketchlog-operator
    app.kubernetes.io/name: sketchlog
    sketchlog-cluster: a-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b
  name: a-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-store
  namespace: default
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/component: store
      app.kubernetes.io/instance: a-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b
      sketchlog.io/workload: store
  strategy:
    type: Recreate
  template:
    metadata:
      annotations:
        sketchlog.io/launcher-hash: (its hash)
      labels:
        app.kubernetes.io/component: store
        app.kubernetes.io/instance: a-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b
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
          value: default/a-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b
        - name: SKETCHLOG_DATA_FOLDER
          value: /data
        - name: SKETCHLOG_LISTEN_PORT
          value: "7655"
        - name: SKETCHLOG_TOKEN_FILE
          value: /sketchlog-token/token
        - name: SKETCHLOG_PROBE_PORT
          value: "7656"
        - name: SKETCHLOG_BACKUP_FOLDER
          value: /backup
        envFrom:
        - configMapRef:
            name: a-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-config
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
        - mountPath: /backup
          name: sketchlog-backup
      enableServiceLinks: false
      initContainers:
      - command:
        - cp
        - /usr/local/bin/litestream
        - /litestream/litestream
        image: docker.io/litestream/litestream:0.5.18
        imagePullPolicy: IfNotPresent
        name: litestream
        resources:
          limits:
            cpu: "1"
            memory: 512Mi
          requests:
            cpu: 20m
            memory: 96Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
          runAsUser: 10001
        volumeMounts:
        - mountPath: /litestream
          name: sketchlog-litestream
      - command:
        - python
        - /scripts/launcher.pyz
        - restore
        env:
        - name: SKETCHLOG_CLUSTER
          value: default/a-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b
        - name: SKETCHLOG_DATA_FOLDER
          value: /data
        - name: SKETCHLOG_LISTEN_PORT
          value: "7655"
        - name: SKETCHLOG_TOKEN_FILE
          value: /sketchlog-token/token
        - name: SKETCHLOG_BACKUP_URL
          value: s3://bucket/default/a-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b
        - name: SKETCHLOG_BACKUP_RETENTION_SECONDS
          value: "604800"
        - name: SKETCHLOG_BACKUP_FOLDER
          value: /backup
        - name: SKETCHLOG_LITESTREAM_FOLDER
          value: /litestream
        - name: TMPDIR
          value: /litestream
        envFrom:
        - configMapRef:
            name: a-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-config
        image: ghcr.io/sbalavignesh123/sketchlog:1.2.5
        imagePullPolicy: IfNotPresent
        name: restore
        resources:
          limits:
            cpu: "1"
            memory: 512Mi
          requests:
            cpu: 20m
            memory: 96Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        volumeMounts:
        - mountPath: /data
          name: data
        - mountPath: /tmp
          name: tmp
        - mountPath: /scripts
          name: sketchlog-scripts
          readOnly: true
        - mountPath: /sketchlog-token
          name: sketchlog-token
          readOnly: true
        - mountPath: /backup
          name: sketchlog-backup
        - mountPath: /litestream
          name: sketchlog-litestream
      - command:
        - python
        - /scripts/launcher.pyz
        - backup
        env:
        - name: SKETCHLOG_CLUSTER
          value: default/a-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b
        - name: SKETCHLOG_DATA_FOLDER
          value: /data
        - name: SKETCHLOG_LISTEN_PORT
          value: "7655"
        - name: SKETCHLOG_TOKEN_FILE
          value: /sketchlog-token/token
        - name: SKETCHLOG_BACKUP_URL
          value: s3://bucket/default/a-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b
        - name: SKETCHLOG_BACKUP_RETENTION_SECONDS
          value: "604800"
        - name: SKETCHLOG_BACKUP_FOLDER
          value: /backup
        - name: SKETCHLOG_LITESTREAM_FOLDER
          value: /litestream
        - name: TMPDIR
          value: /litestream
        envFrom:
        - configMapRef:
            name: a-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-config
        image: ghcr.io/sbalavignesh123/sketchlog:1.2.5
        imagePullPolicy: IfNotPresent
        name: backup
        resources:
          limits:
            cpu: "1"
            memory: 512Mi
          requests:
            cpu: 20m
            memory: 96Mi
        restartPolicy: Always
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        volumeMounts:
        - mountPath: /data
          name: data
        - mountPath: /tmp
          name: tmp
        - mountPath: /scripts
          name: sketchlog-scripts
          readOnly: true
        - mountPath: /sketchlog-token
          name: sketchlog-token
          readOnly: true
        - mountPath: /backup
          name: sketchlog-backup
        - mountPath: /litestream
          name: sketchlog-litestream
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
          name: a-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-scripts
        name: sketchlog-scripts
      - name: sketchlog-token
        secret:
          items:
          - key: token
            path: token
          secretName: a-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-token
      - name: data
        persistentVolumeClaim:
          claimName: data-a-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-sketchlog-0
      - emptyDir: {}
        name: sketchlog-backup
      - emptyDir: {}
        name: sketchlog-litestream
---
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/component: store
    app.kubernetes.io/instance: a-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b
    app.kubernetes.io/managed-by: sketchlog-operator
    app.kubernetes.io/name: sketchlog
    sketchlog-cluster: a-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b
  name: a-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-store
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
    app.kubernetes.io/instance: a-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b
    sketchlog.io/workload: store
  type: ClusterIP
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  labels:
    app.kubernetes.io/component: server
    app.kubernetes.io/instance: a-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b
    app.kubernetes.io/managed-by: sketchlog-operator
    app.kubernetes.io/name: sketchlog
    sketchlog-cluster: a-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b
    sketchlog.io/host-45d210d41e6d50b6: "true"
    sketchlog.io/host-labels: "true"
  name: a-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-sketchlog
  namespace: default
spec:
  rules:
  - host: longest.example.com
    http:
      paths:
      - backend:
          service:
            name: a-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-sketchlog
            port:
              name: http
        path: /v1
        pathType: Prefix
      - backend:
          service:
            name: a-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-sketchlog
            port:
              name: http
        path: /health
        pathType: Exact

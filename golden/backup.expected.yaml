# warning: spec.restoreFrom: take it out once the cluster is Ready, which restarts no pod; otherwise a cluster that is made anew from this spec could be filled from there, and not from its own newer copy
---
apiVersion: v1
data:
  SKETCHLOG_MAX_STREAMS: "1000"
  SKETCHLOG_MAX_STREAMS_PER_NAMESPACE: "0"
  SKETCHLOG_RESTORE_TIME: "2026-01-31T12:00:00Z"
  SKETCHLOG_RESTORE_URL: s3://bucket/prefix/production/metrics
  SKETCHLOG_RETENTION_DAYS: "7"
  alpha: "0.01"
  max_streams: "1000"
  retention_days: "7"
  sketch_type: ddsketch
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/component: server
    app.kubernetes.io/instance: staging
    app.kubernetes.io/managed-by: sketchlog-operator
    app.kubernetes.io/name: sketchlog
    sketchlog-cluster: staging
  name: staging-config
  namespace: default
---
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    app.kubernetes.io/component: server
    app.kubernetes.io/instance: staging
    app.kubernetes.io/managed-by: sketchlog-operator
    app.kubernetes.io/name: sketchlog
    sketchlog-cluster: staging
  name: staging-sketchlog
  namespace: default
spec:
  replicas: 1
  selector:
    matchLabels:
      sketchlog-cluster: staging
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
        app.kubernetes.io/instance: staging
        app.kubernetes.io/managed-by: sketchlog-operator
        app.kubernetes.io/name: sketchlog
        sketchlog-cluster: staging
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
          value: default/staging
        - name: SKETCHLOG_STORE_ADDRESS
          value: staging-store:7655
        - name: SKETCHLOG_MEMORY_LIMIT_BYTES
          valueFrom:
            resourceFieldRef:
              divisor: "1"
              resource: limits.memory
        envFrom:
        - configMapRef:
            name: staging-config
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
          name: staging-scripts
        name: sketchlog-scripts
---
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/component: server
    app.kubernetes.io/instance: staging
    app.kubernetes.io/managed-by: sketchlog-operator
    app.kubernetes.io/name: sketchlog
    sketchlog-cluster: staging
  name: staging-sketchlog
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
    sketchlog-cluster: staging
  type: ClusterIP
---
apiVersion: v1
binaryData:
  launcher.pyz: (templates/launcher)
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/component: server
    app.kubernetes.io/instance: staging
    app.kubernetes.io/managed-by: sketchlog-operator
    app.kubernetes.io/name: sketchlog
    sketchlog-cluster: staging
  name: staging-scripts
  namespace: default
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  labels:
    app.kubernetes.io/component: store
    app.kubernetes.io/managed-by: sketchlog-operator
    app.kubernetes.io/name: sketchlog
    sketchlog-cluster: staging
  name: data-staging-sketchlog-0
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
    app.kubernetes.io/instance: staging
    app.kubernetes.io/managed-by: sketchlog-operator
    app.kubernetes.io/name: sketchlog
    sketchlog-cluster: staging
  name: staging-store
  namespace: default
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/component: store
      app.kubernetes.io/instance: staging
      sketchlog.io/workload: store
  strategy:
    type: Recreate
  template:
    metadata:
      annotations:
        sketchlog.io/launcher-hash: (its hash)
      labels:
        app.kubernetes.io/component: store
        app.kubernetes.io/instance: staging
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
          value: default/staging
        - name: SKETCHLOG_DATA_FOLDER
          value: /data
        - name: SKETCHLOG_LISTEN_PORT
          value: "7655"
        - name: SKETCHLOG_PROBE_PORT
          value: "7656"
        - name: SKETCHLOG_BACKUP_FOLDER
          value: /backup
        envFrom:
        - configMapRef:
            name: staging-config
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
          value: default/staging
        - name: SKETCHLOG_DATA_FOLDER
          value: /data
        - name: SKETCHLOG_LISTEN_PORT
          value: "7655"
        - name: SKETCHLOG_BACKUP_URL
          value: s3://bucket/prefix/default/staging
        - name: SKETCHLOG_BACKUP_RETENTION_SECONDS
          value: "86400"
        - name: SKETCHLOG_BACKUP_FOLDER
          value: /backup
        - name: SKETCHLOG_LITESTREAM_FOLDER
          value: /litestream
        - name: TMPDIR
          value: /litestream
        - name: SKETCHLOG_BACKUP_ENDPOINT
          value: https://minio.example.com:9000
        - name: SKETCHLOG_BACKUP_REGION
          value: eu-west-1
        - name: SSL_CERT_FILE
          value: /bucket-ca/ca.crt
        envFrom:
        - secretRef:
            name: bucket
        - configMapRef:
            name: staging-config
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
        - mountPath: /backup
          name: sketchlog-backup
        - mountPath: /litestream
          name: sketchlog-litestream
        - mountPath: /bucket-ca
          name: sketchlog-bucket-ca
          readOnly: true
      - command:
        - python
        - /scripts/launcher.pyz
        - backup
        env:
        - name: SKETCHLOG_CLUSTER
          value: default/staging
        - name: SKETCHLOG_DATA_FOLDER
          value: /data
        - name: SKETCHLOG_LISTEN_PORT
          value: "7655"
        - name: SKETCHLOG_BACKUP_URL
          value: s3://bucket/prefix/default/staging
        - name: SKETCHLOG_BACKUP_RETENTION_SECONDS
          value: "86400"
        - name: SKETCHLOG_BACKUP_FOLDER
          value: /backup
        - name: SKETCHLOG_LITESTREAM_FOLDER
          value: /litestream
        - name: TMPDIR
          value: /litestream
        - name: SKETCHLOG_BACKUP_ENDPOINT
          value: https://minio.example.com:9000
        - name: SKETCHLOG_BACKUP_REGION
          value: eu-west-1
        - name: SSL_CERT_FILE
          value: /bucket-ca/ca.crt
        envFrom:
        - secretRef:
            name: bucket
        - configMapRef:
            name: staging-config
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
        - mountPath: /backup
          name: sketchlog-backup
        - mountPath: /litestream
          name: sketchlog-litestream
        - mountPath: /bucket-ca
          name: sketchlog-bucket-ca
          readOnly: true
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
          name: staging-scripts
        name: sketchlog-scripts
      - name: data
        persistentVolumeClaim:
          claimName: data-staging-sketchlog-0
      - emptyDir: {}
        name: sketchlog-backup
      - emptyDir: {}
        name: sketchlog-litestream
      - name: sketchlog-bucket-ca
        secret:
          items:
          - key: ca.crt
            path: ca.crt
          secretName: minio-tls
---
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/component: store
    app.kubernetes.io/instance: staging
    app.kubernetes.io/managed-by: sketchlog-operator
    app.kubernetes.io/name: sketchlog
    sketchlog-cluster: staging
  name: staging-store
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
    app.kubernetes.io/instance: staging
    sketchlog.io/workload: store
  type: ClusterIP

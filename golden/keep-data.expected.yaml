# warning: spec.image: SketchLog's makers do not publish the default, sketchlog/sketchlog:latest; use ghcr.io/sbalavignesh123/sketchlog:<version>
# warning: spec.keepData: without spec.storage.durable, a crash loses up to a minute of events, a clean stop can lose a few, and events are accepted even while they cannot be saved
---
apiVersion: v1
data:
  SKETCHLOG_MAX_MESH_PAYLOAD_BYTES: "524288"
  SKETCHLOG_MAX_STREAMS: "1000"
  SKETCHLOG_NAMESPACE_QUOTA_MB: "127"
  SKETCHLOG_SYNC_INTERVAL: "0.5"
  UVICORN_TIMEOUT_GRACEFUL_SHUTDOWN: "5"
  alpha: "0.01"
  max_streams: "1000"
  retention_days: "7"
  sketch_type: ddsketch
kind: ConfigMap
metadata:
  annotations:
    sketchlog.io/gossip: tuned
  labels:
    app.kubernetes.io/component: server
    app.kubernetes.io/instance: keep-data
    app.kubernetes.io/managed-by: sketchlog-operator
    app.kubernetes.io/name: sketchlog
    sketchlog-cluster: keep-data
  name: keep-data-config
  namespace: default
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  annotations:
    sketchlog.io/gossip: tuned
  labels:
    app.kubernetes.io/component: server
    app.kubernetes.io/instance: keep-data
    app.kubernetes.io/managed-by: sketchlog-operator
    app.kubernetes.io/name: sketchlog
    sketchlog-cluster: keep-data
  name: keep-data-sketchlog
  namespace: default
spec:
  persistentVolumeClaimRetentionPolicy:
    whenDeleted: Retain
    whenScaled: Retain
  podManagementPolicy: Parallel
  replicas: 3
  selector:
    matchLabels:
      sketchlog-cluster: keep-data
      sketchlog.io/workload: statefulset
  serviceName: keep-data-peers
  template:
    metadata:
      annotations:
        sketchlog.io/config-hash: "86c6ec0930360ea0"
      labels:
        app.kubernetes.io/component: server
        app.kubernetes.io/instance: keep-data
        app.kubernetes.io/managed-by: sketchlog-operator
        app.kubernetes.io/name: sketchlog
        sketchlog-cluster: keep-data
        sketchlog.io/workload: statefulset
    spec:
      automountServiceAccountToken: false
      containers:
        - env:
            - name: SKETCHLOG_HOST
              value: "0.0.0.0"
            - name: SKETCHLOG_PORT
              value: "8000"
            - name: SKETCHLOG_NODE_ID
              valueFrom:
                fieldRef:
                  apiVersion: v1
                  fieldPath: metadata.name
            - name: SKETCHLOG_ADVERTISED_ADDRESS
              value: "http://$(SKETCHLOG_NODE_ID).keep-data-peers.default.svc:8000"
            - name: SKETCHLOG_PEERS
              value: "http://keep-data-sketchlog-0.keep-data-peers.default.svc:8000,http://keep-data-sketchlog-1.keep-data-peers.default.svc:8000,http://keep-data-sketchlog-2.keep-data-peers.default.svc:8000"
            - name: SKETCHLOG_PEER_ALLOWLIST
              value: "http://keep-data-sketchlog-0.keep-data-peers.default.svc:8000,http://keep-data-sketchlog-1.keep-data-peers.default.svc:8000,http://keep-data-sketchlog-2.keep-data-peers.default.svc:8000,http://keep-data-sketchlog-3.keep-data-peers.default.svc:8000,http://keep-data-sketchlog-4.keep-data-peers.default.svc:8000,http://keep-data-sketchlog-5.keep-data-peers.default.svc:8000,http://keep-data-sketchlog-6.keep-data-peers.default.svc:8000,http://keep-data-sketchlog-7.keep-data-peers.default.svc:8000,http://keep-data-sketchlog-8.keep-data-peers.default.svc:8000,http://keep-data-sketchlog-9.keep-data-peers.default.svc:8000,http://keep-data-sketchlog-10.keep-data-peers.default.svc:8000,http://keep-data-sketchlog-11.keep-data-peers.default.svc:8000,http://keep-data-sketchlog-12.keep-data-peers.default.svc:8000,http://keep-data-sketchlog-13.keep-data-peers.default.svc:8000,http://keep-data-sketchlog-14.keep-data-peers.default.svc:8000,http://keep-data-sketchlog-15.keep-data-peers.default.svc:8000,http://keep-data-sketchlog-16.keep-data-peers.default.svc:8000,http://keep-data-sketchlog-17.keep-data-peers.default.svc:8000,http://keep-data-sketchlog-18.keep-data-peers.default.svc:8000,http://keep-data-sketchlog-19.keep-data-peers.default.svc:8000,http://keep-data-sketchlog-20.keep-data-peers.default.svc:8000,http://keep-data-sketchlog-21.keep-data-peers.default.svc:8000,http://keep-data-sketchlog-22.keep-data-peers.default.svc:8000,http://keep-data-sketchlog-23.keep-data-peers.default.svc:8000,http://keep-data-sketchlog-24.keep-data-peers.default.svc:8000,http://keep-data-sketchlog-25.keep-data-peers.default.svc:8000,http://keep-data-sketchlog-26.keep-data-peers.default.svc:8000,http://keep-data-sketchlog-27.keep-data-peers.default.svc:8000,http://keep-data-sketchlog-28.keep-data-peers.default.svc:8000,http://keep-data-sketchlog-29.keep-data-peers.default.svc:8000,http://keep-data-sketchlog-30.keep-data-peers.default.svc:8000,http://keep-data-sketchlog-31.keep-data-peers.default.svc:8000,http://keep-data-sketchlog-32.keep-data-peers.default.svc:8000,http://keep-data-sketchlog-33.keep-data-peers.default.svc:8000,http://keep-data-sketchlog-34.keep-data-peers.default.svc:8000,http://keep-data-sketchlog-35.keep-data-peers.default.svc:8000,http://keep-data-sketchlog-36.keep-data-peers.default.svc:8000,http://keep-data-sketchlog-37.keep-data-peers.default.svc:8000,http://keep-data-sketchlog-38.keep-data-peers.default.svc:8000,http://keep-data-sketchlog-39.keep-data-peers.default.svc:8000,http://keep-data-sketchlog-40.keep-data-peers.default.svc:8000,http://keep-data-sketchlog-41.keep-data-peers.default.svc:8000,http://keep-data-sketchlog-42.keep-data-peers.default.svc:8000,http://keep-data-sketchlog-43.keep-data-peers.default.svc:8000,http://keep-data-sketchlog-44.keep-data-peers.default.svc:8000,http://keep-data-sketchlog-45.keep-data-peers.default.svc:8000,http://keep-data-sketchlog-46.keep-data-peers.default.svc:8000,http://keep-data-sketchlog-47.keep-data-peers.default.svc:8000,http://keep-data-sketchlog-48.keep-data-peers.default.svc:8000,http://keep-data-sketchlog-49.keep-data-peers.default.svc:8000"
            - name: SKETCHLOG_CLUSTER_SECRET
              valueFrom:
                secretKeyRef:
                  key: secret
                  name: mesh
            - name: SKETCHLOG_DB_URI
              value: "sqlite+aiosqlite:////data/sketchlog.db"
          envFrom:
            - configMapRef:
                name: keep-data-config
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
          resources:
            limits:
              cpu: 250m
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
                - ALL
            readOnlyRootFilesystem: true
          startupProbe:
            exec:
              command:
                - python
                - /scripts/preload.py
                - "8000"
            failureThreshold: 90
            periodSeconds: 2
            timeoutSeconds: 220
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
      terminationGracePeriodSeconds: 65
      volumes:
        - emptyDir: {}
          name: tmp
        - configMap:
            name: keep-data-scripts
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
    app.kubernetes.io/instance: keep-data
    app.kubernetes.io/managed-by: sketchlog-operator
    app.kubernetes.io/name: sketchlog
    sketchlog-cluster: keep-data
  name: keep-data-sketchlog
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
    sketchlog-cluster: keep-data
  type: ClusterIP
---
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/component: peers
    app.kubernetes.io/instance: keep-data
    app.kubernetes.io/managed-by: sketchlog-operator
    app.kubernetes.io/name: sketchlog
    sketchlog-cluster: keep-data
  name: keep-data-peers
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
    sketchlog-cluster: keep-data
    sketchlog.io/workload: statefulset
---
apiVersion: v1
data:
  preload.py: |
    """The startup probe of a mesh pod: passes once the server has loaded every saved stream.

    The server loads a stream only when asked about it, and tells its peers only of loaded ones.
    """

    import http.client
    import os
    import re
    import sqlite3
    import sys
    from contextlib import closing
    from urllib.parse import quote

    TOKEN = os.environ.get("SKETCHLOG_AUTH_TOKEN", "")


    def get(server: http.client.HTTPConnection, path: str) -> None:
        server.request("GET", path, headers={"X-SketchLog-Auth-Token": TOKEN})
        response = server.getresponse()
        response.read()
        if response.status not in (200, 404):  # a stream may have been deleted meanwhile
            sys.exit(f"cannot load the saved streams: GET {path}: {response.status} {response.reason}")


    def main(port: int) -> None:
        # Python's own error would quote the token, and what a probe prints ends up in the status.
        if TOKEN != TOKEN.strip() or not re.fullmatch(r"[\t -~\xa0-\xff]*", TOKEN):
            sys.exit("the token of spec.auth.tokenSecretRef ends in a newline, or has another character that no client can send; make the Secret again without it")
        server = http.client.HTTPConnection("127.0.0.1", port)
        get(server, "/health")
        with closing(sqlite3.connect("file:/data/sketchlog.db?mode=ro", uri=True)) as database:
            # More than the server has room for would only evict each other.
            newest = "SELECT namespace, stream_id FROM sketchlog_streams ORDER BY last_updated DESC LIMIT ?"
            streams = database.execute(newest, [int(os.environ["SKETCHLOG_MAX_STREAMS"])]).fetchall()
        for namespace, stream in reversed(streams):
            get(server, f"/v1/streams/{quote(stream, safe='')}/events?name=preload&namespace={quote(namespace, safe='')}")


    try:
        main(int(sys.argv[1]))
    except (OSError, sqlite3.Error) as error:
        sys.exit(f"cannot load the saved streams: {error}")
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/component: server
    app.kubernetes.io/instance: keep-data
    app.kubernetes.io/managed-by: sketchlog-operator
    app.kubernetes.io/name: sketchlog
    sketchlog-cluster: keep-data
  name: keep-data-scripts
  namespace: default

apiVersion: sketchlog.io/v1alpha1
kind: SketchLogCluster
metadata:
  name: custom
spec:
  podTemplate:
    metadata:
      labels: {team: metrics, app.kubernetes.io/managed-by: not-this}
      annotations: {prometheus.io/scrape: "true"}
    spec:
      serviceAccountName: sketchlog
      nodeSelector: {disk: ssd}
      imagePullSecrets: [{name: registry}]
      tolerations: [{key: dedicated, operator: Exists}]
      volumes:
        - {name: tmp, emptyDir: {sizeLimit: 0.5Gi}}
      containers:
        - name: proxy
          image: example.com/proxy
          ports: [{containerPort: 9000}]
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
        - name: sketchlog
          envFrom: [{secretRef: {name: more}}]
          env:
            - {name: URL, value: "http://localhost:$(SKETCHLOG_PORT)"}
            - {name: SKETCHLOG_HOST, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
          readinessProbe: {tcpSocket: {port: http}}
          livenessProbe: {$patch: delete}

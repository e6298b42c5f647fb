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
        - {name: proxy-config, configMap: {name: proxy}}
      containers:
        - name: proxy
          image: example.com/proxy
          ports: [{containerPort: 9000}]
          volumeMounts: [{name: proxy-config, mountPath: /config}]
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
        - name: store
          env: [{name: TZ, value: UTC}]
        - name: sketchlog
          securityContext: {runAsUser: 1000}
          envFrom: [{secretRef: {name: more}}]
          env:
            - {name: URL, value: "http://localhost:$(SKETCHLOG_PORT)"}
            - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
          readinessProbe: {periodSeconds: 5}
          livenessProbe: {$patch: delete}

apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ quote .Name }}
  namespace: {{ quote .Namespace }}
  labels:
    {{- include "labels" . | nindent 4 }}
    app.kubernetes.io/component: server
spec:
  replicas: {{ .Spec.Replicas }}
  # A selector cannot change, and this is the Python operator's.
  selector:
    matchLabels:
      sketchlog-cluster: {{ quote .Cluster }}
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 25%, maxUnavailable: 0}
  template:
    metadata:
      labels:
        {{- include "labels" . | nindent 8 }}
        app.kubernetes.io/component: server
        sketchlog.io/workload: servers
      annotations:
        # A server reads its settings and its launcher once, so a change to either must roll the pods.
        sketchlog.io/config-hash: {{ include "settings" . | hashYAML | quote }}
        sketchlog.io/launcher-hash: {{ quote .LauncherHash }}
    spec:
      {{- include "podSettings" . | nindent 6 }}
      # A stopping server takes requests for up to 30 s more, and each may wait 60 s for storage.
      terminationGracePeriodSeconds: 100
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: sketchlog
          {{- include "image" . | nindent 10 }}
          command: [python, /scripts/launcher.pyz, server]
          ports:
            - {name: http, containerPort: {{ .Spec.ContainerPort }}, protocol: TCP}
            - {name: grpc, containerPort: 7654, protocol: TCP}
          envFrom:
            - configMapRef: {name: {{ .NameOf "configmap.yaml" | quote }}}
          env:
            - {name: SKETCHLOG_PORT, value: {{ quote .Spec.ContainerPort }}}
            - {name: SKETCHLOG_CLUSTER, value: "{{ .Namespace }}/{{ .Cluster }}"}
            {{- if .Database }}
            - {name: SKETCHLOG_DATABASE_FOLDER, value: /sketchlog-database}
            {{- else }}
            - {name: SKETCHLOG_STORE_ADDRESS, value: "{{ .NameOf "store-service.yaml" }}:7655"}
            {{- end }}
            # The server fits its cache into this.
            - name: SKETCHLOG_MEMORY_LIMIT_BYTES
              valueFrom: {resourceFieldRef: {resource: limits.memory, divisor: "1"}}
            {{- if .Token }}
            - {name: SKETCHLOG_TOKEN_FILE, value: /sketchlog-token/token}
            {{- end }}
            {{- if .NamespaceTokens }}
            - {name: SKETCHLOG_TEAMS_FILE, value: /sketchlog-teams/teams}
            {{- end }}
          {{- include "resources" .Resources | nindent 10 }}
          {{- include "probes" (dict "Port" "http" "MayHold" .Database) | nindent 10 }}
          {{- include "restricted" . | nindent 10 }}
          volumeMounts:
            {{- include "commonMounts" . | nindent 12 }}
            {{- if .NamespaceTokens }}
            - {name: sketchlog-teams, mountPath: /sketchlog-teams, readOnly: true}
            {{- end }}
            {{- if .Database }}
            - {name: sketchlog-database, mountPath: /sketchlog-database, readOnly: true}
            {{- end }}
      volumes:
        {{- include "commonVolumes" . | nindent 8 }}
        {{- with .NamespaceTokens }}
        - name: sketchlog-teams
          secret: {secretName: {{ quote .Name }}, items: [{key: {{ quote .Key }}, path: teams}]}
        {{- end }}
        {{- if .Database }}
        {{- include "databaseVolume" . | nindent 8 }}
        {{- end }}

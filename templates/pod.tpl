{{- /* The pod template of both workloads. spec.podTemplate is merged into the result. */ -}}
{{- define "pod" -}}
metadata:
  labels:
    {{- include "labels" . | nindent 4 }}
    app.kubernetes.io/component: server
    sketchlog.io/workload: {{ lower .Kind }}
  annotations:
    # The server reads its settings once, so a change to them must roll the pods.
    sketchlog.io/config-hash: {{ include "settings" . | hashYAML | quote }}
spec:
  # Explicit, because leaving the field out would not clear an earlier value.
  serviceAccountName: default
  automountServiceAccountToken: false
  # A Service named sketchlog would otherwise set SKETCHLOG_PORT to a URL.
  enableServiceLinks: false
  {{- with .GraceSeconds }}
  terminationGracePeriodSeconds: {{ . }}
  {{- end }}
  securityContext:
    runAsNonRoot: true
    seccompProfile: {type: RuntimeDefault}
    {{- if .Volume }}
    fsGroup: 10001
    {{- end }}
  {{- if .Backup }}
  initContainers:
    {{- include "backupContainers" . | nindent 4 }}
  {{- else if and .Spec.Auth .Spec.Auth.NamespaceTokensSecretRef (not .Launcher) }}
  # The teams' tokens replace the ConfigMap's guard against an empty token, and may be empty too.
  initContainers:
    - name: check-token
      image: {{ quote .Spec.Image }}
      imagePullPolicy: {{ .PullPolicy }}
      command: [python, -c, 'import os, sys; os.environ["SKETCHLOG_AUTH_TOKEN"] or sys.exit("the token of spec.auth.tokenSecretRef is empty")']
      env:
        - name: SKETCHLOG_AUTH_TOKEN
          valueFrom: {{ template "secretKeyRef" .Spec.Auth.TokenSecretRef }}
      terminationMessagePolicy: FallbackToLogsOnError
      {{- include "resources" .Resources | nindent 6 }}
      {{- include "restricted" . | nindent 6 }}
  {{- end }}
  containers:
    - name: sketchlog
      image: {{ quote .Spec.Image }}
      # Explicit, because a defaulted Always would outlive the latest tag that caused it.
      imagePullPolicy: {{ .PullPolicy }}
      {{- with .Launcher }}
      command: {{ flow .Command }}
      {{- end }}
      ports:
        - {name: http, containerPort: {{ .Spec.ContainerPort }}, protocol: TCP}
        - {name: grpc, containerPort: 7654, protocol: TCP}
      envFrom:
        - configMapRef: {name: {{ .NameOf "configmap.yaml" | quote }}}
      env:
        - {name: SKETCHLOG_HOST, value: "0.0.0.0"}
        - {name: SKETCHLOG_PORT, value: {{ quote .Spec.ContainerPort }}}
        {{- with .Spec.Auth }}
        - name: SKETCHLOG_AUTH_TOKEN
          valueFrom: {{ template "secretKeyRef" .TokenSecretRef }}
        {{- with .NamespaceTokensSecretRef }}
        - name: SKETCHLOG_NAMESPACE_TOKENS
          valueFrom: {{ template "secretKeyRef" . }}
        {{- end }}
        {{- end }}
        {{- with .Mesh }}
        - name: SKETCHLOG_NODE_ID
          valueFrom: {fieldRef: {apiVersion: v1, fieldPath: metadata.name}}
        - {name: SKETCHLOG_ADVERTISED_ADDRESS, value: {{ quote .Address }}}
        - {name: SKETCHLOG_PEERS, value: {{ join "," .Seeds | quote }}}
        - {name: SKETCHLOG_PEER_ALLOWLIST, value: {{ join "," .Allowlist | quote }}}
        - name: SKETCHLOG_CLUSTER_SECRET
          valueFrom: {{ template "secretKeyRef" $.Spec.Mesh.SecretRef }}
        {{- end }}
        {{- if or .Router .Launcher }}
        # The router checks this header, so that it never takes another pod for this shard. A durable
        # server has it without sharding too, so that it needs no restart to become a shard.
        - name: SKETCHLOG_SHARD
          valueFrom: {fieldRef: {apiVersion: v1, fieldPath: metadata.name}}
        - {name: UVICORN_HEADERS, value: "x-sketchlog-pod:{{ .Namespace }}/$(SKETCHLOG_SHARD)"}
        {{- end }}
        {{- if .Volume }}
        - {name: SKETCHLOG_DB_URI, value: {{ quote .VolumeURI }}}
        {{- else if .Spec.Storage }}
        - name: SKETCHLOG_DB_URI
          valueFrom: {{ template "secretKeyRef" .Spec.Storage.Database.URISecretRef }}
        {{- end }}
        {{- if .Launcher }}
        # With this, /ready counts the server's own memory, and not the page cache of its volume.
        - name: SKETCHLOG_MEMORY_LIMIT_BYTES
          valueFrom: {resourceFieldRef: {resource: limits.memory, divisor: "1"}}
        {{- end }}
        {{- if .Backup }}
        - {name: SKETCHLOG_BACKUP_FOLDER, value: /backup}
        {{- end }}
      {{- include "resources" .Resources | nindent 6 }}
      {{- if .Launcher }}
      startupProbe:
        httpGet: {path: /health, port: http}
        periodSeconds: 1
        timeoutSeconds: 2
        failureThreshold: 600 # it checks the whole file first
      readinessProbe:
        httpGet: {path: /ready, port: http}
        periodSeconds: 2
        timeoutSeconds: 5
        failureThreshold: 2
      {{- else }}
      startupProbe:
        {{- if .PreloadSeconds }}
        exec: {command: [python, /scripts/preload.py, {{ quote .Spec.ContainerPort }}]}
        {{- else }}
        httpGet: {path: /health, port: http}
        {{- end }}
        periodSeconds: 2
        timeoutSeconds: {{ or .PreloadSeconds 2 }}
        failureThreshold: 90
      readinessProbe:
        httpGet: {path: /ready, port: http}
        periodSeconds: 5
        timeoutSeconds: 3
      {{- end }}
      # Slow to give up, because a restart may lose the streams held in memory.
      livenessProbe:
        httpGet: {path: /health, port: http}
        periodSeconds: 10
        timeoutSeconds: 5
        failureThreshold: 6
      {{- if not .Launcher }}{{/* The launcher waits by itself. */}}
      lifecycle:
        # Keep serving until every node has stopped sending requests here.
        preStop: {sleep: {seconds: 5}}
      {{- end }}
      {{- include "restricted" . | nindent 6 }}
      volumeMounts:
        - {name: tmp, mountPath: /tmp}
        {{- if .Volume }}
        - {name: data, mountPath: /data}
        {{- end }}
        {{- if .Scripts }}
        - {name: sketchlog-scripts, mountPath: /scripts, readOnly: true}
        {{- end }}
        {{- if .Backup }}
        - {name: sketchlog-backup, mountPath: /backup}
        {{- end }}
  volumes:
    - {name: tmp, emptyDir: {}}
    {{- if .Scripts }}
    - name: sketchlog-scripts
      configMap: {name: {{ .NameOf "scripts.yaml" | quote }}}
    {{- end }}
    {{- if .Backup }}
    {{- include "backupVolumes" . | nindent 4 }}
    {{- end }}
{{- end }}

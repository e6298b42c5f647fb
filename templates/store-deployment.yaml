apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ quote .Name }}
  namespace: {{ quote .Namespace }}
  labels:
    {{- include "labels" . | nindent 4 }}
    app.kubernetes.io/component: store
spec:
  replicas: {{ .Store.Replicas }}
  selector:
    matchLabels:
      {{- include "storeSelector" . | nindent 6 }}
  # Two stores must never have one file.
  strategy: {type: Recreate}
  # Clients wait while this pod restarts, so nothing in it may depend on what only concerns the servers.
  template:
    metadata:
      # Not sketchlog-cluster, by which the servers are selected.
      labels:
        {{- include "storeSelector" . | nindent 8 }}
        app.kubernetes.io/managed-by: sketchlog-operator
        app.kubernetes.io/name: sketchlog
      annotations:
        sketchlog.io/launcher-hash: {{ quote .LauncherHash }}
    spec:
      {{- include "podSettings" . | nindent 6 }}
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
      {{- if .Backup }}
      initContainers:
        {{- include "backupContainers" . | nindent 8 }}
      {{- end }}
      containers:
        - name: store
          {{- include "image" . | nindent 10 }}
          command: [python, /scripts/launcher.pyz, store]
          ports:
            - {name: store, containerPort: 7655, protocol: TCP}
            - {name: probes, containerPort: 7656, protocol: TCP}
          envFrom:
            - configMapRef: {name: {{ .NameOf "configmap.yaml" | quote }}}
          env:
            {{- include "storeVariables" . | nindent 12 }}
            - {name: SKETCHLOG_PROBE_PORT, value: "7656"}
            {{- if .Backup }}
            - {name: SKETCHLOG_BACKUP_FOLDER, value: /backup}
            {{- end }}
          {{- include "resources" .Store.Resources | nindent 10 }}
          {{- include "probes" (dict "Port" "probes" "MayHold" false) | nindent 10 }}
          {{- include "restricted" . | nindent 10 }}
          volumeMounts:
            {{- include "commonMounts" . | nindent 12 }}
            - {name: data, mountPath: /data}
            {{- if .Backup }}
            - {name: sketchlog-backup, mountPath: /backup}
            {{- end }}
      volumes:
        {{- include "commonVolumes" . | nindent 8 }}
        - name: data
          {{- if .Store.Ephemeral }}
          emptyDir: {}
          {{- else }}
          persistentVolumeClaim: {claimName: {{ .NameOf "claim.yaml" | quote }}}
          {{- end }}
        {{- if .Backup }}
        {{- include "backupVolumes" . | nindent 8 }}
        {{- end }}

{{- /* The parts of the store's pod that come with spec.backup. */ -}}

{{- define "backupContainers" -}}
# The next two run Litestream from the launcher, which needs the server's Python. Its program is static.
- name: litestream
  image: {{ quote .Backup.Image }}
  imagePullPolicy: {{ .Backup.PullPolicy }}
  command: [cp, /usr/local/bin/litestream, /litestream/litestream]
  {{- include "resources" .Backup.Resources | nindent 2 }}
  {{- include "restricted" . | nindent 2 }}
    runAsUser: 10001 # the image would run as root
  volumeMounts:
    - {name: sketchlog-litestream, mountPath: /litestream}
- name: restore
  command: [python, /scripts/launcher.pyz, restore]
  {{- include "backupContainer" . | nindent 2 }}
# A sidecar, so that it stops after the store.
- name: backup
  restartPolicy: Always
  command: [python, /scripts/launcher.pyz, backup]
  {{- include "backupContainer" . | nindent 2 }}
{{- end }}

{{- define "backupContainer" -}}
{{ include "image" . }}
envFrom:
  {{- with .Spec.Backup.SecretName }}
  - secretRef: {name: {{ quote . }}}
  {{- end }}
  - configMapRef: {name: {{ .NameOf "configmap.yaml" | quote }}}
env:
  {{- include "storeVariables" . | nindent 2 }}
  - {name: SKETCHLOG_BACKUP_URL, value: {{ quote .Backup.URL }}}
  - {name: SKETCHLOG_BACKUP_RETENTION_SECONDS, value: {{ quote .Backup.RetentionSeconds }}}
  - {name: SKETCHLOG_BACKUP_FOLDER, value: /backup}
  - {name: SKETCHLOG_LITESTREAM_FOLDER, value: /litestream}
  - {name: TMPDIR, value: /litestream}
  {{- with .Spec.Backup.Endpoint }}
  - {name: SKETCHLOG_BACKUP_ENDPOINT, value: {{ quote . }}}
  {{- end }}
  {{- with .Spec.Backup.Region }}
  - {name: SKETCHLOG_BACKUP_REGION, value: {{ quote . }}}
  {{- end }}
  {{- if .Spec.Backup.CASecretRef }}
  - {name: SSL_CERT_FILE, value: /bucket-ca/ca.crt}
  {{- end }}
{{- include "resources" .Backup.Resources | nindent 0 }}
{{- include "restricted" . | nindent 0 }}
volumeMounts:
  - {name: data, mountPath: /data}
  {{- include "commonMounts" . | nindent 2 }}
  - {name: sketchlog-backup, mountPath: /backup}
  - {name: sketchlog-litestream, mountPath: /litestream}
  {{- if .Spec.Backup.CASecretRef }}
  - {name: sketchlog-bucket-ca, mountPath: /bucket-ca, readOnly: true}
  {{- end }}
{{- end }}

{{- define "backupVolumes" -}}
# The store shares only this one, and has no way to the bucket's credentials.
- {name: sketchlog-backup, emptyDir: {}}
- {name: sketchlog-litestream, emptyDir: {}}
{{- with .Spec.Backup.CASecretRef }}
- name: sketchlog-bucket-ca
  secret: {secretName: {{ quote .Name }}, items: [{key: {{ quote .Key }}, path: ca.crt}]}
{{- end }}
{{- end }}

# A nightly backup of the cluster named metrics, into a new file on a volume of its own. Nothing here
# removes old files. Use the image that your operator runs.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: metrics-backup
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: metrics-backup
rules:
  - {apiGroups: [sketchlog.io], resources: [sketchlogclusters], resourceNames: [metrics], verbs: [get]}
  - {apiGroups: [""], resources: [pods], verbs: [list]}
  # A Deployment's pods have no fixed names, so this allows exec in every pod of the namespace.
  - {apiGroups: [""], resources: [pods/exec], verbs: [get, create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: metrics-backup
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: metrics-backup}
subjects:
  - {kind: ServiceAccount, name: metrics-backup}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: metrics-backups
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 5Gi}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: metrics-backup
spec:
  schedule: 17 3 * * *
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      activeDeadlineSeconds: 3600
      template:
        spec:
          serviceAccountName: metrics-backup
          restartPolicy: Never
          securityContext:
            runAsNonRoot: true
            fsGroup: 65532
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: backup
              image: sketchlog-operator:local
              args: [backup, metrics, -o, /backups/$(POD_NAME).backup]
              env:
                - name: POD_NAME
                  valueFrom: {fieldRef: {fieldPath: metadata.name}}
              resources:
                requests: {cpu: 50m, memory: 64Mi}
                limits: {memory: 128Mi}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
              volumeMounts:
                - {name: backups, mountPath: /backups}
          volumes:
            - name: backups
              persistentVolumeClaim: {claimName: metrics-backups}

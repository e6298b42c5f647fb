# The operator for one namespace, with a Role and nothing cluster-wide but the CRD:
#   kubectl apply -n NAMESPACE -f crds/namespaced.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: sketchlog-operator
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: sketchlog-operator
rules:
  - apiGroups: [sketchlog.io]
    resources: [sketchlogclusters]
    verbs: [get, list, watch]
  - apiGroups: [sketchlog.io]
    resources: [sketchlogclusters/status]
    verbs: [patch]
  # For blockOwnerDeletion in the owner references. The operator sets no finalizer.
  - apiGroups: [sketchlog.io]
    resources: [sketchlogclusters/finalizers]
    verbs: [update]
  # An apply needs patch, and create for a new object. Updates are only ever sent as dry runs.
  - apiGroups: [""]
    resources: [configmaps, services]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get, list, watch, create, update, patch, delete]
  # To upgrade a cluster that an earlier release made.
  - apiGroups: [apps]
    resources: [statefulsets]
    verbs: [get, list, watch, delete]
  # The rules for optional children are needed only by clusters that ask for one.
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [networking.k8s.io]
    resources: [ingresses, networkpolicies]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [gateway.networking.k8s.io]
    resources: [httproutes]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [monitoring.coreos.com]
    resources: [servicemonitors]
    verbs: [get, list, watch, create, update, patch, delete]
  # Pods say why a rollout is stuck. Only an earlier release's are deleted, so that they get the time to save.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch, delete]
  # Only an Event says that a mount or a probe fails, or what a server has to report.
  - apiGroups: [""]
    resources: [events]
    verbs: [create, list, watch]
  # The store's claim is never deleted. A patch raises its size or sets its labels and annotations.
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [list, watch, create, patch]
  # A running store is not stopped for a pod that a quota would refuse.
  - apiGroups: [""]
    resources: [resourcequotas]
    verbs: [list]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: sketchlog-operator
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: sketchlog-operator}
subjects:
  - {kind: ServiceAccount, name: sketchlog-operator}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: sketchlog-operator
  labels:
    app.kubernetes.io/name: sketchlog-operator
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: sketchlog-operator
  template:
    metadata:
      labels:
        app.kubernetes.io/name: sketchlog-operator
    spec:
      serviceAccountName: sketchlog-operator
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: sketchlog-operator
      containers:
        - name: operator
          image: sketchlog-operator:local
          imagePullPolicy: IfNotPresent
          args:
            - --leader-elect
            - --metrics-bind-address=:8080
            - --health-probe-bind-address=:8081
          env:
            # Below the memory limit, which must also hold the program's code.
            - {name: GOMEMLIMIT, value: 198MiB}
            - name: OPERATOR_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
          ports:
            - {name: metrics, containerPort: 8080}
            - {name: probes, containerPort: 8081}
          livenessProbe:
            httpGet: {path: /healthz, port: probes}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: probes}
            periodSeconds: 5
          resources:
            requests: {cpu: 10m, memory: 64Mi}
            limits: {memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}

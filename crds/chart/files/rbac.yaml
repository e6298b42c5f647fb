apiVersion: v1
kind: ServiceAccount
metadata:
  name: sketchlog-operator
  namespace: sketchlog-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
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
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: sketchlog-operator
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: sketchlog-operator}
subjects:
  - {kind: ServiceAccount, name: sketchlog-operator, namespace: sketchlog-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: sketchlog-operator-leader-election
  namespace: sketchlog-system
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: sketchlog-operator-leader-election
  namespace: sketchlog-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: sketchlog-operator-leader-election}
subjects:
  - {kind: ServiceAccount, name: sketchlog-operator, namespace: sketchlog-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: sketchlog-view
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: [sketchlog.io]
    resources: [sketchlogclusters, sketchlogclusters/status, sketchlogclusters/scale]
    verbs: [get, list, watch]
---
# Whoever may write a SketchLogCluster can run any pod in its namespace, as edit and admin already can.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: sketchlog-edit
  labels:
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: [sketchlog.io]
    resources: [sketchlogclusters]
    verbs: [create, update, patch, delete, deletecollection]
  - apiGroups: [sketchlog.io]
    resources: [sketchlogclusters/scale]
    verbs: [update, patch]

apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ quote .Name }}
  namespace: {{ quote .Namespace }}
  labels:
    {{- include "labels" . | nindent 4 }}
    app.kubernetes.io/component: router
spec:
  # The numbers in spec.disruptionBudget are about the servers.
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "routerSelector" . | nindent 6 }}

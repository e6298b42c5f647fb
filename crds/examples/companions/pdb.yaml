apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: metrics
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {sketchlog-cluster: metrics}

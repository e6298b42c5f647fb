apiVersion: sketchlog.io/v1alpha1
kind: SketchLogCluster
metadata: {name: ephemeral}
spec:
  keepData: false
  storage:
    ephemeral: true
    resources: {requests: {cpu: 0.2}, limits: {memory: 1Gi}}

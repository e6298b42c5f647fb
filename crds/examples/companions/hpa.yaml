# For a cluster named mesh that has spec.mesh. Shards are a poor fit: docs/data.md says why.
# Aim an autoscaler at the SketchLogCluster, never at its workload, and take replicas out of the
# cluster's file. Run `kubectl apply set-last-applied -f FILE` before the next apply, or that apply
# resets them to 1. Scaling down is off, because a pod that goes takes its share of the data along.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: mesh
spec:
  scaleTargetRef: {apiVersion: sketchlog.io/v1alpha1, kind: SketchLogCluster, name: mesh}
  minReplicas: 3
  maxReplicas: 10
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: AverageValue, averageValue: 700m}
  behavior:
    scaleDown: {selectPolicy: Disabled}

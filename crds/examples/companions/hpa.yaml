# Scales the servers of the cluster named metrics. They keep nothing, so scaling down loses nothing.
# Aim an autoscaler at the SketchLogCluster, never at its Deployment, and take replicas out of the
# cluster's file. Run `kubectl apply set-last-applied -f FILE` before the next apply, or that apply
# resets them to 1.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: metrics
spec:
  scaleTargetRef: {apiVersion: sketchlog.io/v1alpha1, kind: SketchLogCluster, name: metrics}
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: AverageValue, averageValue: 700m}

apiVersion: sketchlog.io/v1alpha1
kind: SketchLogCluster
metadata:
  name: countmin
spec:
  sketchType: countmin
  serviceType: LoadBalancer
  service:
    labels: {team: metrics, sketchlog-cluster: not-this-one}
    annotations: {example.com/internal: "true"}

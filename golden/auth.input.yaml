apiVersion: sketchlog.io/v1alpha1
kind: SketchLogCluster
metadata:
  name: auth
spec:
  containerPort: 8080
  auth:
    tokenSecretRef: {name: api, key: "0"}

apiVersion: v1
kind: Namespace
metadata:
  name: sketchlog-system
  labels:
    pod-security.kubernetes.io/enforce: restricted

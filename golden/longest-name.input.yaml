apiVersion: sketchlog.io/v1alpha1
kind: SketchLogCluster
metadata:
  name: a-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b
spec:
  ingress: {host: longest.example.com}
  storage: {volume: {storageClassName: ""}}
  backup: {url: s3://bucket}

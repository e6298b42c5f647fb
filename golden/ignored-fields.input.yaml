apiVersion: sketchlog.io/v1alpha1
kind: SketchLogCluster
metadata: {name: ignored-fields}
spec:
  replicas: 3
  mesh: {secretRef: {name: mesh, key: secret}}
  sharding: {rebalance: true, routerResources: {requests: {cpu: 0.2}}}
  storage: {volume: {}, durable: true}

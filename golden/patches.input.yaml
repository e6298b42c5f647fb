apiVersion: sketchlog.io/v1alpha1
kind: SketchLogCluster
metadata: {name: patches}
spec:
  serviceType: LoadBalancer
  auth: {tokenSecretRef: {name: admin, key: token}}
  monitoring: {}
  patches:
    - kind: Service
      patch:
        spec:
          loadBalancerSourceRanges: [10.0.0.0/8]
          externalTrafficPolicy: Local
          ports: [{port: 7654, $patch: delete}]
    - kind: Deployment
      patch: {spec: {strategy: {type: Recreate}}}
    - kind: Deployment
      name: patches-store
      patch: {spec: {template: {spec: {priorityClassName: high}}}}
    - kind: ServiceMonitor
      patch: {spec: {sampleLimit: 1000}}

apiVersion: sketchlog.io/v1alpha1
kind: SketchLogCluster
metadata: {name: company}
spec:
  replicas: 2
  image: ghcr.io/sbalavignesh123/sketchlog:1.2.4
  resources: {requests: {cpu: 100m}}
  auth:
    tokenSecretRef: {name: admin, key: token}
    namespaceTokensSecretRef: {name: teams, key: tokens}
  commonLabels: {example.com/cost-center: "42"}
  commonAnnotations: {example.com/contact: "team: metrics"}
  disruptionBudget: {minAvailable: 50%}
  ingress:
    host: sketchlog.example.com
    className: traefik
    tlsSecretName: sketchlog-tls
    annotations: {cert-manager.io/cluster-issuer: internal}
  httpRoute:
    parentRefs: [{name: public, namespace: gateways, sectionName: https}]
    hostnames: ["*.example.com"]
  networkPolicy:
    from:
      - namespaceSelector: {matchExpressions: [{key: team, operator: Exists}]}
      - ipBlock: {cidr: 10.0.0.0/8, except: [10.1.0.0/16]}
  monitoring: {interval: 1m, labels: {release: prometheus}}

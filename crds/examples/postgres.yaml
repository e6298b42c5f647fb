# Servers on PostgreSQL, with no store and no claim. CloudNativePG makes both Secrets for a Cluster named metrics-db.
# With another database, put its URI in a Secret of your own, and leave out caSecretRef unless its CA is private.
apiVersion: sketchlog.io/v1alpha1
kind: SketchLogCluster
metadata:
  name: metrics
spec:
  replicas: 3
  storage:
    database:
      uriSecretRef: {name: metrics-db-app, key: uri}
      caSecretRef: {name: metrics-db-ca, key: ca.crt}

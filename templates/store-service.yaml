apiVersion: v1
kind: Service
metadata:
  name: {{ quote .Name }}
  namespace: {{ quote .Namespace }}
  labels:
    {{- include "labels" . | nindent 4 }}
    app.kubernetes.io/component: store
spec:
  type: ClusterIP
  # With a full volume the store is not ready, but it still answers reads and deletions.
  publishNotReadyAddresses: true
  selector:
    {{- include "storeSelector" . | nindent 4 }}
  ports:
    # The prefix tells a service mesh that this is not HTTP.
    - {name: tcp-store, port: 7655, targetPort: 7655, protocol: TCP}

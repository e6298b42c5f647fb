# A pod's address changes when it is replaced, and DNS may be slow to say so, or silent.
# This Service's address never changes, so the routers use it.
apiVersion: v1
kind: Service
metadata:
  name: {{ quote .Name }}
  namespace: {{ quote .Namespace }}
  labels:
    {{- include "labels" . | nindent 4 }}
    app.kubernetes.io/component: shard
spec:
  type: ClusterIP
  {{- if .Launcher }}
  # With a full volume a durable server is not ready, but still answers reads, and tells writers why it refuses them.
  publishNotReadyAddresses: true
  {{- end }}
  selector:
    {{- include "statefulSelector" . | nindent 4 }}
    statefulset.kubernetes.io/pod-name: {{ quote .ShardPod }}
  ports:
    # As HTTP, a service mesh would route by the Host header, which names the routers.
    - {name: tcp, port: 8080, targetPort: http, protocol: TCP}

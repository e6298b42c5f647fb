apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ quote .Name }}
  namespace: {{ quote .Namespace }}
  labels:
    {{- include "labels" . | nindent 4 }}
    app.kubernetes.io/component: server
spec:
  podSelector:
    matchLabels:
      {{- include "allPodsSelector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    # The servers must reach the store.
    - from:
        - podSelector:
            matchLabels:
              {{- include "allPodsSelector" . | nindent 14 }}
    {{- with .Spec.NetworkPolicy.From }}
    - from: {{ flow . }}
    {{- else }}
    - from: [{podSelector: {}}]
    {{- end }}
      # By name, so that each server is reached on the port that it has. The store has neither.
      ports:
        - {port: http, protocol: TCP}
        - {port: grpc, protocol: TCP}

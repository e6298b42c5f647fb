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
    # Routers must reach their shards, and a mesh's pods each other.
    - from:
        - podSelector:
            matchLabels:
              {{- include "allPodsSelector" . | nindent 14 }}
    {{- with .Spec.NetworkPolicy.From }}
    - from: {{ flow . }}
    {{- else }}
    - from: [{podSelector: {}}]
    {{- end }}
    {{- if .Launcher }}
      # Every port but the launcher's, on which the shards hand each other streams.
      ports:
        - {port: {{ .Spec.ContainerPort }}, protocol: TCP}
        - {port: 7654, protocol: TCP}
        {{- if and .Router (ne .Spec.ContainerPort 8080) }}
        - {port: 8080, protocol: TCP}
        {{- end }}
        {{- if .Router }}
        - {port: 8404, protocol: TCP}
        {{- end }}
    {{- end }}

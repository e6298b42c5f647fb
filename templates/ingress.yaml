apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {{ quote .Name }}
  namespace: {{ quote .Namespace }}
  labels:
    {{- include "labels" . | nindent 4 }}
    app.kubernetes.io/component: server
  {{- with .Spec.Ingress.Annotations }}
  annotations: {{ template "strings" . }}
  {{- end }}
spec:
  {{- with .Spec.Ingress.ClassName }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- with .Spec.Ingress.TLSSecretName }}
  tls:
    - secretName: {{ quote . }}
      {{- with $.Spec.Ingress.Host }}
      hosts: [{{ quote . }}]
      {{- end }}
  {{- end }}
  rules:
    - http:
        paths:
          # Not /metrics, which no token guards.
          - path: /v1
            pathType: Prefix
            backend:
              service: {name: {{ .NameOf "service.yaml" | quote }}, port: {name: http}}
          # The makers' clients ask for this.
          - path: /health
            pathType: Exact
            backend:
              service: {name: {{ .NameOf "service.yaml" | quote }}, port: {name: http}}
      {{- with .Spec.Ingress.Host }}
      host: {{ quote . }}
      {{- end }}

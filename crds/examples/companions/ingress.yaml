# Only /v1 is let in: the token does not guard /metrics, and /mesh is for the peers.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: metrics
spec:
  tls:
    - {hosts: [sketchlog.example.com], secretName: metrics-tls}
  rules:
    - host: sketchlog.example.com
      http:
        paths:
          - path: /v1
            pathType: Prefix
            backend:
              service: {name: metrics-sketchlog, port: {name: http}}

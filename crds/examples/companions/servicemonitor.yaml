# Needs the Prometheus Operator. The component label leaves out the headless Service, so that each
# pod is scraped once.
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: metrics
spec:
  selector:
    matchLabels: {sketchlog-cluster: metrics, app.kubernetes.io/component: server}
  endpoints:
    - {port: http, path: /metrics}

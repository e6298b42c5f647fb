apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ quote .Name }}
  namespace: {{ quote .Namespace }}
  labels:
    {{- include "labels" . | nindent 4 }}
    app.kubernetes.io/component: mover
spec:
  replicas: 1
  selector:
    matchLabels:
      {{- include "moverSelector" . | nindent 6 }}
  # Two movers could ask for two numbers.
  strategy: {type: Recreate}
  progressDeadlineSeconds: 2147483647
  template:
    metadata:
      # Not the label sketchlog-cluster, which selects the servers.
      labels:
        {{- include "moverSelector" . | nindent 8 }}
        app.kubernetes.io/managed-by: sketchlog-operator
        app.kubernetes.io/name: sketchlog
    spec:
      {{- range $field, $value := .Mover.Pod }}
      {{ $field }}: {{ flow $value }}
      {{- end }}
      serviceAccountName: default
      automountServiceAccountToken: false
      enableServiceLinks: false
      containers:
        - name: mover
          image: {{ quote .Mover.Image }}
          imagePullPolicy: {{ quote .Mover.PullPolicy }}
          command: [python, /scripts/mover.py{{ range .Mover.Arguments }}, {{ quote . }}{{ end }}]
          env:
            - {name: SKETCHLOG_PORT, value: "8000"}
            - {name: SKETCHLOG_PEER_ADDRESS, value: {{ quote .PeerAddress }}}
            {{- with .Mover.Token }}
            - {{ flow . }}
            {{- end }}
          {{- include "resources" .Router.Resources | nindent 10 }}
          # It opens this port once its work is done.
          startupProbe:
            tcpSocket: {port: 8000}
            periodSeconds: 1
            failureThreshold: 2147483647
          {{- include "restricted" . | nindent 10 }}
          volumeMounts:
            - {name: sketchlog-scripts, mountPath: /scripts, readOnly: true}
      volumes:
        - name: sketchlog-scripts
          configMap: {name: {{ .NameOf "scripts.yaml" | quote }}}

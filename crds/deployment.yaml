apiVersion: apps/v1
kind: Deployment
metadata:
  name: sketchlog-operator
  namespace: sketchlog-system
  labels:
    app.kubernetes.io/name: sketchlog-operator
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: sketchlog-operator
  template:
    metadata:
      labels:
        app.kubernetes.io/name: sketchlog-operator
    spec:
      serviceAccountName: sketchlog-operator
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: sketchlog-operator
      containers:
        - name: operator
          image: sketchlog-operator:local
          imagePullPolicy: IfNotPresent
          args:
            - --leader-elect
            - --metrics-bind-address=:8080
            - --health-probe-bind-address=:8081
          env:
            # Below the memory limit, which must also hold the program's code.
            - {name: GOMEMLIMIT, value: 198MiB}
          ports:
            - {name: metrics, containerPort: 8080}
            - {name: probes, containerPort: 8081}
          livenessProbe:
            httpGet: {path: /healthz, port: probes}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: probes}
            periodSeconds: 5
          resources:
            requests: {cpu: 10m, memory: 64Mi}
            limits: {memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}

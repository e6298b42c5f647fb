{{- $name := include "sketchlog-operator.name" . -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ quote $name }}
  namespace: {{ quote .Release.Namespace }}
  labels:
    app.kubernetes.io/name: {{ quote $name }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      app.kubernetes.io/name: {{ quote $name }}
  template:
    metadata:
      labels: {{- include "sketchlog-operator.labels" (list . .Values.podLabels) | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ quote $name }}
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      {{- with concat ((.Values.global).imagePullSecrets | default list) (.Values.imagePullSecrets | default list) }}
      imagePullSecrets:
        {{- $names := list }}
        {{- range . }}{{ $names = append $names (kindIs "string" . | ternary (dict "name" .) .).name }}{{ end }}
        {{- range uniq $names }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      {{- /* The default constraint selects this release's pods, whatever their name. */}}
      {{- range .Values.topologySpreadConstraints }}
      {{- $labels := (.labelSelector).matchLabels | default dict }}
      {{- if eq (get $labels "app.kubernetes.io/name") "sketchlog-operator" }}{{ $_ := set $labels "app.kubernetes.io/name" $name }}{{ end }}
      {{- end }}
      {{- range $field := list "nodeSelector" "tolerations" "affinity" "priorityClassName" "topologySpreadConstraints" }}
      {{- with get $.Values $field }}
      {{ $field }}: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
      containers:
        - name: operator
          image: {{ include "sketchlog-operator.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - --leader-elect
            - --metrics-bind-address=:8080
            - --health-probe-bind-address=:8081
            {{- range $name, $value := .Values.flags }}
            - {{ printf "--%s=%v" (kebabcase $name) $value | quote }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            {{- $extra := dict }}
            {{- range .Values.extraEnv }}{{ $_ := set $extra .name true }}{{ end }}
            {{- with and (not $extra.GOMEMLIMIT) ((.Values.resources).limits).memory }}
            - {name: GOMEMLIMIT, value: {{ include "sketchlog-operator.goMemLimit" . }}}
            {{- end }}
            {{- with include "sketchlog-operator.watched" . }}
            - name: OPERATOR_NAMESPACE
              {{- if eq . $.Release.Namespace }}
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
              {{- else }}
              value: {{ quote . }}
              {{- end }}
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: metrics, containerPort: 8080}
            - {name: probes, containerPort: 8081}
          livenessProbe:
            httpGet: {path: /healthz, port: probes}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: probes}
            periodSeconds: 5
          {{- with .Values.resources }}
          resources: {{- toYaml . | nindent 12 }}
          {{- end }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}

{{- /* Files, because unlike variables they follow a change of a Secret's contents, with no restart. */ -}}
{{- define "databaseVolume" -}}
- name: sketchlog-database
  projected:
    sources:
      {{- with .Database.URISecretRef }}
      - secret: {name: {{ quote .Name }}, items: [{key: {{ quote .Key }}, path: uri}]}
      {{- end }}
      {{- with .Database.CASecretRef }}
      - secret: {name: {{ quote .Name }}, items: [{key: {{ quote .Key }}, path: ca.crt}]}
      {{- end }}
      # Only a stored cluster has these two keys.
      - configMap:
          name: {{ .NameOf "configmap.yaml" | quote }}
          optional: true
          items:
            - {key: SKETCHLOG_CLUSTER_UID, path: cluster-uid}
            - {key: SKETCHLOG_EXPECTS_DATA, path: expects-data}
{{- end }}

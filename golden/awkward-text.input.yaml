apiVersion: sketchlog.io/v1alpha1
kind: SketchLogCluster
metadata:
  name: text
spec:
  service:
    labels: {"true": "false", "123": "1e3", "null": ""}
    annotations:
      document: "a\n---\nkind: Secret\n"
      template: "{{ .Name }} $(HOME) \t tab"
      scalars: "~"
      date: "2001-02-03"
      base60: "1:30"
      unicode: "Grüße \u2028 \u0085 \x7f 😀"

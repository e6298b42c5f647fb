# For `promtool test rules`: each alert is silent while all is well, and fires once it is not.
rule_files: [alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: sketchlog_operator_leader, values: 1+0x30 0+0x40}
      - {series: 'sketchlog_operator_clusters{phase="Error"}', values: 0+0x30 2+0x40}
      - {series: 'sketchlog_operator_drift_repairs_total{kind="Deployment"}', values: 3+0x30 3+1x40}
      - {series: 'rest_client_requests_total{job="sketchlog-operator", code="403"}', values: 0+0x30 0+30x40}
    promql_expr_test:
      - {expr: count(ALERTS), eval_time: 30m, exp_samples: []}
      - expr: count(ALERTS{alertstate="firing"})
        eval_time: 70m
        exp_samples: [{labels: "{}", value: 4}]

# For `promtool test rules`: each alert is silent while all is well, and fires once it is not.
rule_files: [alerts.yaml]
tests:
  - name: the operator
    interval: 1m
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

  - name: Pending counts only after an hour
    interval: 1m
    input_series:
      - {series: sketchlog_operator_leader, values: 1+0x110}
      - {series: 'sketchlog_operator_clusters{phase="Pending"}', values: 1+0x30 0+0x5 1+0x70}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertstate="firing"})', eval_time: 70m, exp_samples: []}
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 100m
        exp_samples: [{labels: '{alertname="SketchLogClustersStayPending"}', value: 1}]

  - name: the servers
    interval: 1m
    input_series:
      - {series: sketchlog_operator_leader, values: 1+0x70}
      - {series: 'up{job="other"}', values: 0+0x70}
      - series: 'up{job="sketchlog", namespace="ns", sketchlog_cluster="c", pod="c-1"}'
        values: 1+0x30 0+0x40
      - series: 'sketchlog_readiness_status{job="sketchlog", namespace="ns", sketchlog_cluster="c", pod="c-0", cause="ready"}'
        values: 1+0x30 0+0x40
      - series: 'sketchlog_readiness_status{job="sketchlog", namespace="ns", sketchlog_cluster="c", pod="c-0", cause="memory"}'
        values: 0+0x30 1+0x40
      - series: 'sketchlog_readiness_status{job="sketchlog", namespace="ns", sketchlog_cluster="c", pod="c-0", cause="storage"}'
        values: 0+0x70
      - series: 'sketchlog_memory_usage_ratio{job="sketchlog", namespace="ns", sketchlog_cluster="c", pod="c-0"}'
        values: 0.75+0x30 0.95+0x40
      # A restart resets the counter, which is no eviction.
      - series: 'sketchlog_stream_evictions_total{job="sketchlog", namespace="ns", sketchlog_cluster="c", pod="c-0"}'
        values: 5000+5x20 0+5x9 1245+1200x60
      - series: 'sketchlog_http_requests_total{job="sketchlog", namespace="ns", sketchlog_cluster="c", pod="c-0", path="/v1/query", status="200"}'
        values: 0+90x70
      - series: 'sketchlog_http_requests_total{job="sketchlog", namespace="ns", sketchlog_cluster="c", pod="c-0", path="/v1/query", status="500"}'
        values: 0+1x30 40+10x40
      # Failed probes are not failed requests.
      - series: 'sketchlog_http_requests_total{job="sketchlog", namespace="ns", sketchlog_cluster="c", pod="c-0", path="/ready", status="503"}'
        values: 0+12x70
    promql_expr_test:
      - {expr: count(ALERTS), eval_time: 30m, exp_samples: []}
    alert_rule_test:
      - alertname: SketchLogServerIsDown
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: critical, job: sketchlog, namespace: ns, sketchlog_cluster: c, pod: c-1}
            exp_annotations:
              summary: "Pod ns/c-1 does not answer Prometheus."
              runbook_url: docs/runbooks.md#a-server-that-is-down
      - alertname: SketchLogServerIsNotReady
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: critical, job: sketchlog, namespace: ns, sketchlog_cluster: c, pod: c-0, cause: memory}
            exp_annotations:
              summary: "Pod ns/c-0 fails its readiness probe; the cause is memory."
              runbook_url: docs/runbooks.md#a-server-that-is-down
      - alertname: SketchLogServerMemoryIsHigh
        eval_time: 50m
        exp_alerts:
          - exp_labels: {severity: warning, job: sketchlog, namespace: ns, sketchlog_cluster: c, pod: c-0}
            exp_annotations:
              summary: "Pod ns/c-0 uses 95% of its memory; raise the limit or lower maxStreams."
              runbook_url: docs/runbooks.md#too-little-memory
      - alertname: SketchLogStreamsExceedMemory
        eval_time: 80m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ns, sketchlog_cluster: c}
            exp_annotations:
              summary: "A server of ns/c loads 20 streams a second from the store; raise maxStreams and the memory limit."
              runbook_url: docs/runbooks.md#too-little-memory
      - alertname: SketchLogServerRequestsFail
        eval_time: 50m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ns, sketchlog_cluster: c}
            exp_annotations:
              summary: "Cluster ns/c fails 10% of its requests; see its pods' logs."
              runbook_url: docs/runbooks.md#a-server-that-is-down

  - name: the store, of which two servers report, gives one alert
    interval: 1m
    input_series:
      - {series: sketchlog_operator_leader, values: 1+0x90}
      # A restart of the store, and later one server that is cut off from it.
      - series: 'sketchlog_store_up{job="sketchlog", namespace="ns", sketchlog_cluster="c", pod="c-0"}'
        values: 1+0x19 0 1+0x9 0+0x59
      - series: 'sketchlog_store_up{job="sketchlog", namespace="ns", sketchlog_cluster="c", pod="c-1"}'
        values: 1+0x19 0 1+0x69
      - series: 'sketchlog_commit_failures_total{job="sketchlog", namespace="ns", sketchlog_cluster="c", pod="c-0"}'
        values: 0+0x30 3+0x60
      - series: 'sketchlog_commit_failures_total{job="sketchlog", namespace="ns", sketchlog_cluster="c", pod="c-1"}'
        values: 0+0x30 3+0x60
      - series: 'sketchlog_backup_lag_seconds{job="sketchlog", namespace="ns", sketchlog_cluster="c", pod="c-0"}'
        values: 3+0x30 60+60x60
      - series: 'sketchlog_backup_lag_seconds{job="sketchlog", namespace="ns", sketchlog_cluster="c", pod="c-1"}'
        values: 3+0x30 60+60x60
      - series: 'sketchlog_volume_size_bytes{job="sketchlog", namespace="ns", sketchlog_cluster="c", pod="c-0"}'
        values: 100+0x90
      - series: 'sketchlog_volume_size_bytes{job="sketchlog", namespace="ns", sketchlog_cluster="c", pod="c-1"}'
        values: 100+0x90
      - series: 'sketchlog_volume_free_bytes{job="sketchlog", namespace="ns", sketchlog_cluster="c", pod="c-0"}'
        values: 20+0x30 10+0x60
      - series: 'sketchlog_volume_free_bytes{job="sketchlog", namespace="ns", sketchlog_cluster="c", pod="c-1"}'
        values: 20+0x30 10+0x60
      - series: 'sketchlog_commit_duration_seconds_count{job="sketchlog", namespace="ns", sketchlog_cluster="c", pod="c-0"}'
        values: 0+100x90
      - series: 'sketchlog_commit_duration_seconds_count{job="sketchlog", namespace="ns", sketchlog_cluster="c", pod="c-1"}'
        values: 0+100x90
      - series: 'sketchlog_commit_duration_seconds_sum{job="sketchlog", namespace="ns", sketchlog_cluster="c", pod="c-0"}'
        values: 0+1x30 55+25x60
      - series: 'sketchlog_commit_duration_seconds_sum{job="sketchlog", namespace="ns", sketchlog_cluster="c", pod="c-1"}'
        values: 0+1x30 55+25x60
      - series: 'sketchlog_damaged_stream_reads_total{job="sketchlog", namespace="ns", sketchlog_cluster="c", pod="c-0"}'
        values: 0+0x30 1+0x60
      - series: 'sketchlog_damaged_stream_reads_total{job="sketchlog", namespace="ns", sketchlog_cluster="c", pod="c-1"}'
        values: 0+0x30 1+0x60
    promql_expr_test:
      - {expr: count(ALERTS), eval_time: 30m, exp_samples: []}
    alert_rule_test:
      - {alertname: SketchLogStoreIsOutOfReach, eval_time: 20m, exp_alerts: []}
      - alertname: SketchLogStoreIsOutOfReach
        eval_time: 34m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: ns, sketchlog_cluster: c}
            exp_annotations:
              summary: "A server of ns/c cannot use the store or the database, so its requests fail."
              runbook_url: docs/runbooks.md#the-store-is-out-of-reach
      - alertname: SketchLogCommitsFail
        eval_time: 33m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: ns, sketchlog_cluster: c}
            exp_annotations:
              summary: "Cluster ns/c has refused writes because it could not save them; look at its volume."
              runbook_url: docs/runbooks.md#a-full-disk
      - alertname: SketchLogBackupIsStale
        eval_time: 41m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: ns, sketchlog_cluster: c}
            exp_annotations:
              summary: "The changes of ns/c have not reached the bucket for 11m 0s."
              runbook_url: docs/runbooks.md#a-stale-backup
      - alertname: SketchLogVolumeIsFillingUp
        eval_time: 50m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ns, sketchlog_cluster: c}
            exp_annotations:
              summary: "The volume of ns/c is 90% full; raise storage.volume.size."
              runbook_url: docs/runbooks.md#a-full-disk
      - alertname: SketchLogCommitsAreSlow
        eval_time: 60m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ns, sketchlog_cluster: c}
            exp_annotations:
              summary: "A commit in ns/c takes 250ms, and every write waits for one; look at its volume."
              runbook_url: docs/runbooks.md#slow-commits
      - alertname: SketchLogStreamIsDamaged
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ns, sketchlog_cluster: c}
            exp_annotations:
              summary: "Cluster ns/c has a saved stream that it cannot read; sketchlog-operator backup names it."
              runbook_url: docs/runbooks.md#a-damaged-stream
  - interval: 1m
    input_series:
      - series: sketchlog_backup_proven_timestamp_seconds{job="sketchlog", namespace="ns", sketchlog_cluster="stuck"}
        values: 60x1600
      - series: sketchlog_backup_proven_timestamp_seconds{job="sketchlog", namespace="ns", sketchlog_cluster="well"}
        values: 60x719 43260x719 86460x200
    alert_rule_test:
      - alertname: SketchLogBackupIsUnproven
        eval_time: 24h30m
      - alertname: SketchLogBackupIsUnproven
        eval_time: 26h
        exp_alerts:
          - exp_labels: {severity: critical, namespace: ns, sketchlog_cluster: stuck}
            exp_annotations:
              summary: "The copy of ns/stuck in the bucket has not been shown to restore for a day."
              runbook_url: docs/runbooks.md#a-stale-backup
  - interval: 1m
    input_series:
      - series: sketchlog_refused_writes_total{job="sketchlog", namespace="ns", sketchlog_cluster="c", cause="crowding"}
        values: 0x20 5x20
    alert_rule_test:
      - alertname: SketchLogTeamIsAtALimit
        eval_time: 20m
      - alertname: SketchLogTeamIsAtALimit
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ns, sketchlog_cluster: c, cause: crowding}
            exp_annotations:
              summary: "Cluster ns/c refuses some of a team's writes (crowding); its status names the team."
              runbook_url: docs/runbooks.md#a-team-at-a-limit

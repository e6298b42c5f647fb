# Prometheus rules. Each names its runbook. They assume that the operator's scrape job is named
# sketchlog-operator, and that the servers' is named sketchlog and adds namespace, pod and sketchlog_cluster.
groups:
  - name: sketchlog-operator
    rules:
      - alert: SketchLogOperatorHasNoLeader
        expr: absent(sketchlog_operator_leader == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No operator is reconciling SketchLogClusters.
          runbook_url: docs/runbooks.md#the-operator-is-down-or-failing
      - alert: SketchLogClustersInError
        expr: sum(sketchlog_operator_clusters{phase="Error"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Some SketchLogClusters need a person; run kubectl get slc -A -o wide.
          runbook_url: docs/runbooks.md#a-cluster-that-is-not-ready
      - alert: SketchLogClustersStayPending
        expr: sum(sketchlog_operator_clusters{phase="Pending"}) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Some SketchLogClusters are stuck or held back; run kubectl get slc -A -o wide.
          runbook_url: docs/runbooks.md#a-cluster-that-is-not-ready
      - alert: SketchLogOperatorIsFighting
        expr: sum(increase(sketchlog_operator_drift_repairs_total[15m])) > 10
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Something keeps undoing the operator's work; look for FieldConflict Events.
          runbook_url: docs/runbooks.md#another-writer-undoes-the-operators-work
      - alert: SketchLogOperatorRequestsFail
        expr: sum(rate(rest_client_requests_total{job="sketchlog-operator", code=~"401|403|5..|<error>"}[5m])) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The operator's requests to the API server are failing; see its log.
          runbook_url: docs/runbooks.md#the-operator-is-down-or-failing
  - name: sketchlog-servers
    rules:
      - alert: SketchLogServerIsDown
        expr: up{job="sketchlog"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Pod {{ $labels.namespace }}/{{ $labels.pod }} does not answer Prometheus.
          runbook_url: docs/runbooks.md#a-server-that-is-down
      - alert: SketchLogServerIsNotReady
        expr: sketchlog_readiness_status{job="sketchlog", cause!="ready"} == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Pod {{ $labels.namespace }}/{{ $labels.pod }} fails its readiness probe; the cause is {{ $labels.cause }}.
          runbook_url: docs/runbooks.md#a-server-that-is-down
      - alert: SketchLogServerMemoryIsHigh
        # A server turns unready above 0.9.
        expr: sketchlog_memory_usage_ratio{job="sketchlog"} > 0.8
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Pod {{ $labels.namespace }}/{{ $labels.pod }} uses {{ $value | humanizePercentage }} of its memory; raise the limit or lower maxStreams.
          runbook_url: docs/runbooks.md#too-little-memory
      - alert: SketchLogServerRequestsFail
        expr: |
          sum by (namespace, sketchlog_cluster) (rate(sketchlog_http_requests_total{job="sketchlog", path=~"/v1/.*", status=~"5.."}[5m]))
          / sum by (namespace, sketchlog_cluster) (rate(sketchlog_http_requests_total{job="sketchlog", path=~"/v1/.*"}[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Cluster {{ $labels.namespace }}/{{ $labels.sketchlog_cluster }} fails {{ $value | humanizePercentage }} of its requests; see its pods' logs.
          runbook_url: docs/runbooks.md#a-server-that-is-down
      - alert: SketchLogStreamsExceedMemory
        # Not a loss, but a stream that is not cached takes several times as long to read.
        expr: max by (namespace, sketchlog_cluster) (rate(sketchlog_stream_evictions_total{job="sketchlog"}[15m])) > 10
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: A server of {{ $labels.namespace }}/{{ $labels.sketchlog_cluster }} loads {{ $value | humanize }} streams a second from the store; raise maxStreams and the memory limit.
          runbook_url: docs/runbooks.md#too-little-memory
  # The store has no metrics page. Every server reports on it, so each alert is for the whole cluster.
  - name: sketchlog-store
    rules:
      - alert: SketchLogStoreIsOutOfReach
        # Requests wait for a minute, so a shorter absence fails none.
        expr: min by (namespace, sketchlog_cluster) (sketchlog_store_up{job="sketchlog"}) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: A server of {{ $labels.namespace }}/{{ $labels.sketchlog_cluster }} cannot use the store or the database, so its requests fail.
          runbook_url: docs/runbooks.md#the-store-is-out-of-reach
      - alert: SketchLogCommitsFail
        expr: sum by (namespace, sketchlog_cluster) (increase(sketchlog_commit_failures_total{job="sketchlog"}[5m])) > 0
        labels: {severity: critical}
        annotations:
          summary: Cluster {{ $labels.namespace }}/{{ $labels.sketchlog_cluster }} has refused writes because it could not save them; look at its volume.
          runbook_url: docs/runbooks.md#a-full-disk
      - alert: SketchLogBackupIsStale
        expr: max by (namespace, sketchlog_cluster) (sketchlog_backup_lag_seconds{job="sketchlog"}) > 600
        labels: {severity: critical}
        annotations:
          summary: The changes of {{ $labels.namespace }}/{{ $labels.sketchlog_cluster }} have not reached the bucket for {{ $value | humanizeDuration }}.
          runbook_url: docs/runbooks.md#a-stale-backup
      - alert: SketchLogBackupIsUnproven
        # A proof is due every 12 hours.
        expr: time() - max by (namespace, sketchlog_cluster) (sketchlog_backup_proven_timestamp_seconds{job="sketchlog"}) > 24 * 3600
        for: 1h
        labels: {severity: critical}
        annotations:
          summary: The copy of {{ $labels.namespace }}/{{ $labels.sketchlog_cluster }} in the bucket has not been shown to restore for a day.
          runbook_url: docs/runbooks.md#a-stale-backup
      - alert: SketchLogVolumeIsFillingUp
        expr: max by (namespace, sketchlog_cluster) (1 - sketchlog_volume_free_bytes{job="sketchlog"} / sketchlog_volume_size_bytes{job="sketchlog"}) > 0.85
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The volume of {{ $labels.namespace }}/{{ $labels.sketchlog_cluster }} is {{ $value | humanizePercentage }} full; raise storage.volume.size.
          runbook_url: docs/runbooks.md#a-full-disk
      - alert: SketchLogTeamIsAtALimit
        expr: sum by (namespace, sketchlog_cluster, cause) (increase(sketchlog_refused_writes_total{job="sketchlog"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Cluster {{ $labels.namespace }}/{{ $labels.sketchlog_cluster }} refuses some of a team's writes ({{ $labels.cause }}); its status names the team.
          runbook_url: docs/runbooks.md#a-team-at-a-limit
      - alert: SketchLogCommitsAreSlow
        expr: |
          sum by (namespace, sketchlog_cluster) (rate(sketchlog_commit_duration_seconds_sum{job="sketchlog"}[5m]))
          / sum by (namespace, sketchlog_cluster) (rate(sketchlog_commit_duration_seconds_count{job="sketchlog"}[5m])) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A commit in {{ $labels.namespace }}/{{ $labels.sketchlog_cluster }} takes {{ $value | humanizeDuration }}, and every write waits for one; look at its volume.
          runbook_url: docs/runbooks.md#slow-commits
      - alert: SketchLogStreamIsDamaged
        expr: sum by (namespace, sketchlog_cluster) (increase(sketchlog_damaged_stream_reads_total{job="sketchlog"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Cluster {{ $labels.namespace }}/{{ $labels.sketchlog_cluster }} has a saved stream that it cannot read; sketchlog-operator backup names it.
          runbook_url: docs/runbooks.md#a-damaged-stream

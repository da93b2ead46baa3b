# docs/runbook.md says what each alert means, and what to do. The rules expect the job "tidemark".
#
#   promtool check rules rules.yml
#   promtool test rules rules_test.yml

groups:
  - name: tidemark
    rules:
      - alert: TidemarkTableFailed
        expr: tidemark_table_failed == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.connector }}: {{ $labels.table }} has stopped"

      # A failed table fails its task too, and has its own alert.
      - alert: TidemarkConnectorFailed
        expr: |
          count by (job, connector) ({__name__=~"kafka_connect_connector_(task_)?status", status="failed"})
          unless on (job, connector) tidemark_table_failed == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.connector }} or one of its tasks has failed"

      - alert: TidemarkTableMissing
        expr: tidemark_table_missing == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.connector }}: {{ $labels.table }} does not exist"

      - alert: TidemarkTableRetrying
        expr: tidemark_table_retrying == 1 unless tidemark_table_missing == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.connector }}: {{ $labels.table }} is held up by a fault"

      # A table that has never caught up has no lag, so only this rule sees it stand still.
      - alert: TidemarkTableWaiting
        expr: |
          tidemark_table_waiting_seconds
            > on (job, instance, connector) group_left () (tidemark_connector_poll_interval_seconds + 120)
          unless tidemark_table_retrying == 1
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.connector }}: {{ $labels.table }} is stuck in a wait"

      - alert: TidemarkTableLagging
        expr: |
          tidemark_table_lag_seconds
            > on (job, instance, connector) group_left () (2 * tidemark_connector_poll_interval_seconds + 300)
          unless on (job, instance, connector, table) (tidemark_table_failed + tidemark_table_retrying > 0)
          unless on (job, instance, connector) kafka_connect_connector_task_status{status="paused"}
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.connector }}: {{ $labels.table }} is behind"

      # On a replica, an idle table's tidemark stands still, and that is no fault.
      - alert: TidemarkHeldOpen
        expr: |
          tidemark_table_tidemark_age_seconds
            > on (job, instance, connector) group_left () (2 * (tidemark_connector_lookback_seconds + tidemark_connector_poll_interval_seconds) + 900)
          and increase(tidemark_table_records_total[10m]) > 0
          unless tidemark_table_first_load_ratio
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.connector }}: {{ $labels.table }} has a tidemark that does not advance"

      - alert: TidemarkRowsNearLookback
        expr: |
          histogram_quantile(0.99, rate(tidemark_table_lateness_seconds_bucket[15m]))
            > on (job, instance, connector) group_left () (0.75 * tidemark_connector_lookback_seconds > 0)
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.connector }}: {{ $labels.table }} has rows almost as late as the lookback"

      # The second part is for a row that is skipped before the first scrape.
      - alert: TidemarkRowsSkipped
        expr: |
          increase(tidemark_table_skipped_rows_total[15m]) > 0
          or (tidemark_table_skipped_rows_total > 0 unless tidemark_table_skipped_rows_total offset 15m)
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.connector }}: {{ $labels.table }} has rows that were skipped"

      - alert: TidemarkRowsLeftOut
        expr: tidemark_table_left_out == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.connector }}: {{ $labels.table }} has rows that its topic lacks"

      - alert: TidemarkDeletesHeld
        expr: tidemark_sweep_held == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.connector }}: {{ $labels.table }} has deletes that wait for deletes.accept"

      # The second part is for a sweep that ends before the first scrape.
      - alert: TidemarkMassDeletion
        expr: |
          increase(tidemark_sweep_mass_deletions_total[1h]) > 0
          or (tidemark_sweep_mass_deletions_total > 0 unless tidemark_sweep_mass_deletions_total offset 1h)
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.connector }}: {{ $labels.table }} has lost most of its rows"

      - alert: TidemarkRepairStalled
        expr: tidemark_sweep_stalled == 1 or tidemark_resync_stalled > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.connector }}: {{ $labels.table }} has a sweep or a resync that is stalled"

      - alert: TidemarkLogStalled
        expr: tidemark_log_stalled == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.connector }}: {{ $labels.table }} cannot read the log"

      - alert: TidemarkLogLagging
        expr: |
          tidemark_log_lag_seconds > 300 and tidemark_log_following == 1
          unless on (job, instance, connector) kafka_connect_connector_task_status{status="paused"}
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.connector }}: {{ $labels.table }} is behind the log"

      - alert: TidemarkLogDebtUnpaid
        expr: tidemark_log_debt_age_seconds > 3600
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.connector }}: {{ $labels.table }} has long owed a sweep"

      # Half of the default capture.slot.max.bytes.
      - alert: TidemarkSlotGrowing
        expr: max by (job, connector) (tidemark_log_retained_bytes) > 2 * 1024 ^ 3
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.connector }} has a replication slot that keeps much of the log"

      - alert: TidemarkWorkerDown
        expr: up{job="tidemark"} == 0 or tidemark_cluster_workers == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is down, or out of touch with Kafka"

      # Longer than the default scheduled.rebalance.max.delay.ms.
      - alert: TidemarkWorkUnassigned
        expr: max by (job, connector) (tidemark_cluster_unassigned) > 0
        for: 6m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.connector }} is waiting for a worker"

      - alert: TidemarkClusterUnstable
        expr: increase(kafka_connect_worker_rebalance_completed_rebalances_total[15m]) > 10
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps seeing workers come and go"

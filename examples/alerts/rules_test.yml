# Each case has one subject that must fire, and beside it some that must not.
rule_files: [rules.yml]

tests:
  - interval: 1m
    input_series:
      - {series: 'tidemark_table_failed{job="tidemark",instance="a",connector="shop",table="orders"}', values: 1x40}
      - {series: 'tidemark_table_failed{job="tidemark",instance="a",connector="shop",table="fine"}', values: 0x40}
    alert_rule_test:
      - alertname: TidemarkTableFailed
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical, job: tidemark, instance: a, connector: shop, table: orders}
            exp_annotations: {summary: "shop: orders has stopped"}

  - interval: 1m
    input_series:
      - {series: 'kafka_connect_connector_task_status{job="tidemark",instance="a",connector="shop",task="0",status="failed"}', values: 1x40}
      - {series: 'kafka_connect_connector_status{job="tidemark",instance="a",connector="shop",status="failed"}', values: 1x40}
      - {series: 'kafka_connect_connector_status{job="tidemark",instance="a",connector="fine",status="running"}', values: 1x40}
      - {series: 'kafka_connect_connector_task_status{job="tidemark",instance="a",connector="told",task="0",status="failed"}', values: 1x40}
      - {series: 'tidemark_table_failed{job="tidemark",instance="a",connector="told",table="orders"}', values: 1x40}
    alert_rule_test:
      - alertname: TidemarkConnectorFailed
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical, job: tidemark, connector: shop}
            exp_annotations: {summary: "shop or one of its tasks has failed"}

  - interval: 1m
    input_series:
      - {series: 'tidemark_table_retrying{job="tidemark",instance="a",connector="shop",table="orders"}', values: 1x40}
      - {series: 'tidemark_table_retrying{job="tidemark",instance="a",connector="shop",table="briefly"}', values: 0x27 1x12}
      - {series: 'tidemark_table_retrying{job="tidemark",instance="a",connector="shop",table="missing"}', values: 1x40}
      - {series: 'tidemark_table_missing{job="tidemark",instance="a",connector="shop",table="missing"}', values: 1x40}
    alert_rule_test:
      - alertname: TidemarkTableRetrying
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical, job: tidemark, instance: a, connector: shop, table: orders}
            exp_annotations: {summary: "shop: orders is held up by a fault"}

  - interval: 1m
    input_series:
      - {series: 'tidemark_table_lag_seconds{job="tidemark",instance="a",connector="shop",table="orders"}', values: 0+60x40}
      - {series: 'tidemark_connector_poll_interval_seconds{job="tidemark",instance="a",connector="shop"}', values: 5x40}
      - {series: 'tidemark_table_lag_seconds{job="tidemark",instance="a",connector="daily",table="orders"}', values: 0+60x40}
      - {series: 'tidemark_connector_poll_interval_seconds{job="tidemark",instance="a",connector="daily"}', values: 86400x40}
      - {series: 'tidemark_table_lag_seconds{job="tidemark",instance="a",connector="paused",table="orders"}', values: 0+60x40}
      - {series: 'tidemark_connector_poll_interval_seconds{job="tidemark",instance="a",connector="paused"}', values: 5x40}
      - {series: 'kafka_connect_connector_task_status{job="tidemark",instance="a",connector="paused",task="0",status="paused"}', values: 1x40}
      - {series: 'tidemark_table_lag_seconds{job="tidemark",instance="a",connector="shop",table="failed"}', values: 0+60x40}
      - {series: 'tidemark_table_failed{job="tidemark",instance="a",connector="shop",table="failed"}', values: 1x40}
      - {series: 'tidemark_table_retrying{job="tidemark",instance="a",connector="shop",table="failed"}', values: 0x40}
    alert_rule_test:
      - alertname: TidemarkTableLagging
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, job: tidemark, instance: a, connector: shop, table: orders}
            exp_annotations: {summary: "shop: orders is behind"}

  - interval: 1m
    input_series:
      - {series: 'tidemark_table_tidemark_age_seconds{job="tidemark",instance="a",connector="shop",table="orders"}', values: 0+60x40}
      - {series: 'tidemark_table_records_total{job="tidemark",instance="a",connector="shop",table="orders"}', values: 0+5x40}
      - {series: 'tidemark_connector_poll_interval_seconds{job="tidemark",instance="a",connector="shop"}', values: 5x40}
      - {series: 'tidemark_connector_lookback_seconds{job="tidemark",instance="a",connector="shop"}', values: 60x40}
      - {series: 'tidemark_table_tidemark_age_seconds{job="tidemark",instance="a",connector="shop",table="idle"}', values: 0+60x40}
      - {series: 'tidemark_table_records_total{job="tidemark",instance="a",connector="shop",table="idle"}', values: 5x40}
    alert_rule_test:
      - alertname: TidemarkHeldOpen
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, job: tidemark, instance: a, connector: shop, table: orders}
            exp_annotations: {summary: "shop: orders has a tidemark that does not advance"}

  - interval: 1m
    input_series:
      - {series: 'tidemark_connector_lookback_seconds{job="tidemark",instance="a",connector="shop"}', values: 60x40}
      - {series: 'tidemark_table_lateness_seconds_bucket{job="tidemark",instance="a",connector="shop",table="orders",le="32"}', values: 0+1x40}
      - {series: 'tidemark_table_lateness_seconds_bucket{job="tidemark",instance="a",connector="shop",table="orders",le="64"}', values: 0+2x40}
      - {series: 'tidemark_table_lateness_seconds_bucket{job="tidemark",instance="a",connector="shop",table="orders",le="+Inf"}', values: 0+2x40}
      - {series: 'tidemark_table_lateness_seconds_bucket{job="tidemark",instance="a",connector="shop",table="fine",le="32"}', values: 0+2x40}
      - {series: 'tidemark_table_lateness_seconds_bucket{job="tidemark",instance="a",connector="shop",table="fine",le="64"}', values: 0+2x40}
      - {series: 'tidemark_table_lateness_seconds_bucket{job="tidemark",instance="a",connector="shop",table="fine",le="+Inf"}', values: 0+2x40}
    alert_rule_test:
      - alertname: TidemarkRowsNearLookback
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, job: tidemark, instance: a, connector: shop, table: orders}
            exp_annotations: {summary: "shop: orders has rows almost as late as the lookback"}

  - interval: 1m
    input_series:
      - {series: 'tidemark_table_skipped_rows_total{job="tidemark",instance="a",connector="shop",table="orders"}', values: _x24 1x15}
      - {series: 'tidemark_table_skipped_rows_total{job="tidemark",instance="a",connector="shop",table="long ago"}', values: 3x40}
    alert_rule_test:
      - alertname: TidemarkRowsSkipped
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, job: tidemark, instance: a, connector: shop, table: orders}
            exp_annotations: {summary: "shop: orders has rows that were skipped"}

  - interval: 1m
    input_series:
      - {series: 'tidemark_sweep_stalled{job="tidemark",instance="a",connector="shop",table="orders"}', values: 0x40}
      - {series: 'tidemark_resync_stalled{job="tidemark",instance="a",connector="shop",table="orders"}', values: 1x40}
      - {series: 'tidemark_sweep_stalled{job="tidemark",instance="a",connector="shop",table="fine"}', values: 0x40}
    alert_rule_test:
      - alertname: TidemarkRepairStalled
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, job: tidemark, instance: a, connector: shop, table: orders}
            exp_annotations: {summary: "shop: orders has a sweep or a resync that is stalled"}

  - interval: 1m
    input_series:
      - {series: 'up{job="tidemark",instance="a"}', values: 1x40}
      - {series: 'tidemark_cluster_workers{job="tidemark",instance="a"}', values: 0x40}
      - {series: 'up{job="tidemark",instance="b"}', values: 1x40}
      - {series: 'tidemark_cluster_workers{job="tidemark",instance="b"}', values: 1x40}
    alert_rule_test:
      - alertname: TidemarkWorkerDown
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical, job: tidemark, instance: a}
            exp_annotations: {summary: "a is down, or out of touch with Kafka"}

  - interval: 1m
    input_series:
      - {series: 'tidemark_cluster_unassigned{job="tidemark",instance="a",connector="shop"}', values: 2x40}
      - {series: 'tidemark_cluster_unassigned{job="tidemark",instance="a",connector="fine"}', values: 0x40}
    alert_rule_test:
      - alertname: TidemarkWorkUnassigned
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical, job: tidemark, connector: shop}
            exp_annotations: {summary: "shop is waiting for a worker"}

  - interval: 1m
    input_series:
      - {series: 'kafka_connect_worker_rebalance_completed_rebalances_total{job="tidemark",instance="a"}', values: 0+1x40}
      - {series: 'kafka_connect_worker_rebalance_completed_rebalances_total{job="tidemark",instance="b"}', values: 3x40}
    alert_rule_test:
      - alertname: TidemarkClusterUnstable
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, job: tidemark, instance: a}
            exp_annotations: {summary: "a keeps seeing workers come and go"}

  - interval: 1m
    input_series:
      - {series: 'tidemark_table_missing{job="tidemark",instance="a",connector="shop",table="orders"}', values: 1x40}
      - {series: 'tidemark_table_missing{job="tidemark",instance="a",connector="shop",table="renamed"}', values: 0x28 1x1 0x10}
    alert_rule_test:
      - alertname: TidemarkTableMissing
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical, job: tidemark, instance: a, connector: shop, table: orders}
            exp_annotations: {summary: "shop: orders does not exist"}

  - interval: 1m
    input_series:
      - {series: 'tidemark_connector_poll_interval_seconds{job="tidemark",instance="a",connector="shop"}', values: 5x40}
      - {series: 'tidemark_table_waiting_seconds{job="tidemark",instance="a",connector="shop",table="orders"}', values: 0x26 60+60x12}
      - {series: 'tidemark_table_waiting_seconds{job="tidemark",instance="a",connector="shop",table="busy"}', values: 20x40}
      - {series: 'tidemark_table_waiting_seconds{job="tidemark",instance="a",connector="shop",table="retrying"}', values: 0+60x40}
      - {series: 'tidemark_table_retrying{job="tidemark",instance="a",connector="shop",table="retrying"}', values: 1x40}
      - {series: 'tidemark_connector_poll_interval_seconds{job="tidemark",instance="a",connector="daily"}', values: 86400x40}
      - {series: 'tidemark_table_waiting_seconds{job="tidemark",instance="a",connector="daily",table="orders"}', values: 0+60x40}
    alert_rule_test:
      - alertname: TidemarkTableWaiting
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, job: tidemark, instance: a, connector: shop, table: orders}
            exp_annotations: {summary: "shop: orders is stuck in a wait"}

  - interval: 1m
    input_series:
      - {series: 'tidemark_table_left_out{job="tidemark",instance="a",connector="shop",table="orders"}', values: 1x40}
      - {series: 'tidemark_table_left_out{job="tidemark",instance="a",connector="shop",table="briefly"}', values: 0x25 1x14}
    alert_rule_test:
      - alertname: TidemarkRowsLeftOut
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, job: tidemark, instance: a, connector: shop, table: orders}
            exp_annotations: {summary: "shop: orders has rows that its topic lacks"}

  - interval: 1m
    input_series:
      - {series: 'tidemark_sweep_held{job="tidemark",instance="a",connector="shop",table="orders"}', values: 0x28 1x11}
      - {series: 'tidemark_sweep_held{job="tidemark",instance="a",connector="shop",table="accepted"}', values: 1x20 0x19}
    alert_rule_test:
      - alertname: TidemarkDeletesHeld
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical, job: tidemark, instance: a, connector: shop, table: orders}
            exp_annotations: {summary: "shop: orders has deletes that wait for deletes.accept"}

  - interval: 1m
    input_series:
      - {series: 'tidemark_sweep_mass_deletions_total{job="tidemark",instance="a",connector="shop",table="orders"}', values: 0x80 1x19}
      - {series: 'tidemark_sweep_mass_deletions_total{job="tidemark",instance="a",connector="shop",table="new"}', values: _x80 1x19}
      - {series: 'tidemark_sweep_mass_deletions_total{job="tidemark",instance="a",connector="shop",table="long ago"}', values: 1x100}
      - {series: 'tidemark_sweep_mass_deletions_total{job="tidemark",instance="a",connector="shop",table="fine"}', values: 0x100}
    alert_rule_test:
      - alertname: TidemarkMassDeletion
        eval_time: 90m
        exp_alerts:
          - exp_labels: {severity: critical, job: tidemark, instance: a, connector: shop, table: orders}
            exp_annotations: {summary: "shop: orders has lost most of its rows"}
          - exp_labels: {severity: critical, job: tidemark, instance: a, connector: shop, table: new}
            exp_annotations: {summary: "shop: new has lost most of its rows"}

  - interval: 1m
    input_series:
      - {series: 'tidemark_log_stalled{job="tidemark",instance="a",connector="shop",table="orders"}', values: 1x40}
      - {series: 'tidemark_log_stalled{job="tidemark",instance="a",connector="shop",table="briefly"}', values: 0x27 1x12}
    alert_rule_test:
      - alertname: TidemarkLogStalled
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, job: tidemark, instance: a, connector: shop, table: orders}
            exp_annotations: {summary: "shop: orders cannot read the log"}

  - interval: 1m
    input_series:
      - {series: 'tidemark_log_lag_seconds{job="tidemark",instance="a",connector="shop",table="orders"}', values: 0+60x40}
      - {series: 'tidemark_log_following{job="tidemark",instance="a",connector="shop",table="orders"}', values: 1x40}
      - {series: 'tidemark_log_lag_seconds{job="tidemark",instance="a",connector="shop",table="stalled"}', values: 0+60x40}
      - {series: 'tidemark_log_following{job="tidemark",instance="a",connector="shop",table="stalled"}', values: 0x40}
      - {series: 'tidemark_log_lag_seconds{job="tidemark",instance="a",connector="shop",table="fine"}', values: 1x40}
      - {series: 'tidemark_log_following{job="tidemark",instance="a",connector="shop",table="fine"}', values: 1x40}
    alert_rule_test:
      - alertname: TidemarkLogLagging
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, job: tidemark, instance: a, connector: shop, table: orders}
            exp_annotations: {summary: "shop: orders is behind the log"}

  - interval: 1m
    input_series:
      - {series: 'tidemark_log_debt_age_seconds{job="tidemark",instance="a",connector="shop",table="orders"}', values: 3000+60x40}
      - {series: 'tidemark_log_debt_age_seconds{job="tidemark",instance="a",connector="shop",table="lately"}', values: 0+60x40}
    alert_rule_test:
      - alertname: TidemarkLogDebtUnpaid
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, job: tidemark, instance: a, connector: shop, table: orders}
            exp_annotations: {summary: "shop: orders has long owed a sweep"}

  - interval: 1m
    input_series:
      - {series: 'tidemark_log_retained_bytes{job="tidemark",instance="a",connector="shop",table="orders"}', values: 3000000000x40}
      - {series: 'tidemark_log_retained_bytes{job="tidemark",instance="a",connector="shop",table="lines"}', values: 3000000000x40}
      - {series: 'tidemark_log_retained_bytes{job="tidemark",instance="a",connector="fine",table="orders"}', values: 1000000x40}
    alert_rule_test:
      - alertname: TidemarkSlotGrowing
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical, job: tidemark, connector: shop}
            exp_annotations: {summary: "shop has a replication slot that keeps much of the log"}

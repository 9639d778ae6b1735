# promtool test rules prometheus-rules.test.yaml
rule_files: [prometheus-rules.yaml]
tests:
  - interval: 1m
    input_series:
      - { series: 'nodejs_version_info{role="gateway"}', values: 1x20 }
      - { series: 'nodejs_version_info{role="matcher"}', values: 1x20 }
      - { series: 'nodejs_version_info{role="tag-loader"}', values: 1x20 }
      - { series: 'weir_open_alerts{code="delay"}', values: 1x20 }
      - { series: 'weir_http_request_seconds_count{status="503"}', values: 0+10x20 }
      - { series: 'weir_http_request_seconds_count{status="200"}', values: 0+90x20 }
      - { series: weir_replication_lag_changes, values: 3x20 }
      - { series: weir_shard_failures_total, values: 0+1x20 }
      - { series: 'weir_source_records_total{source="bad"}', values: 0+100x20 }
      - { series: 'weir_decode_errors_total{source="bad"}', values: 0+2x20 }
      - { series: 'weir_source_records_total{source="good"}', values: 0+1000x20 }
      - { series: 'weir_decode_errors_total{source="good"}', values: 0+2x20 }
    promql_expr_test:
      - expr: count by (alertname, role, source) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - { labels: '{alertname="WeirRoleMissing", role="archiver"}', value: 1 }
          - { labels: '{alertname="WeirAlertOpen"}', value: 1 }
          - { labels: '{alertname="WeirApiFailing"}', value: 1 }
          - { labels: '{alertname="WeirChangesStuck"}', value: 1 }
          - { labels: '{alertname="WeirShardsFailing"}', value: 1 }
          - { labels: '{alertname="WeirDeadLetters", source="bad"}', value: 1 }

# Weir judges its own pipeline, and can send those alerts itself. These cover what it cannot see: its own absence.
groups:
  - name: weir
    rules:
      - alert: WeirRoleMissing
        expr: >-
          absent(nodejs_version_info{role="gateway"}) or absent(nodejs_version_info{role="matcher"})
          or absent(nodejs_version_info{role="tag-loader"}) or absent(nodejs_version_info{role="archiver"})
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No {{ $labels.role }} is running.
      - alert: WeirRoleNotReady
        expr: weir_ready == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: A {{ $labels.role }} is not ready. Its /readyz says why.
      - alert: WeirAlertOpen
        expr: max by (code) (weir_open_alerts) > 0
        labels: { severity: warning }
        annotations:
          summary: Weir has an open {{ $labels.code }} alert. GET /v1/alerts says where, and what to do.
      - alert: WeirApiFailing
        expr: >-
          sum(rate(weir_http_request_seconds_count{status=~"5.*"}[5m]))
          / sum(rate(weir_http_request_seconds_count[5m])) > 0.05
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Over 5% of API calls fail. Look at PostgreSQL and Kafka.
      - alert: WeirChangesStuck
        expr: max(min_over_time(weir_replication_lag_changes[10m])) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Changes of rules are not reaching every shard. Read the gateways' logs.
      - alert: WeirShardsFailing
        expr: sum(increase(weir_shard_failures_total[15m])) > 10
        labels: { severity: warning }
        annotations:
          summary: Matchers keep dropping shards. Read their logs.
      - alert: WeirDeadLetters
        expr: >-
          sum by (source) (rate(weir_decode_errors_total[5m]))
          / sum by (source) (rate(weir_source_records_total[5m])) > 0.01
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Over 1% of the records of {{ $labels.source }} cannot be read. See its dead letters.

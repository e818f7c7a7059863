# Test with: promtool test rules config/prometheus/rules.test.yml
groups:
  - name: streamer
    rules:
      - record: job:streamer_consumer_lag_messages:sum
        expr: sum by (job) (max by (job, partition) (streamer_consumer_lag_messages))

      # For those who page through Prometheus alone. It is quiet while a backlog is replayed,
      # and does not count keys that have stopped reporting.
      - alert: StreamerIncidentOpen
        expr: |
          sum by (job) (streamer_open_incidents) > 0
          unless job:streamer_consumer_lag_messages:sum > 10000
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "Keys with an open incident: {{ $value }}"
          description: streamer_key_score names the keys that score highest.

      - alert: StreamerLagGrowing
        expr: |
          job:streamer_consumer_lag_messages:sum > 10000
          and deriv(job:streamer_consumer_lag_messages:sum[10m]) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "streamer is {{ $value | humanize }} messages behind, and losing ground"
          description: Add workers, up to one for each partition, or look for a slow output.

      - alert: StreamerRejectsRising
        expr: |
          sum by (job) (rate(streamer_rejected_records_total[5m]))
          / (sum by (job) (rate(streamer_rejected_records_total[5m])) + sum by (job) (rate(streamer_points_total[5m])))
          > 0.01
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "streamer rejects {{ $value | humanizePercentage }} of its input"
          description: The log and the dead letters show the records and the reasons.

      - alert: StreamerDown
        expr: up{job="streamer"} == 0 or absent(up{job="streamer"})
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: streamer does not answer, so anomalies may go unseen

      - alert: StreamerStuck
        expr: streamer_healthy == 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: streamer answers, but has stopped scoring
          description: An output may be blocked.

      - alert: StreamerNotReady
        expr: streamer_ready == 0 and streamer_healthy == 1
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: streamer is still restoring, or cannot reach its broker

      - alert: StreamerDeliveryFailing
        expr: streamer_notices_waiting > 0 and increase(streamer_delivery_failures_total[5m]) > 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "streamer cannot deliver alerts to {{ $labels.receiver }}"

      - alert: StreamerAlertsLost
        expr: |
          sum by (job) (increase(streamer_notices_dropped_total[15m])) > 0
          or sum by (job) (increase(streamer_alerts_withheld_total{reason="limit"}[15m])) > 0
        labels:
          severity: warning
        annotations:
          summary: streamer has dropped alerts, or has too many open to send more

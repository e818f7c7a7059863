# Each test has a job that must alert, beside jobs or moments that must not.
rule_files:
  - rules.yml

tests:
  - name: an open incident
    interval: 1m
    input_series:
      - { series: 'streamer_open_incidents{job="live", instance="a"}', values: 0 2x3 0 }
      - { series: 'streamer_open_incidents{job="live", instance="b"}', values: 0 1x3 0 }
      - { series: 'streamer_open_incidents{job="replaying"}', values: 5x5 }
      - { series: 'streamer_consumer_lag_messages{job="replaying", partition="0"}', values: 900000-1000x5 }
    alert_rule_test:
      - { alertname: StreamerIncidentOpen, eval_time: 1m }
      - alertname: StreamerIncidentOpen
        eval_time: 3m
        exp_alerts:
          - exp_labels: { job: live, severity: warning }
            exp_annotations:
              summary: "Keys with an open incident: 3"
              description: streamer_key_score names the keys that score highest.
      - { alertname: StreamerIncidentOpen, eval_time: 5m }

  - name: growing lag
    interval: 1m
    input_series:
      - { series: 'streamer_consumer_lag_messages{job="losing", partition="0"}', values: 0+2000x20 }
      - { series: 'streamer_consumer_lag_messages{job="losing", partition="1"}', values: 0+1000x20 }
      - { series: 'streamer_consumer_lag_messages{job="gaining", partition="0"}', values: 900000-1000x20 }
      - { series: 'streamer_consumer_lag_messages{job="small", partition="0"}', values: 0+10x20 }
    alert_rule_test:
      - { alertname: StreamerLagGrowing, eval_time: 10m }
      - alertname: StreamerLagGrowing
        eval_time: 20m
        exp_alerts:
          - exp_labels: { job: losing, severity: warning }
            exp_annotations:
              summary: streamer is 60k messages behind, and losing ground
              description: Add workers, up to one for each partition, or look for a slow output.

  - name: rejects
    interval: 1m
    input_series:
      - { series: 'streamer_points_total{job="broken"}', values: 0+900x20 }
      - { series: 'streamer_rejected_records_total{job="broken", reason="malformed"}', values: 0+100x20 }
      - { series: 'streamer_points_total{job="fine"}', values: 0+9000x20 }
      - { series: 'streamer_rejected_records_total{job="fine", reason="malformed"}', values: 0+1x20 }
      - { series: 'streamer_points_total{job="idle"}', values: 50x20 }
      - { series: 'streamer_rejected_records_total{job="idle", reason="malformed"}', values: 50x20 }
    alert_rule_test:
      - { alertname: StreamerRejectsRising, eval_time: 5m }
      - alertname: StreamerRejectsRising
        eval_time: 20m
        exp_alerts:
          - exp_labels: { job: broken, severity: warning }
            exp_annotations:
              summary: streamer rejects 10% of its input
              description: The log and the dead letters show the records and the reasons.

  - name: down, and then gone
    interval: 1m
    input_series:
      - { series: 'up{job="streamer", instance="a"}', values: 1 0 1 0 0 0 stale }
      - { series: 'up{job="other", instance="b"}', values: 0x10 }
    alert_rule_test:
      - { alertname: StreamerDown, eval_time: 1m }
      - alertname: StreamerDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: { job: streamer, instance: a, severity: critical }
            exp_annotations: &down
              summary: streamer does not answer, so anomalies may go unseen
      - alertname: StreamerDown
        eval_time: 10m
        exp_alerts:
          - exp_labels: { job: streamer, severity: critical }
            exp_annotations: *down

  - name: stuck
    interval: 1m
    input_series:
      - { series: 'streamer_healthy{job="streamer"}', values: 1 1 0 0 }
    alert_rule_test:
      - { alertname: StreamerStuck, eval_time: 1m }
      - alertname: StreamerStuck
        eval_time: 3m
        exp_alerts:
          - exp_labels: { job: streamer, severity: critical }
            exp_annotations:
              summary: streamer answers, but has stopped scoring
              description: An output may be blocked.

  - name: not ready
    interval: 1m
    input_series:
      - { series: 'streamer_ready{job="waiting"}', values: 0x12 }
      - { series: 'streamer_healthy{job="waiting"}', values: 1x12 }
      - { series: 'streamer_ready{job="restored"}', values: 0x3 1x8 }
      - { series: 'streamer_healthy{job="restored"}', values: 1x12 }
    alert_rule_test:
      - { alertname: StreamerNotReady, eval_time: 3m }
      - alertname: StreamerNotReady
        eval_time: 12m
        exp_alerts:
          - exp_labels: { job: waiting, severity: critical }
            exp_annotations:
              summary: streamer is still restoring, or cannot reach its broker

  - name: failing delivery
    interval: 1m
    input_series:
      - { series: 'streamer_notices_waiting{receiver="slack-1"}', values: 3x10 }
      - { series: 'streamer_delivery_failures_total{receiver="slack-1"}', values: 0+2x10 }
      - { series: 'streamer_notices_waiting{receiver="webhook-1"}', values: 1 1 0x8 }
      - { series: 'streamer_delivery_failures_total{receiver="webhook-1"}', values: 0+1x10 }
    alert_rule_test:
      - alertname: StreamerDeliveryFailing
        eval_time: 10m
        exp_alerts:
          - exp_labels: { receiver: slack-1, severity: critical }
            exp_annotations:
              summary: streamer cannot deliver alerts to slack-1

  - name: lost alerts
    interval: 1m
    input_series:
      - { series: 'streamer_notices_dropped_total{job="dropping", reason="overflow"}', values: 0 0 4 }
      - { series: 'streamer_alerts_withheld_total{job="full", reason="limit"}', values: 0 0 4 }
      - { series: 'streamer_alerts_withheld_total{job="replaying", reason="history"}', values: 0 0 4 }
    alert_rule_test:
      - { alertname: StreamerAlertsLost, eval_time: 1m }
      - alertname: StreamerAlertsLost
        eval_time: 2m
        exp_alerts:
          - exp_labels: { job: dropping, severity: warning }
            exp_annotations: &lost
              summary: streamer has dropped alerts, or has too many open to send more
          - exp_labels: { job: full, severity: warning }
            exp_annotations: *lost

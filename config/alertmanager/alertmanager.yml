route:
  receiver: on-call
  group_by: [alertname, topic] # Many keys in trouble at once make one page.
  # Keep both under streamer's notify.min_firing_seconds (45), or a short incident is never seen firing.
  group_wait: 5s
  group_interval: 30s
  repeat_interval: 4h

inhibit_rules:
  # streamer's own alert says which key and why, so Prometheus's count of them adds nothing.
  - source_matchers: ['alertname="StreamerAnomaly"']
    target_matchers: ['alertname="StreamerIncidentOpen"']

receivers:
  # As it is, alerts show only in Alertmanager's web page. Add your pager here, for example:
  #   pagerduty_configs:
  #     - routing_key_file: /run/secrets/pagerduty
  - name: on-call

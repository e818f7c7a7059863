# The host names are those of docker/compose.yaml.
global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files:
  - rules.yml

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["alertmanager:9093"]

scrape_configs:
  - job_name: streamer # The StreamerDown rule looks for this name.
    static_configs:
      - targets: ["streamer:9464"]

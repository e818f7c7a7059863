# From the project's root: docker compose -f docker/compose.yaml up --build
# A stack to try streamer on. It has no passwords, so its ports are on loopback.
name: streamer

x-streamer: &streamer
  build:
    context: ..
    dockerfile: docker/Dockerfile
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  init: true
  restart: unless-stopped
  depends_on:
    topics:
      condition: service_completed_successfully

services:
  kafka:
    image: &kafka apache/kafka:4.0.0
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:19093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: STACK
      KAFKA_LISTENERS: HOST://:9092,STACK://:19092,CONTROLLER://localhost:19093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,STACK://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,STACK:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    volumes: ["kafka:/var/lib/kafka/data"]
    ports: ["127.0.0.1:9092:9092"]
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-cluster.sh, cluster-id, --bootstrap-server, "kafka:19092"]
      interval: 15s
      timeout: 15s
      start_period: 2m

  topics:
    image: *kafka
    entrypoint: [sh, -ec]
    command:
      - >-
        for topic in metrics scores alerts; do
        /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:19092
        --create --if-not-exists --partitions 2 --topic "$$topic";
        done
    depends_on:
      kafka:
        condition: service_healthy

  generator:
    <<: *streamer
    command: >-
      generate --keys 5 --points-per-second 10 --anomaly-share 0.02 --anomaly-points 30
      --to kafka://kafka:19092/metrics

  streamer:
    <<: *streamer
    command: run --config /etc/streamer.toml
    volumes:
      - ./streamer.toml:/etc/streamer.toml:ro
      - kernels:/var/cache/streamer
    ports: ["127.0.0.1:9464:9464"]
    stop_grace_period: 75s
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:9464/healthz')"]
      interval: 15s
      start_period: 3m

  watcher:
    <<: *streamer
    command: run --config /etc/streamer.toml
    volumes:
      - ./watcher.toml:/etc/streamer.toml:ro
      - kernels:/var/cache/streamer
      - models:/data
    depends_on: [prometheus]

  prometheus:
    image: prom/prometheus:v3.5.0
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --web.enable-remote-write-receiver
    volumes: ["../config/prometheus:/etc/prometheus:ro"]
    ports: ["127.0.0.1:9090:9090"]

  alertmanager:
    image: prom/alertmanager:v0.28.1
    command:
      - --config.file=/etc/alertmanager/alertmanager.yml
      - --storage.path=/alertmanager
      - --cluster.listen-address=
    volumes: ["../config/alertmanager:/etc/alertmanager:ro"]
    ports: ["127.0.0.1:9093:9093"]

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/streamer.json
    volumes:
      - ../config/grafana/datasource.yml:/etc/grafana/provisioning/datasources/streamer.yml:ro
      - ../config/grafana/provider.yml:/etc/grafana/provisioning/dashboards/streamer.yml:ro
      - ../config/grafana/dashboard.json:/etc/grafana/dashboards/streamer.json:ro
    ports: ["127.0.0.1:3000:3000"]

volumes:
  kafka:
  kernels:
  models:

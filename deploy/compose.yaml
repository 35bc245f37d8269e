# Kafka, text agents and the scorer on one machine. See docs/operations.md.
#
#   export HUSTINGS_MODEL=$PWD/us.model HUSTINGS_KEY=... HUSTINGS_TOKEN=...
#   docker compose --file deploy/compose.yaml up --build --scale text=3

name: hustings

x-hustings: &hustings
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  depends_on:
    kafka:
      condition: service_healthy
  restart: unless-stopped
  stop_grace_period: 45s
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-model: &model
  type: bind
  source: ${HUSTINGS_MODEL:?the full path of a model file that all users may read}
  target: /model
  read_only: true

x-key: &key
  HUSTINGS_KEY: ${HUSTINGS_KEY:?a random secret for pseudonyms, the same at every start}

services:
  kafka:
    image: apache/kafka:4.3.2
    restart: unless-stopped
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: HOST://:9092,INSIDE://:19092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,INSIDE://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,INSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    healthcheck:
      test: /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:19092 --list
      interval: 30s
      timeout: 20s
      start_period: 60s

  text:
    <<: *hustings
    command: run --role text --kafka kafka:19092 --model /model
    environment: *key
    volumes: [*model, "cache:/cache"]

  scorer:
    <<: *hustings
    command: run --role scorer --kafka kafka:19092 --model /model --db night.duckdb --serve --host 0.0.0.0
    environment:
      <<: *key
      HUSTINGS_TOKEN: ${HUSTINGS_TOKEN:?a random secret for the dashboard and the API}
    ports: ["127.0.0.1:8765:8765"]
    volumes: [*model, "cache:/cache", "data:/data"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8765/ready')"]
      start_period: 60s

volumes:
  kafka:
  cache:
  data:

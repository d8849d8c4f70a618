# A cluster on one host. Only the API is published, on loopback; media lives in a volume that the processes share.
x-feedloom: &feedloom
  build: .
  restart: unless-stopped
  stop_grace_period: 30s
  volumes: [feedloom:/data]
  environment:
    FEEDLOOM_ADMIN_KEY: ${FEEDLOOM_ADMIN_KEY:?choose a long random key}
    FEEDLOOM_STORE_URL: postgresql://feedloom:${DATABASE_PASSWORD:?choose one of letters and digits}@postgres/feedloom
    FEEDLOOM_CACHE_URL: redis://valkey
    FEEDLOOM_EVENTS_URL: kafka://kafka:9092
    FEEDLOOM_SEARCH_URL: opensearch+http://opensearch:9200
  depends_on:
    postgres: {condition: service_healthy}
    valkey: {condition: service_started}
    kafka: {condition: service_started}
    opensearch: {condition: service_started}

services:
  server:
    <<: *feedloom
    command: serve --host 0.0.0.0 --workers 2 --no-consumers
    ports: ["127.0.0.1:8000:8000"]

  worker:
    <<: *feedloom
    command: worker

  postgres:
    image: postgres:18
    restart: unless-stopped
    environment:
      POSTGRES_USER: feedloom
      POSTGRES_PASSWORD: ${DATABASE_PASSWORD}
    volumes: [postgres:/var/lib/postgresql]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=feedloom]
      interval: 2s
      retries: 30

  valkey:
    image: valkey/valkey:9
    restart: unless-stopped
    command: [valkey-server, --save, "", --maxmemory, 1gb, --maxmemory-policy, allkeys-lru]

  kafka:
    image: apache/kafka:4.1.0
    restart: unless-stopped
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes: [kafka:/var/lib/kafka/data]

  opensearch:
    image: opensearchproject/opensearch:3
    restart: unless-stopped
    environment:
      discovery.type: single-node
      DISABLE_SECURITY_PLUGIN: "true"
      OPENSEARCH_JAVA_OPTS: -Xms512m -Xmx512m
    volumes: [opensearch:/usr/share/opensearch/data]

volumes:
  feedloom:
  postgres:
  kafka:
  opensearch:

# Two workers copy a MySQL table to Kafka as Avro. For trying things out: the passwords are public.
#
#   docker compose up --build --detach --wait
#   docker compose exec worker-1 tidemark status
#   docker compose exec worker-1 tidemark tail shop-orders
#   docker compose stop worker-1    # worker-2 takes over: curl localhost:8084/connectors/orders/status
name: tidemark

x-worker: &worker
  build: ../..
  command: [worker, /etc/tidemark/orders.json]
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: on-failure
  # Time to have the last records acknowledged, and to store their offsets.
  stop_grace_period: 30s
  volumes:
    - ./orders.json:/etc/tidemark/orders.json:ro
  # Workers wait for Kafka and the registry, but a new connector is checked against its database.
  depends_on:
    kafka: {condition: service_started}
    registry: {condition: service_started}
    mysql: {condition: service_healthy}

x-settings: &settings
  CONNECT_BOOTSTRAP_SERVERS: kafka:9092
  CONNECT_GROUP_ID: shop-connect
  CONNECT_CONFIG_STORAGE_TOPIC: shop-connect-configs
  CONNECT_OFFSET_STORAGE_TOPIC: shop-connect-offsets
  CONNECT_STATUS_STORAGE_TOPIC: shop-connect-status
  # For a single broker. The default is 3.
  CONNECT_CONFIG_STORAGE_REPLICATION_FACTOR: "1"
  CONNECT_OFFSET_STORAGE_REPLICATION_FACTOR: "1"
  CONNECT_STATUS_STORAGE_REPLICATION_FACTOR: "1"
  CONNECT_KEY_CONVERTER: io.confluent.connect.avro.AvroConverter
  CONNECT_KEY_CONVERTER_SCHEMA_REGISTRY_URL: http://registry:8081
  CONNECT_VALUE_CONVERTER: io.confluent.connect.avro.AvroConverter
  CONNECT_VALUE_CONVERTER_SCHEMA_REGISTRY_URL: http://registry:8081
  # Hand a stopped worker's tasks on at once. By default they wait five minutes for it.
  CONNECT_SCHEDULED_REBALANCE_MAX_DELAY_MS: "0"
  # Keeps the password out of orders.json and the config topic.
  CONNECT_CONFIG_PROVIDERS: env
  CONNECT_CONFIG_PROVIDERS_ENV_CLASS: org.apache.kafka.common.config.provider.EnvVarConfigProvider
  CONNECT_CONFIG_PROVIDERS_ENV_PARAM_ALLOWLIST_PATTERN: SHOP_.*
  SHOP_PASSWORD: reader-secret

services:
  worker-1:
    <<: *worker
    ports: ["127.0.0.1:8083:8083"]
    environment:
      <<: *settings
      CONNECT_REST_ADVERTISED_HOST_NAME: worker-1

  worker-2:
    <<: *worker
    ports: ["127.0.0.1:8084:8083"]
    environment:
      <<: *settings
      CONNECT_REST_ADVERTISED_HOST_NAME: worker-2

  kafka:
    image: apache/kafka:4.1.0
    environment:
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: "0"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"

  registry:
    image: confluentinc/cp-schema-registry:7.9.0
    restart: on-failure
    depends_on: [kafka]
    environment:
      SCHEMA_REGISTRY_HOST_NAME: registry
      SCHEMA_REGISTRY_LISTENERS: http://0.0.0.0:8081
      SCHEMA_REGISTRY_KAFKASTORE_BOOTSTRAP_SERVERS: PLAINTEXT://kafka:9092

  mysql:
    image: mysql:8.4
    environment:
      MYSQL_ROOT_PASSWORD: root-secret
      MYSQL_DATABASE: shop
    volumes:
      - ../mysql-avro/schema.sql:/docker-entrypoint-initdb.d/1-schema.sql:ro
      - ./reader.sql:/docker-entrypoint-initdb.d/2-reader.sql:ro
    healthcheck:
      # Over TCP, which the server opens only after it has run those scripts.
      test: [CMD, mysqladmin, ping, --host=127.0.0.1, --silent]
      interval: 2s
      retries: 60

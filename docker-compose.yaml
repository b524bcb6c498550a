# `make .env` writes the secrets; then `docker compose up --build`. See docs/deploying.md.
name: driftloop

x-airflow: &airflow
  build: .
  image: driftloop
  restart: unless-stopped
  environment:
    AIRFLOW__CORE__EXECUTOR: ${EXECUTOR:-LocalExecutor}
    AIRFLOW__CELERY__BROKER_URL: redis://:${VALKEY_PASSWORD:?run make .env}@valkey:6379/0
    AIRFLOW__CORE__PLUGINS_FOLDER: /opt/driftloop/plugins
    AIRFLOW__API__BASE_URL: http://localhost:8080
    AIRFLOW__CORE__LOAD_EXAMPLES: "false"
    AIRFLOW__CORE__DAGS_FOLDER: /opt/driftloop/dags
    AIRFLOW__CORE__EXECUTION_API_SERVER_URL: http://api-server:8080/execution/
    AIRFLOW__CORE__FERNET_KEY: ${AIRFLOW_FERNET_KEY:?run make .env}
    AIRFLOW__API__SECRET_KEY: ${AIRFLOW_API_SECRET:?run make .env}
    AIRFLOW__API_AUTH__JWT_SECRET: ${AIRFLOW_JWT_SECRET:?run make .env}
    AIRFLOW__DATABASE__SQL_ALCHEMY_CONN: postgresql+psycopg2://driftloop:${POSTGRES_PASSWORD:?run make .env}@postgres/airflow
    AIRFLOW_PASSWORD: ${AIRFLOW_PASSWORD:?run make .env}
    DRIFTLOOP_STORE_URL: postgresql://driftloop:${POSTGRES_PASSWORD}@postgres/driftloop
    MLFLOW_TRACKING_URI: http://mlflow:5000
    DRIFTLOOP_MLFLOW_URL: http://localhost:5000
  volumes:
    - ./dags:/opt/driftloop/dags:ro
    - ./include:/opt/driftloop/include:ro
    - logs:/var/lib/airflow/logs
  depends_on:
    migrate: {condition: service_completed_successfully}
    mlflow: {condition: service_healthy}

x-patience: &patience {interval: 15s, timeout: 15s, retries: 10, start_period: 60s}

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: driftloop
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    configs:
      - {source: databases, target: /docker-entrypoint-initdb.d/databases.sql}
    volumes: ["postgres:/var/lib/postgresql/data"]
    ports: ["127.0.0.1:5432:5432"]
    healthcheck: {<<: *patience, test: [CMD, pg_isready, --host, 127.0.0.1, --username, driftloop]}

  mlflow:
    build: .
    image: driftloop
    restart: unless-stopped
    # Without its own name and port among the allowed hosts, MLflow is healthy but refuses every call.
    command: >-
      mlflow server --host 0.0.0.0 --port 5000 --workers 2 --artifacts-destination /var/lib/mlflow
      --allowed-hosts mlflow:5000,localhost:5000,127.0.0.1:5000
    environment:
      MLFLOW_BACKEND_STORE_URI: postgresql+psycopg2://driftloop:${POSTGRES_PASSWORD}@postgres/mlflow
      MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false"
    volumes: ["artifacts:/var/lib/mlflow"]
    ports: ["127.0.0.1:5000:5000"]
    depends_on:
      postgres: {condition: service_healthy}
    healthcheck: {<<: *patience, test: [CMD, curl, --fail, "http://127.0.0.1:5000/health"]}

  migrate:
    <<: *airflow
    restart: "no"
    command: [sh, -c, "airflow db migrate && airflow pools set warehouse 4 'Tasks that read the warehouse'"]
    depends_on:
      postgres: {condition: service_healthy}

  api-server:
    <<: *airflow
    command:
      - sh
      - -c
      - >-
        printf '{"admin": "%s"}' "$$AIRFLOW_PASSWORD" > "$$AIRFLOW_HOME/simple_auth_manager_passwords.json.generated"
        && exec airflow api-server
    ports: ["127.0.0.1:8080:8080"]
    healthcheck: {<<: *patience, test: [CMD, curl, --fail, "http://127.0.0.1:8080/api/v2/version"]}

  scheduler:
    <<: *airflow
    command: airflow scheduler
    healthcheck: {<<: *patience, test: [CMD, airflow, jobs, check, --local, --job-type, SchedulerJob]}

  dag-processor:
    <<: *airflow
    command: airflow dag-processor
    healthcheck: {<<: *patience, test: [CMD, airflow, jobs, check, --local, --job-type, DagProcessorJob]}

  triggerer:
    <<: *airflow
    command: airflow triggerer
    healthcheck: {<<: *patience, test: [CMD, airflow, jobs, check, --local, --job-type, TriggererJob]}

  # EXECUTOR=CeleryExecutor docker compose --profile celery up
  valkey:
    profiles: [celery]
    image: valkey/valkey:8
    restart: unless-stopped
    environment:
      VALKEYCLI_AUTH: ${VALKEY_PASSWORD}
    command: [sh, -c, 'exec valkey-server --requirepass "$$VALKEYCLI_AUTH"']
    healthcheck: {<<: *patience, test: [CMD-SHELL, valkey-cli ping | grep -q PONG]}

  worker:
    <<: *airflow
    profiles: [celery]
    command: airflow celery worker --concurrency 2
    deploy: {replicas: 2}
    depends_on:
      migrate: {condition: service_completed_successfully}
      valkey: {condition: service_healthy}
    healthcheck:
      <<: *patience
      test: [CMD-SHELL, 'celery --app airflow.providers.celery.executors.celery_executor.app inspect ping -d "celery@$$(hostname)"']

  # docker compose --profile superset up
  reader:
    <<: *airflow
    profiles: [superset]
    restart: "no"
    command: driftloop grant reader

  superset:
    profiles: [superset]
    build:
      dockerfile_inline: |
        FROM python:3.11
        RUN pip install --no-cache-dir 'apache-superset==6.1.*' rich cachetools 'flask-caching<2.4' psycopg2-binary
    restart: unless-stopped
    command: [sh, -c, "sh /superset/import.sh && exec gunicorn --bind 0.0.0.0:8088 --threads 8 'superset.app:create_app()'"]
    environment:
      SUPERSET_HOME: /var/lib/superset
      SUPERSET_CONFIG_PATH: /superset/superset_config.py
      SUPERSET_SECRET_KEY: ${SUPERSET_SECRET:?run make .env}
      SUPERSET_PASSWORD: ${AIRFLOW_PASSWORD}
      DRIFTLOOP_READER_URL: postgresql+psycopg2://reader:${READER_PASSWORD:?run make .env}@postgres/driftloop
    volumes: ["./include/superset:/superset:ro", "superset:/var/lib/superset"]
    ports: ["127.0.0.1:8088:8088"]
    depends_on:
      reader: {condition: service_completed_successfully}
    healthcheck: {<<: *patience, test: [CMD, curl, --fail, "http://127.0.0.1:8088/health"]}

configs:
  databases:
    content: |
      CREATE DATABASE airflow;
      CREATE DATABASE mlflow;
      CREATE ROLE reader LOGIN PASSWORD '${READER_PASSWORD}';

volumes:
  postgres:
  artifacts:
  logs:
  superset:

# One image for Airflow's components and for MLflow, at the versions that the tests ran on.
FROM python:3.14-slim

RUN apt-get update && apt-get install -y --no-install-recommends curl libgomp1 && rm -rf /var/lib/apt/lists/*
WORKDIR /opt/driftloop
COPY requirements.txt .
RUN pip install --no-cache-dir uv && uv pip install --system --no-cache --compile-bytecode --requirement requirements.txt
COPY . .
RUN uv pip install --system --no-cache --compile-bytecode --constraint requirements.txt '.[celery,clickhouse]' \
    && useradd --create-home airflow \
    && install --directory --owner airflow /var/lib/airflow /var/lib/airflow/logs /var/lib/mlflow

USER airflow
ENV AIRFLOW_HOME=/var/lib/airflow MLFLOW_DISABLE_TELEMETRY=true GX_ANALYTICS_ENABLED=false

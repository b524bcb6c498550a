"""Driftloop's side of each benchmark."""

from datetime import datetime

import driftloop
from benchmarks.jobs import timed


def compare(reference, current, repeats, library):
    import pandas as pd
    import pyarrow.parquet as pq

    sides = [(pd.read_parquet if library == "pandas" else pq.read_table)(path) for path in (reference, current)]
    seconds, found = timed(lambda: driftloop.compare(*sides), repeats)
    values = found[found["column_name"] == "n0"].set_index("metric")["value"]
    return {"seconds": seconds} | values[["ks", "wasserstein", "mean"]].to_dict()


def run(path, until, warm=False):
    """`warm` imports first what the run would import as it goes."""
    from driftloop.config import load_monitor
    from driftloop.pipeline.context import open_context
    from driftloop.pipeline.run import run as pipeline

    if warm:
        import mlflow.store.model_registry.sqlalchemy_store
        import mlflow.store.tracking.sqlalchemy_store  # noqa: F401

        import driftloop.tracking.metrics
        import driftloop.warehouse.engines.postgres  # noqa: F401

    def work():
        with open_context(load_monitor(path)) as context:
            pipeline(context, datetime.fromisoformat(until))

    return {"seconds": timed(work)[0]}


def parse(folder):
    import airflow.providers.standard.operators.python
    import airflow.sdk  # noqa: F401

    def work():
        from driftloop.airflow import load_airflow_dags

        return load_airflow_dags(folder)

    seconds, dags = timed(work)
    return {"seconds": seconds, "dags": len(dags)}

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
    from driftloop.pipeline.run import run as pipeline
    from driftloop.pipeline.session import Session

    if warm:
        import mlflow.store.model_registry.sqlalchemy_store
        import mlflow.store.tracking.sqlalchemy_store  # noqa: F401

        import driftloop.quality.generated
        import driftloop.tracking.history
        import driftloop.warehouse.postgres  # noqa: F401

    def work():
        with Session(load_monitor(path)) as session:
            pipeline(session, datetime.fromisoformat(until))

    return {"seconds": timed(work)[0]}


def parse(folder):
    import airflow.providers.standard.operators.python
    import airflow.sdk  # noqa: F401

    def work():
        from driftloop.airflow import load_airflow_dags

        return load_airflow_dags(folder)

    seconds, dags = timed(work)
    return {"seconds": seconds, "dags": len(dags)}

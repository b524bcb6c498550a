"""Driftloop's side of each benchmark. Each job imports what it needs, so that its memory counts nothing else."""

from datetime import datetime, timedelta
from itertools import count

from benchmarks.timing import Stopwatch, time_phases


def _answers(rows):
    """Rows of metrics as {statistic: {column: value}}, under the names that benchmarks/agreement.py uses."""
    values = rows.set_index(["metric", "column_name"])["value"].sort_index()
    answers = {statistic: values[statistic].to_dict() for statistic in ("ks", "wasserstein", "mean")}
    return answers | {"js_distance": (values["js"] ** 0.5).to_dict()}


def _run(monitor, until):
    from driftloop.pipeline.context import open_context
    from driftloop.pipeline.run import run

    with open_context(monitor) as context:
        run(context, until)


def compare(warm_up_paths, paths, repeats, library):
    import pandas as pd
    import pyarrow.parquet as pq

    import driftloop

    def work(stopwatch, tables):
        with stopwatch.phase("compare"):
            return driftloop.compare(*tables)

    read = {"pandas": pd.read_parquet, "arrow": pq.read_table}[library]
    seconds, rows = time_phases(work, list(map(read, warm_up_paths)), list(map(read, paths)), repeats)
    return {"seconds": seconds, "answers": _answers(rows)}


def window(warm_up_path, path, repeats):
    """Fit the baseline, then run the next day. Each repeat is a new monitor, so that it has all the work to do."""
    import pandas as pd

    from driftloop.config import load_monitor
    from driftloop.pipeline.context import open_context

    numbers = count()

    def work(stopwatch, monitor_path):
        monitor = load_monitor(monitor_path).model_copy(update={"name": f"repeat{next(numbers)}"})
        with stopwatch.phase("fit"):
            _run(monitor, monitor.period.end)
        with stopwatch.phase("window"):
            _run(monitor, monitor.period.end + timedelta(days=1))
        return monitor

    seconds, monitor = time_phases(work, warm_up_path, path, repeats)
    with open_context(monitor) as context:
        rows = pd.DataFrame(context.store.views.rows("metrics"))
    return {"seconds": seconds, "answers": _answers(rows)}


def runs(path, warm_up_until, untils):
    """Run a monitor up to each of these times in turn, after an untimed run that pays for the imports."""
    from driftloop.config import load_monitor

    _run(load_monitor(path), datetime.fromisoformat(warm_up_until))
    stopwatch = Stopwatch()
    for until in untils:
        with stopwatch.phase("run"):
            _run(load_monitor(path), datetime.fromisoformat(until))
    return {"seconds": stopwatch.seconds["run"]}


def parse_dags(folder):
    """Build the DAGs of a folder of monitors. As in Airflow's parser, only Airflow is imported beforehand."""
    import airflow.providers.standard.operators.python
    import airflow.sdk  # noqa: F401

    stopwatch = Stopwatch()
    with stopwatch.phase("parse"):
        from driftloop.airflow import load_airflow_dags

        dags = load_airflow_dags(folder)
    return {"seconds": stopwatch.seconds["parse"], "dags": len(dags)}

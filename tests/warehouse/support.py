"""One log, and ways to serve it from each kind of source."""

from contextlib import closing, contextmanager

from driftloop.config import load_monitor
from driftloop.warehouse.connect import connect, from_environment
from driftloop.warehouse.prediction_log import PredictionLog
from tests.support import LABELS, MODEL, evaluate_until, logs, write

DAYS = 31
SETTINGS = {"model": MODEL, "labels": LABELS, "segments": ["region"]}


def awkward_log():
    """A log with missing values, a space in one column's name and an SQL keyword as another's."""
    frame = logs(DAYS, 60).rename(columns={"heat": "Loan Amt", "plan": "order"})
    frame["Loan Amt"] = frame["Loan Amt"].round(2).mask(frame.index % 17 == 0)
    return frame.assign(key=frame.index)


def monitor_source(folder, source, **settings):
    """The views after monitoring `awkward_log` from this source."""
    source = {"timestamp": "ts", "id": "key"} | source
    return evaluate_until(write(folder, source=source, **SETTINGS | settings), DAYS)


def without_zones(frame):
    return frame.assign(**{name: frame[name].dt.tz_localize(None) for name in ("ts", "label_ts") if name in frame})


@contextmanager
def open_log(folder, tables, source=None, **settings):
    """The PredictionLog of a monitor on Parquet files, one for each of `tables`. The log's own is called "log"."""
    for name, frame in tables.items():
        frame.to_parquet(folder / f"{name}.parquet", index=False)
    source = {"path": "log.parquet", "timestamp": "ts"} | (source or {})
    monitor = load_monitor(write(folder, source=source, **settings))
    with closing(connect(monitor, monitor.source, from_environment)) as engine:
        yield PredictionLog(engine, monitor)

"""Small logs, and ways to run a monitor on them."""

import subprocess
import sys
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from scipy.special import expit

from driftloop.config import load_monitor
from driftloop.pipeline.context import open_context
from driftloop.pipeline.run import EVALUATE, MONITORING_STEPS, PROFILE, StepRunner
from driftloop.pipeline.run import run as run_all_steps

START = datetime(2025, 1, 6, tzinfo=UTC)  # a Monday
REFERENCE_DAYS = 28
MODEL = {"task": "binary", "score": "score", "prediction": "prediction"}
LABELS = {"column": "label", "arrived_at": "label_ts"}
TRAINER = """
from sklearn.linear_model import LogisticRegression
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline

def train(X, y, context):
    return make_pipeline(make_column_transformer(("passthrough", ["a", "b"])), LogisticRegression()).fit(X, y)
"""


def day(number):
    return START + timedelta(days=number)


def logs(days=36, rows=400, seed=0, flip_from=None, delay=1):
    """A right model of two features. From the day `flip_from`, the second one's effect is reversed."""
    rng, count = np.random.default_rng(seed), days * rows
    number = np.repeat(np.arange(days), rows)
    seconds = number * 86_400 + np.tile(np.arange(rows) * (86_400 // rows), days)
    frame = pd.DataFrame({"ts": pd.Timestamp(START) + pd.to_timedelta(seconds, unit="s")})
    frame["a"], frame["b"], frame["heat"] = rng.normal(size=count), rng.normal(size=count), rng.normal(60, 10, count)
    frame["plan"] = rng.choice(["free", "basic", "pro"], count, p=[0.5, 0.3, 0.2])
    frame["region"] = rng.choice(["north", "south"], count)
    frame["score"] = expit(1.5 * frame["a"] + 1.5 * frame["b"])
    frame["prediction"] = (frame["score"] >= 0.5).astype(int)
    effect = np.where(number >= (days if flip_from is None else flip_from), -1.5, 1.5)
    frame["label"] = (rng.random(count) < expit(1.5 * frame["a"] + effect * frame["b"])).astype(int)
    frame["label_ts"] = frame["ts"] + pd.Timedelta(days=delay)
    return frame


def troubled_logs():
    """Logs with a data fault on days 31 and 32, and concept drift from day 38."""
    frame = logs(44, 300, flip_from=38)
    frame.loc[between(frame, 31, 33), "heat"] = np.nan
    return frame


def features(frame):
    """The logs without the model's outputs and the labels."""
    return frame[["ts", "a", "b", "heat", "plan", "region"]].copy()


def between(frame, first, end=10_000):
    """A mask of the rows from the day `first` up to the day `end`."""
    return (frame["ts"] >= day(first)) & (frame["ts"] < day(end))


def write(folder, frame=None, **settings):
    """Write a log and a monitor of it, and return the monitor's path. A setting of None is left out.

    The monitor has a model and labels if the frame does.
    """
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    monitor = {"name": "demo", "source": {"path": "log.parquet", "timestamp": "ts"}, "window": "1d"}
    monitor["reference"] = {"start": f"{START:%F}", "end": f"{day(REFERENCE_DAYS):%F}"}
    if frame is not None:
        frame.to_parquet(folder / "log.parquet", index=False)
        if "score" in frame:
            monitor["model"] = MODEL
        if "label_ts" in frame:
            monitor["labels"] = LABELS
    path = folder / "monitor.yaml"
    path.write_text(yaml.safe_dump({key: value for key, value in (monitor | settings).items() if value is not None}))
    return path


def moment(until):
    """A day's number as a time. A time, or None, stays as it is."""
    return day(until) if isinstance(until, int) else until


def evaluate_until(path, until, read=True, **options):
    """Run the steps up to evaluate, without validating, which is all that most tests need."""
    steps = MONITORING_STEPS[: MONITORING_STEPS.index(EVALUATE) + 1]
    with open_context(load_monitor(path)) as context:
        runner = StepRunner(replace(context, validates=False))
        runner.run(steps, {PROFILE: {"until": moment(until), **options}})
        runner.raise_first_failure()
    return Views(path) if read else None


def run(path, until):
    """Run every step, as the command line does."""
    with open_context(load_monitor(path)) as context:
        run_all_steps(context, moment(until))
    return Views(path)


class Views:
    """Each view as a DataFrame, as it stands now."""

    NAMES = ("windows", "metrics", "signals", "incidents", "decisions", "validations", "retrains")

    def __init__(self, path):
        with open_context(load_monitor(path)) as context:
            for name in self.NAMES:
                views = context.store.views
                setattr(self, name, pd.DataFrame(views.rows(name), columns=views.columns(name)))

    def metric(self, metric, column=None, segment=""):
        rows = self.metrics[(self.metrics["metric"] == metric) & (self.metrics["segment"] == segment)]
        return (rows if column is None else rows[rows["column_name"] == column]).set_index("window_start")

    def assert_same(self, other, names=NAMES[:5]):
        for name in names:
            pd.testing.assert_frame_equal(getattr(self, name), getattr(other, name), rtol=1e-6, atol=1e-9, obj=name)


def cli(*arguments, **options):
    """Run the `driftloop` command in a process of its own."""
    return subprocess.run(
        [sys.executable, "-m", "driftloop", *map(str, arguments)],
        capture_output=True,
        text=True,
        check=False,
        **options,
    )

"""`driftloop backtest` on five public streams: python -m benchmarks.retraining FOLDER [NAME ...]

Windows are weeks (300 rows for INSECTS), and the first eight are the reference. docs/benchmarks.md names the files.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

from benchmarks.real_data import BIKE
from driftloop.config import load_monitor
from driftloop.pipeline.backtest.run import backtest
from driftloop.pipeline.sources import Sources


def _hours(frame):
    return frame.assign(hour=frame["ts"].dt.hour, weekday=frame["ts"].dt.day_of_week)


def elec2(folder):
    log = pd.read_parquet(folder / "elec2.parquet").drop(columns="date")
    return log.rename(columns={"class": "y"}), {"task": "binary", "positive": "UP"}


def bike(folder):
    log = pd.read_parquet(folder / "bike_sharing_hourly.parquet")
    return log[["ts", *BIKE]].assign(y=log["cnt"]), {"task": "regression"}


def insects(folder):
    log = pd.read_parquet(folder / "insects_gradual_balanced.parquet").rename(columns={"class": "y"})
    ts = pd.Timestamp("2020-01-06") + np.arange(len(log)) * pd.Timedelta(weeks=1) / 300
    return log.assign(ts=ts), {"task": "multiclass"}


def fremont(folder):
    log = _hours(pd.read_parquet(folder / "fremont_bridge.parquet").dropna().query("'2019' <= ts < '2021-07'"))
    return log[["ts", "hour", "weekday"]].assign(y=log["northbound"] + log["southbound"]), {"task": "regression"}


def metro(folder):
    log = _hours(pd.read_parquet(folder / "metro_traffic.parquet").query("ts >= '2016'"))
    columns = ["ts", "hour", "weekday", "temp", "rain_1h", "snow_1h", "clouds_all"]
    return log[columns].assign(y=log["traffic_volume"]), {"task": "regression"}


def run(log, model, folder):
    log.to_parquet(folder / "log.parquet")
    start = log["ts"].min().to_period("W").start_time
    monitor = {
        "name": "stream",
        "source": {"path": "log.parquet", "timestamp": "ts"},
        "model": model,
        "labels": {"column": "y"},
        "window": "1w",
        "reference": {"start": f"{start:%F}", "end": f"{start + pd.Timedelta(weeks=8):%F}"},
        "retrain": {"trainer": "benchmarks.boosting:train"},
    }
    (folder / "monitor.yaml").write_text(yaml.safe_dump(monitor))
    with Sources(load_monitor(folder / "monitor.yaml")) as sources:
        return {row["policy"]: row for row in backtest(sources).rows()}


if __name__ == "__main__":
    print(
        "| Stream | never | always | periodic | driftloop | Retrains | Gain | Against the better of never and "
        "periodic | Seconds |"
    )
    for stream in (elec2, bike, insects, fremont, metro):
        if sys.argv[2:] and stream.__name__ not in sys.argv[2:]:
            continue
        with tempfile.TemporaryDirectory() as scratch:
            began, rows = time.perf_counter(), run(*stream(Path(sys.argv[1])), Path(scratch))
        never, always, periodic, ours = (rows[name]["loss"] for name in ("never", "always", "periodic", "driftloop"))
        retrains = f"{rows['driftloop']['retrains']} of {rows['always']['retrains']}"
        print(
            f"| {stream.__name__} | {never:.4g} | {always:.4g} | {periodic:.4g} | {ours:.4g} | {retrains} "
            f"| {(never - ours) / (never - always):.0%} | {ours / min(never, periodic) - 1:+.1%} | "
            f"{time.perf_counter() - began:.0f} |",
            flush=True,
        )

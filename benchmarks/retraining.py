"""`driftloop backtest` on five public streams: python -m benchmarks.retraining [STREAM ...]

Windows are weeks (300 rows for INSECTS), and the first eight are the reference. The data is in the folder that
BENCHMARK_DATA names. Each stream's function gives its log, with the label in `y`, and its `model` section.
"""

import time

import numpy as np
import pandas as pd

from benchmarks.harness import argument_parser, print_header, print_row, scratch_folder
from benchmarks.public_data import read, with_clock_features
from driftloop.config import load_monitor
from driftloop.pipeline.backtest.run import backtest
from driftloop.pipeline.sources import Sources
from tests.support import write

POLICIES = ("never", "always", "periodic", "driftloop")
REFERENCE = pd.Timedelta(weeks=8)
BIKE_FEATURES = ["hr", "holiday", "weekday", "workingday", "weathersit", "temp", "hum", "windspeed"]


def elec2():
    log = read("elec2").drop(columns="date")
    return log.rename(columns={"class": "y"}), {"task": "binary", "positive": "UP"}


def bike():
    log = read("bike_sharing_hourly")
    return log[["ts", *BIKE_FEATURES]].assign(y=log["cnt"]), {"task": "regression"}


def insects():
    log = read("insects_gradual_balanced").rename(columns={"class": "y"})
    times = pd.Timestamp("2020-01-06") + np.arange(len(log)) * pd.Timedelta(weeks=1) / 300
    return log.assign(ts=times), {"task": "multiclass"}


def fremont():
    log = with_clock_features(read("fremont_bridge").query("ts >= '2019'")).dropna().query("ts < '2021-07'")
    return log[["ts", "hour", "weekday"]].assign(y=log["northbound"] + log["southbound"]), {"task": "regression"}


def metro():
    log = with_clock_features(read("metro_traffic")).query("ts >= '2016'")
    columns = ["ts", "hour", "weekday", "temp", "rain_1h", "snow_1h", "clouds_all"]
    return log[columns].assign(y=log["traffic_volume"]), {"task": "regression"}


STREAMS = {stream.__name__: stream for stream in (elec2, bike, insects, fremont, metro)}


def run_backtest(log, model):
    """Each policy's row of the backtest, by the policy's name."""
    start = log["ts"].min().to_period("W").start_time
    with scratch_folder() as folder:
        path = write(
            folder,
            log,
            name="stream",
            model=model,
            labels={"column": "y"},
            window="1w",
            reference={"start": f"{start:%F}", "end": f"{start + REFERENCE:%F}"},
            retrain={"trainer": "benchmarks.boosting:train"},
        )
        with Sources(load_monitor(path)) as sources:
            return {row["policy"]: row for row in backtest(sources).rows()}


def main():
    streams = argument_parser(__doc__, STREAMS, "streams").parse_args().streams
    print_header(
        "Each policy's loss: the error rate or MAE. Gain is Driftloop's share of what `always` gains over `never`.",
        *("Stream", *POLICIES, "Retrains", "Gain", "Against the better of never and periodic", "Seconds"),
    )
    for name in streams:
        started = time.perf_counter()
        results = run_backtest(*STREAMS[name]())
        never, always, periodic, driftloop = losses = [results[policy]["loss"] for policy in POLICIES]
        print_row(
            name,
            *(f"{loss:.4g}" for loss in losses),
            f"{results['driftloop']['retrains']} of {results['always']['retrains']}",
            f"{(never - driftloop) / (never - always):.0%}",
            f"{driftloop / min(never, periodic) - 1:+.1%}",
            f"{time.perf_counter() - started:.0f}",
        )


if __name__ == "__main__":
    main()

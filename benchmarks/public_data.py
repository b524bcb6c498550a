"""Reads the public data sets, from the folder that BENCHMARK_DATA names. docs/benchmarks.md has their credits."""

import pandas as pd

from benchmarks.harness import data_folder


def read(name):
    """The data set in NAME.parquet."""
    return pd.read_parquet(data_folder() / f"{name}.parquet")


def with_clock_features(rows):
    return rows.assign(hour=rows["ts"].dt.hour, weekday=rows["ts"].dt.day_of_week)

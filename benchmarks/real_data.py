"""Monitors three public data sets and prints their incidents: python -m benchmarks.real_data [CASE ...]

The folder that BENCHMARK_DATA names holds bike_sharing_hourly.parquet (Fanaee-T and Gama, 2013), metro_traffic.parquet
(Hogue, 2019) and fremont_bridge.parquet (City of Seattle), each with a `ts` column.
"""

from collections.abc import Callable
from typing import NamedTuple

import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.model_selection import GroupKFold, cross_val_predict

from benchmarks import replay
from benchmarks.harness import argument_parser, data_folder, scratch_folder
from driftloop.config import load_monitor
from tests.support import write

BIKE_FEATURES = ["hr", "holiday", "weekday", "workingday", "weathersit", "temp", "hum", "windspeed"]
METRO_FEATURES = ["holiday", "temp", "rain_1h", "snow_1h", "clouds_all", "weather_main"]


def read_bike(folder):
    return pd.read_parquet(folder / "bike_sharing_hourly.parquet")


def read_metro(folder):
    return with_clock_features(pd.read_parquet(folder / "metro_traffic.parquet"))


def read_fremont(folder):
    """From 2019 on."""
    log = with_clock_features(pd.read_parquet(folder / "fremont_bridge.parquet").query("ts >= '2019'"))
    return log.assign(riders=(log["northbound"] + log["southbound"]).astype(float))


def with_clock_features(log):
    return log.assign(hour=log["ts"].dt.hour, weekday=log["ts"].dt.day_of_week)


class Case(NamedTuple):
    """A data set, and how it is monitored."""

    read: Callable  # from the data folder to the log
    features: list[str]
    reference: tuple[str, str]
    until: str
    label: str | None = None  # with one, a model is trained on the reference and monitored too


CASES = {
    "bike_year": Case(read_bike, BIKE_FEATURES, ("2011-01-01", "2012-01-01"), until="2013", label="cnt"),
    "bike_eight_weeks": Case(read_bike, BIKE_FEATURES, ("2011-01-03", "2011-02-28"), until="2013"),
    "metro_year": Case(read_metro, METRO_FEATURES, ("2012-10-02", "2013-10-02"), until="2016-10"),
    "metro_eight_weeks": Case(read_metro, METRO_FEATURES, ("2012-10-08", "2012-12-03"), until="2014-10"),
    "fremont_model": Case(
        read_fremont, ["hour", "weekday"], ("2019-01-01", "2020-01-01"), until="2020-10", label="riders"
    ),
    "fremont_counts": Case(read_fremont, ["northbound", "southbound"], ("2019-01-01", "2020-01-01"), until="2020-10"),
}


def with_predictions(log, case):
    """The log as served by a model of the reference. The reference's own predictions are out of sample, by week."""
    training = log[(log["ts"] < case.reference[1]) & log[case.label].notna()]
    features, labels = training[case.features], training[case.label]
    model = HistGradientBoostingRegressor(random_state=0)
    log = log.assign(prediction=model.fit(features, labels).predict(log[case.features]))
    weeks = training["ts"].dt.isocalendar().week
    log.loc[training.index, "prediction"] = cross_val_predict(model, features, labels, groups=weeks, cv=GroupKFold(4))
    return log


def monitor_case(case, data):
    """The EvaluatedLog of a case, with daily windows. `data` is the folder of data sets."""
    log = case.read(data)
    log = log[log["ts"] < case.until]
    start, end = case.reference
    settings = {"name": "real", "features": case.features, "reference": {"start": start, "end": end}}
    if case.label:
        log = with_predictions(log, case)
        settings |= {"model": {"task": "regression", "prediction": "prediction"}, "labels": {"column": case.label}}
    with scratch_folder() as folder:
        monitor = load_monitor(write(folder, log, **settings))
        until = monitor.calendar.utc(log["ts"].max().ceil("D").to_pydatetime())
        return replay.evaluate(monitor, replay.measure(monitor, until))


def main():
    for name in argument_parser(__doc__, CASES, "cases").parse_args().cases:
        evaluated = monitor_case(CASES[name], data_folder())
        incidents, days = len(evaluated.incidents), len(evaluated.windows)
        print(f"\n{name}: {incidents} incidents in {days} days, {evaluated.alert_windows} of them in alert")
        for incident in evaluated.incidents:
            closed = f"{incident.closed:%F}" if incident.closed else "open"
            print(f"  {incident.opened:%F} {closed:10} {incident.kind:10} {incident.summary}")


if __name__ == "__main__":
    main()

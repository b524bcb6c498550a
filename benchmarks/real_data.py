"""Monitors three public data sets and prints the incidents: python -m benchmarks.real_data FOLDER

FOLDER holds bike_sharing_hourly.parquet (Fanaee-T and Gama, 2013), metro_traffic.parquet (Hogue, 2019) and
fremont_bridge.parquet (City of Seattle), each with a `ts` column.
"""

import sys
import tempfile
from pathlib import Path

import pandas as pd
import yaml
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.model_selection import GroupKFold, cross_val_predict

from benchmarks import replay
from driftloop.config import load_monitor

BIKE = ["hr", "holiday", "weekday", "workingday", "weathersit", "temp", "hum", "windspeed"]
METRO = ["holiday", "temp", "rain_1h", "snow_1h", "clouds_all", "weather_main"]


def cases(folder):
    """Each name with its log, its features, its label if it has a model, and its reference period."""
    bike = pd.read_parquet(folder / "bike_sharing_hourly.parquet")
    metro = pd.read_parquet(folder / "metro_traffic.parquet")
    fremont = pd.read_parquet(folder / "fremont_bridge.parquet").query("'2019' <= ts < '2020-10'")
    counts = (fremont["northbound"] + fremont["southbound"]).astype(float)
    fremont = fremont.assign(hour=fremont["ts"].dt.hour, weekday=fremont["ts"].dt.day_of_week, riders=counts)
    yield "bike, a year of reference", bike, BIKE, "cnt", ("2011-01-01", "2012-01-01")
    yield "bike, eight weeks, features only", bike, BIKE, None, ("2011-01-03", "2011-02-28")
    yield "metro, a year of reference", metro.query("ts < '2016-10'"), METRO, None, ("2012-10-02", "2013-10-02")
    yield "metro, eight weeks", metro.query("ts < '2014-10'"), METRO, None, ("2012-10-08", "2012-12-03")
    yield "fremont, with a model", fremont, ["hour", "weekday"], "riders", ("2019-01-01", "2020-01-01")
    yield "fremont, counts only", fremont, ["northbound", "southbound"], None, ("2019-01-01", "2020-01-01")


def observe(folder, log, features, label, period):
    monitor = {"name": "real", "source": {"path": "log.parquet", "timestamp": "ts"}, "features": features}
    monitor |= {"window": "1d", "reference": {"start": period[0], "end": period[1]}}
    if label:
        # The reference's predictions are out of sample, a week at a time.
        known = log[(log["ts"] < period[1]) & log[label].notna()]
        model, weeks = HistGradientBoostingRegressor(random_state=0), known["ts"].dt.isocalendar().week
        log = log.assign(prediction=model.fit(known[features], known[label]).predict(log[features]))
        log.loc[known.index, "prediction"] = cross_val_predict(
            model, known[features], known[label], groups=weeks, cv=GroupKFold(4)
        )
        monitor |= {"model": {"task": "regression", "prediction": "prediction"}, "labels": {"column": label}}
    log.to_parquet(folder / "log.parquet")
    (folder / "monitor.yaml").write_text(yaml.safe_dump(monitor))
    monitor = load_monitor(folder / "monitor.yaml")
    return monitor, replay.observe(monitor, monitor.calendar.utc(log["ts"].max().ceil("D").to_pydatetime()))


def report(name, monitor, observed):
    incidents, windows = replay.judge(monitor, *observed)
    alerts = sum(status == "alert" for _, status, _ in windows)
    print(f"\n{name}: {len(incidents)} incidents in {len(windows)} days, {alerts} of them in alert")
    for incident in incidents:
        closed = f"{incident.closed:%F}" if incident.closed else "open      "
        print(f"  {incident.opened:%F} {closed} {incident.kind:10} {incident.summary}")


if __name__ == "__main__":
    for name, *case in cases(Path(sys.argv[1])):
        with tempfile.TemporaryDirectory() as scratch:
            report(name, *observe(Path(scratch), *case))

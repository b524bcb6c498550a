"""Evidently's side of each benchmark."""

import math

import pandas as pd
from evidently import Report
from evidently.presets import DataDriftPreset

from benchmarks.timing import time_phases

# It takes seconds for each day and treats each on its own, so a sample of the days stands for the rest.
EVERY_NTH_DAY = 5


def _drift_report(reference, current):
    return Report([DataDriftPreset()]).run(current, reference)


def compare(warm_up_paths, paths, repeats):
    def work(stopwatch, tables):
        with stopwatch.phase("compare"):
            return _drift_report(*tables)

    reference, current = map(pd.read_parquet, paths)
    seconds, report = time_phases(work, list(map(pd.read_parquet, warm_up_paths)), (reference, current), repeats)
    answers = {"wasserstein": {}, "js_distance": {}}
    for metric in report.dict()["metrics"]:
        column, method = metric["config"].get("column"), metric["config"].get("method")
        if method == "Wasserstein distance (normed)":
            answers["wasserstein"][column] = metric["value"] * reference[column].std(ddof=0)
        elif method == "Jensen-Shannon distance":
            answers["js_distance"][column] = metric["value"] / math.sqrt(math.log(2))  # from nats to bits
    return {"seconds": seconds, "answers": answers}


def daily_alerts(path, features, reference_end):
    """For a sample of days: did any feature drift, and did enough for its verdict of data set drift?"""
    log = pd.read_parquet(path)
    dates = log["at"].dt.strftime("%F")
    reference = log.loc[dates < reference_end, features]
    days = [rows for _, rows in log.loc[dates >= reference_end, features].groupby(dates)]
    any_column, data_set = [], []
    for rows in days[::EVERY_NTH_DAY]:
        drifted = _drift_report(reference, rows).dict()["metrics"][0]
        any_column.append(drifted["value"]["count"] > 0)
        data_set.append(drifted["value"]["share"] >= drifted["config"]["drift_share"])
    return {"any_column": any_column, "data_set": data_set}


def alerts_by_day(reference_path, paths):
    """For each table, and each day of its `ts`: did any of its other columns drift?"""
    reference = pd.read_parquet(reference_path)

    def has_drifted(rows):
        return _drift_report(reference[rows.columns], rows).dict()["metrics"][0]["value"]["count"] > 0

    alerts = []
    for table in map(pd.read_parquet, paths):
        days = table.pop("ts").dt.date
        alerts.append([has_drifted(rows) for _, rows in table.groupby(days)])
    return {"alerts": alerts}

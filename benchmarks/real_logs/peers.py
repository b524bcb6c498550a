"""Alerts on a real log's features alone, from NannyML, Evidently and Driftloop, each at its defaults."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.harness import scratch_folder
from benchmarks.jobs import run_job
from benchmarks.real_logs import monitoring
from benchmarks.real_logs.datasets import between
from benchmarks.real_logs.faults import FEATURE_TARGETS, MAIN_KINDS, break_log
from benchmarks.real_logs.scoring import DAYS_A_YEAR, QuietScore, score_faults
from benchmarks.real_logs.serving import served_log

TOOLS = ("driftloop", "nannyml", "evidently")
# Evidently takes seconds for a day and treats each on its own, so a sample of the days stands for the rest.
EVIDENTLY_DAYS = 26


class ToolScore(NamedTuple):
    """How one tool did on one log."""

    days_in_alert: float
    runs_a_year: float
    newly_alerted: list[bool]  # for each feature fault: in time, on its column, which was not in alert the day before
    alerted: list[bool]  # the same, whatever the day before; empty for Driftloop
    notice_open: float = math.nan


def score_tool(tool, name, seeds):
    return _score_driftloop(name, seeds) if tool == "driftloop" else _score_peer(tool, name, seeds)


def _score_driftloop(name, seeds):
    quiet = QuietScore(monitoring.monitor_intact(name, features_only=True))
    scores = []
    for seed in seeds:
        scores += score_faults(*monitoring.monitor_broken(name, "main", seed, features_only=True))
    return ToolScore(
        days_in_alert=quiet.in_alert(),
        runs_a_year=quiet.alert_runs_a_year(),
        newly_alerted=[score.is_named for score in scores if score.fault.target in FEATURE_TARGETS],
        alerted=[],
        notice_open=quiet.notice_open(),
    )


def _score_peer(tool, name, seeds):
    log = served_log(name)
    dataset = log.dataset
    rows = log.rows[["ts", *dataset.features]]
    reference = between(rows, dataset.reference_start, dataset.reference_end)
    monitored = between(rows, dataset.reference_end, dataset.until)
    days = _days(monitored)
    count = EVIDENTLY_DAYS if tool == "evidently" else len(days) - 1
    positions = np.linspace(1, len(days) - 1, count).round().astype(int)
    scored_days, days_before = days[positions], days[positions - 1]

    intact = _on_days(monitored, scored_days.union(days_before))
    faults, fault_tables = zip(*_feature_faults(log, seeds), strict=True)
    intact_alerts, *fault_alerts = _run_peer(tool, reference, [intact, *fault_tables])

    alerts, alerts_before = intact_alerts[scored_days].to_numpy(), intact_alerts[days_before].to_numpy()
    alerted = [by_day[fault.start :].any() for fault, by_day in zip(faults, fault_alerts, strict=True)]
    return ToolScore(
        days_in_alert=alerts.mean(),
        runs_a_year=np.mean(alerts & ~alerts_before) * DAYS_A_YEAR,
        newly_alerted=[in_time and not by_day.iloc[0] for in_time, by_day in zip(alerted, fault_alerts, strict=True)],
        alerted=alerted,
    )


def _days(rows):
    return pd.DatetimeIndex(rows["ts"].dt.floor("D").unique())


def _on_days(rows, days):
    return rows[rows["ts"].dt.floor("D").isin(days)]


def _feature_faults(log, seeds):
    """Each fault in a feature, with its column from the last day before it up to its deadline."""
    days = _days(log.rows)
    for seed in seeds:
        rows, faults = break_log(log, MAIN_KINDS, seed)
        for fault in faults:
            if fault.target in FEATURE_TARGETS:
                wanted_days = pd.date_range(days[days < fault.start][-1], fault.deadline)
                yield fault, _on_days(rows[["ts", *fault.columns]], wanted_days)


def _run_peer(tool, reference, tables):
    """For each table, a Series that says for each of its days whether the tool alerts on any of its columns."""
    with scratch_folder() as folder:
        paths = [folder / f"{number}.parquet" for number in range(len(tables) + 1)]
        for table, path in zip([reference, *tables], paths, strict=True):
            table.to_parquet(path, index=False)
        alerts = run_job(tool, "alerts_by_day", reference_path=paths[0], paths=paths[1:])["alerts"]
    return [pd.Series(flags, index=_days(table)) for table, flags in zip(tables, alerts, strict=True)]

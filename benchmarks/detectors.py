"""What each detector catches and costs: python -m benchmarks.detectors [PART ...]

catches   which checks alarm after each simulated change, with all of them on
budget    false incidents with all of them on
costs     the time to fit each check, and to measure a window with it
insects   alarms around a published change in real data, which must be in the folder that BENCHMARK_DATA names
"""

from collections import defaultdict
from datetime import timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.special import expit
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import cross_val_predict

from benchmarks import logs, replay, simulation
from benchmarks.harness import argument_parser, data_folder, print_header, print_row, scratch_folder
from benchmarks.tables import daily_log
from benchmarks.timing import format_seconds, time_calls
from driftloop.config import load_monitor
from driftloop.core.data.chunk import Chunk
from driftloop.core.profiling.profile import Profile
from driftloop.core.profiling.sample import SAMPLE_ROWS
from driftloop.core.statistics import registry, statistic_set
from driftloop.core.statistics.base import WindowData
from tests.support import REFERENCE_DAYS, day, write

OPTIONAL_STATISTICS = [name for name in registry.OPTIONAL if name != "robustness"]  # which needs a registered model
EVERY_CHECK = [*OPTIONAL_STATISTICS, *registry.SEQUENTIAL]
BUDGET_SEEDS = 6
COST_REPEATS = 3
FIT_SAMPLE_ROWS = 20_000
INSECTS_CHANGE_ROW = 14_028  # Souza et al., 2020
INSECTS_WINDOW_ROWS = 300
INSECTS_WINDOWS = 60


def alarming_checks(monitor, measured, *, count_sequential_warnings=False):
    """For each window's start, the names of the checks that alarm in it. The charts of labels are called "labels"."""
    baseline = measured.baseline
    check_of_series = {}
    for name, fitted in baseline.fitted.items():
        for series in registry.statistic(name)(baseline.reference, fitted).series():
            check_of_series[series.key] = name
    checks = defaultdict(set)
    for window in replay.evaluate(monitor, measured, with_signals=True).windows:
        for signal in window.signals:
            if signal.rule in registry.SEQUENTIAL:
                if signal.status == "alert" or count_sequential_warnings:
                    checks[window.start].add(signal.rule)
            elif signal.status == "alert":
                key = (signal.segment, signal.column_name, signal.metric)
                checks[window.start].add(check_of_series.get(key, "labels"))
    return checks


def catches():
    title = "Checks that alarm within five days of a change (ten, if gradual). `none` and `trivial` are controls."
    print_header(title, "Change", "Checks")
    for change in logs.CHANGES:
        log = logs.generate("steady", change, quiet_days=0, changed_days=10 if change == "gradual" else 5)
        checks = alarming_checks(*simulation.measure(log, {"checks": EVERY_CHECK}, with_probes=False))
        print_row(change, ", ".join(sorted(set().union(*checks.values()))))


def budget():
    title = "Quiet logs, with every check on. Notices count as incidents."
    print_header(title, "Background", "Days", "False incidents a year", "Pages a year")
    for background in ("steady", "weekly"):
        runs = [simulation.simulate_quiet(background, seed, checks=EVERY_CHECK) for seed in range(BUDGET_SEEDS)]
        total = simulation.QuietResult.total(run[simulation.DEFAULT_BUDGET] for run in runs)
        print_row(background, total.days, f"{total.incidents_a_year:.1f}", f"{total.pages_a_year:.1f}")


def costs():
    for columns, rows in ((10, 200), (200, SAMPLE_ROWS)):
        log = daily_log(0, REFERENCE_DAYS, rows, columns)
        log["score"] = expit(log["n0"] / 10 - 5)
        log["prediction"] = (log["score"] > 0.5).astype(int)
        with scratch_folder() as folder:
            reference = replay.measure(load_monitor(write(folder, log)), day(REFERENCE_DAYS)).baseline.reference
        sample = pa.Table.from_pandas(log.drop(columns="ts").sample(frac=1, random_state=0)[:FIT_SAMPLE_ROWS])
        title = f"{columns} columns and windows of {rows:,} rows. Repeats: {COST_REPEATS}."
        print_header(title, "Check", "Fitting", "Each window")
        for name in ("correlations", "associations", *OPTIONAL_STATISTICS):
            print_row(name, *map(format_seconds, time_statistic(name, reference, sample, sample.slice(0, rows))))


def time_statistic(name, reference, sample, window):
    """The seconds to fit a statistic, and to measure a window. Each call gets new Chunks, which cache conversions."""
    fit_seconds, fitted = time_calls(lambda: statistic_set.fit([name], reference, Chunk(sample)), COST_REPEATS)
    statistics = statistic_set.StatisticSet(reference, fitted)
    profile = Profile.of(reference.schema, Chunk(window))
    window_seconds, _ = time_calls(lambda: statistics.measure(WindowData(profile, Chunk(window))), COST_REPEATS)
    return fit_seconds, window_seconds


def insects_log():
    """INSECTS as served by a random forest, with one window to a day, and its `model` section."""
    rows = pd.read_parquet(data_folder() / "insects_gradual_balanced.parquet")[: INSECTS_WINDOWS * INSECTS_WINDOW_ROWS]
    labels = rows.pop("class").astype(str)
    training = slice(REFERENCE_DAYS * INSECTS_WINDOW_ROWS)
    forest = RandomForestClassifier(random_state=0).fit(rows[training], labels[training])
    scores = forest.predict_proba(rows)
    # The reference's scores must be out of sample too.
    scores[training] = cross_val_predict(forest, rows[training], labels[training], method="predict_proba")
    score_columns = {name: f"p{name}" for name in forest.classes_}
    rows[list(score_columns.values())] = scores
    times = pd.Timestamp(day(0)) + np.arange(len(rows)) * pd.Timedelta(days=1) / INSECTS_WINDOW_ROWS
    log = rows.assign(prediction=forest.classes_[scores.argmax(axis=1)], label=labels, ts=times)
    return log, {"task": "multiclass", "score": score_columns, "prediction": "prediction"}


def insects():
    log, model = insects_log()
    checks = [name for name in EVERY_CHECK if name != "lfr"]  # which is for two classes
    with scratch_folder() as folder:
        monitor = load_monitor(write(folder, log, model=model, labels={"column": "label"}, checks=checks))
        measured = replay.measure(monitor, day(INSECTS_WINDOWS), with_probes=False)
    delays = defaultdict(list)  # in rows, from the change to the end of each window in which a check alarms
    for start, names in alarming_checks(monitor, measured, count_sequential_warnings=True).items():
        last_row = ((start - day(0)) // timedelta(days=1) + 1) * INSECTS_WINDOW_ROWS
        for name in names:
            delays[name].append(last_row - INSECTS_CHANGE_ROW)
    windows_before = INSECTS_CHANGE_ROW // INSECTS_WINDOW_ROWS - REFERENCE_DAYS
    print_header(
        "INSECTS. The sequential detectors' warnings count as alarms.",
        *("Check", "Rows from the change to the next alarm", f"Windows in alarm among the {windows_before} before it"),
    )
    for name in ("ranks", "correlations", "labels", *checks):
        after = [delay for delay in delays[name] if delay > 0]
        print_row(name, min(after, default="none"), len(delays[name]) - len(after))


PARTS = {part.__name__: part for part in (catches, budget, costs, insects)}

if __name__ == "__main__":
    for part_name in argument_parser(__doc__, PARTS).parse_args().parts:
        PARTS[part_name]()

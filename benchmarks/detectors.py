"""What each detector catches and costs: python -m benchmarks.detectors [PART ...]

`insects` needs insects_gradual_balanced.parquet in the folder that BENCHMARK_DATA names.
"""

import os
from datetime import timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import cross_val_predict

from benchmarks import alarms, logs, replay
from benchmarks.jobs import main, row, timed
from benchmarks.speed import days
from driftloop.config import load_monitor
from driftloop.core.data.chunk import Chunk
from driftloop.core.profiling.profile import Profile
from driftloop.core.profiling.sample import SAMPLE_ROWS
from driftloop.core.statistics import registry, statistic_set
from driftloop.core.statistics.base import WindowData
from driftloop.pipeline.steps.evaluate import evaluator_for, policy_for
from tests.support import day, write

EVERY = [name for name in (*registry.OPTIONAL, *registry.SEQUENTIAL) if name != "robustness"]
CHANGE_ROW, WINDOW_ROWS, REFERENCE_WINDOWS = 14_028, 300, 28


def _alarming(monitor, until, also=()):
    """For each window, the names of the checks that alarm in it, and of those in `also` that merely warn."""
    baseline, labels, window_measurements = replay.observe(monitor, until)
    owner = {
        one.key: name
        for name, fitted in baseline.fitted.items()
        for one in registry.statistic(name)(baseline.reference, fitted).series()
    }
    judge = evaluator_for(monitor, baseline, labels, policy_for(monitor, baseline))
    for seen in window_measurements:
        signals = [one for one in judge.step(seen).signals if one.status == "alert" or one.rule in also]
        yield (
            seen.window.start,
            {s.rule if s.rule in registry.SEQUENTIAL else owner.get(s[:3], "labels") for s in signals},
        )


def catches(folder):
    """Which checks alarm within five days of each change, with all of them on."""
    for change in list(logs.CHANGES)[2:]:
        generated = logs.generate("steady", change, quiet_days=0, changed_days=5 + 5 * (change == "gradual"))
        monitor = load_monitor(logs.write(folder, generated, checks=EVERY))
        row(
            change,
            ", ".join(
                sorted(set().union(*(names for _, names in _alarming(monitor, generated.until.to_pydatetime()))))
            ),
        )


def budget(folder):
    for background in ("steady", "weekly"):
        incidents, length, alerts, _ = np.sum([alarms.quiet(background, seed, checks=EVERY)[4] for seed in range(6)], 0)
        row(
            f"{background}, every check on",
            f"{length} days",
            f"{incidents / length * 365:.1f} a year",
            f"{alerts / length:.1%}",
        )


def costs(folder):
    found = {}
    for columns, rows in ((10, 200), (200, SAMPLE_ROWS)):
        frame = days(0, 28, rows, columns=columns)
        frame["score"] = 1 / (1 + np.exp(5 - frame["n0"] / 10))
        model = {"task": "binary", "score": "score", "prediction": "said"}
        frame["said"] = (frame["score"] > 0.5).astype(int)
        reference = replay.observe(load_monitor(write(folder, frame, model=model)), day(28))[0].reference
        table = pa.Table.from_pandas(frame.drop(columns="ts").sample(frac=1, random_state=0)[:20_000])
        profile = Profile.of(reference.schema, Chunk(table.slice(0, rows)))
        for name in ("correlations", "associations", *(name for name in EVERY if name in registry.OPTIONAL)):
            fitting, fitted = timed(lambda n=name, r=reference, t=table: statistic_set.fit([n], r, Chunk(t)))
            measure, observed = (
                statistic_set.StatisticSet(reference, fitted).measure,
                WindowData(profile, Chunk(table.slice(0, rows))),
            )
            found.setdefault(name, []).append(
                f"{fitting:.2f} s, {1000 * timed(lambda m=measure, o=observed: m(o), 2)[0]:.0f} ms"
            )
    row("Check", "10 columns, 200 rows: fit, each window", f"200 columns, {SAMPLE_ROWS} rows or more")
    for name, cells in found.items():
        row(name, *cells)


def insects(folder):
    frame = pd.read_parquet(Path(os.environ["BENCHMARK_DATA"]) / "insects_gradual_balanced.parquet")[:18_000]
    y, known = frame.pop("class").astype(str), WINDOW_ROWS * REFERENCE_WINDOWS
    forest = RandomForestClassifier(random_state=0).fit(frame[:known], y[:known])
    chances = forest.predict_proba(frame)
    chances[:known] = cross_val_predict(forest, frame[:known], y[:known], method="predict_proba")
    scores = {name: f"p{name}" for name in forest.classes_}
    frame[list(scores.values())], frame["said"], frame["y"] = chances, forest.classes_[chances.argmax(1)], y
    frame["ts"] = pd.Timestamp(day(0)) + np.arange(len(frame)) * pd.Timedelta(days=1) / WINDOW_ROWS
    model = {"task": "multiclass", "score": scores, "prediction": "said"}
    path = write(folder, frame, model=model, labels={"column": "y"}, checks=[name for name in EVERY if name != "lfr"])
    windows = [
        ((start - day(0)) // timedelta(1) + 1, names)
        for start, names in _alarming(load_monitor(path), day(60), registry.SEQUENTIAL)
    ]
    row(
        "Check",
        "Rows from the change to its alarm",
        f"Windows with one before it, of {CHANGE_ROW // WINDOW_ROWS - REFERENCE_WINDOWS}",
    )
    for name in ("ranks", "correlations", "labels", *EVERY):
        ends = np.array([end * WINDOW_ROWS - CHANGE_ROW for end, names in windows if name in names])
        row(name, ends[ends > 0].min() if (ends > 0).any() else "none", (ends <= 0).sum())


if __name__ == "__main__":
    main(catches, budget, costs, *([insects] if "BENCHMARK_DATA" in os.environ else []))

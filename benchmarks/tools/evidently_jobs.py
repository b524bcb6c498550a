"""Evidently's side of each benchmark."""

import pandas as pd
from evidently import Report
from evidently.presets import DataDriftPreset

from benchmarks.jobs import timed


def _metrics(reference, current):
    return Report([DataDriftPreset()]).run(current, reference).dict()["metrics"]


def compare(reference, current, repeats):
    sides = pd.read_parquet(reference), pd.read_parquet(current)
    seconds, found = timed(lambda: _metrics(*sides), repeats)
    normed = next(one["value"] for one in found if one["config"].get("column") == "n0")
    return {"seconds": seconds, "wasserstein": normed * sides[0]["n0"].std(ddof=0)}


def quiet(path, reference_end):
    frame = pd.read_parquet(path).drop(columns=["known_at", "risk", "declined", "defaulted"])
    days = frame.pop("at").dt.strftime("%F")
    reference = frame[days < reference_end].sample(frac=1, random_state=0)[:20_000]
    # It judges each day on its own, and slowly, so every fifth day stands for the rest.
    later = list(frame[days >= reference_end].groupby(days))[::5]
    return {"alerts": [bool(_metrics(reference, rows)[0]["value"]["count"]) for _, rows in later]}

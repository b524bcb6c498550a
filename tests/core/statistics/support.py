"""Simulated windows, and a reference to measure them against."""

from datetime import timedelta
from functools import cache

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.special import expit

from driftloop.core.data.chunk import Chunk
from driftloop.core.data.settings import LagComparison, MeasurementSettings
from driftloop.core.data.windows import DAY, Window
from driftloop.core.profiling.columns.categorical import CategoricalColumn
from driftloop.core.profiling.columns.numeric import NumericColumn
from driftloop.core.profiling.derived import DerivedMetric
from driftloop.core.profiling.profile import Profile
from driftloop.core.profiling.reference import Reference
from driftloop.core.profiling.schema import ProfileSchema, scan_chunk
from driftloop.core.statistics import statistic_set
from driftloop.core.statistics.base import WindowData
from tests.support import day

REFERENCE_WINDOWS = 28
ROLES = {"score": "score", "prediction": "prediction", "amount": "prediction"}
CATEGORICAL = ("side", "kind", "store", "prediction")
SETTINGS = MeasurementSettings(
    functions=("mine:gap",),
    comparisons=(LagComparison("1w", timedelta(7), DAY),),
    groups=("side",),
    max_skew=0.1,
    task="binary",
    positive="1",
)


def draw(seed, change=None, rows=600):
    """One window's features and outputs, with one named change or none."""
    rng = np.random.default_rng(seed)
    frame = _draw_features(rng, change, rows)
    logit = frame["a"] * (0.3 if change == "unsure" else 2)
    if change == "unfair":
        logit = logit.mask(frame["side"] == "left", logit - 2)
    frame["score"] = expit(logit)
    frame["prediction"] = (frame["score"] > 0.5).astype(int)
    frame["amount"] = np.exp(frame["a"] / 2)
    # These changes leave the outputs alone.
    if change == "nulls":
        frame["c"] = frame["c"].mask(rng.random(rows) < 0.3)
    if change == "edge":
        frame["a"] *= 0.1
    return frame[: rows // 3] if change == "fewer" else frame


def _draw_features(rng, change, rows):
    a, noise, c, d = rng.normal(size=(4, rows))
    side = rng.choice(["left", "right"], rows)
    slope = -0.8 if change == "flip" else 0.8
    frame = pd.DataFrame({"a": a, "b": slope * a + 0.6 * noise, "c": c, "d": d, "side": side})
    chance_of_x = np.where(side == "left", 0.7, 0.3) if change == "tie" else 0.5
    frame["kind"] = np.where(rng.random(rows) < chance_of_x, "x", "y")
    store_weights = np.tile([1, 4 if change == "stores" else 1], 20)
    frame["store"] = rng.choice(40, rows, p=store_weights / store_weights.sum())
    if change == "shift":
        frame["a"] += 1
    if change == "cluster":
        frame.loc[: rows // 8 - 1, ["a", "b", "c"]] = rng.normal([3.5, -3.5, 3.5], 0.1)
    return frame


class SignOfA:
    def predict(self, rows):
        return (rows["a"] > 0).to_numpy()


class Resources:
    def frame(self, sample):
        return sample.table.to_pandas()

    def function(self, spec):
        return lambda rows: (rows["a"] - rows["c"]).mean()

    def model(self, sample):
        return SignOfA(), "1"

    def past(self, window, comparison):
        return [observe(draw([window.start.toordinal(), 1])).profile]

    def training(self, schema):
        return observe(draw(999, rows=5000)).profile, {}


def _chunk(frame):
    return Chunk(pa.Table.from_pandas(frame, preserve_index=False))


@cache
def reference():
    """The reference, and its rows in random order."""
    chunk = _chunk(pd.concat([draw(seed) for seed in range(REFERENCE_WINDOWS)]))
    scans = []
    for name in chunk.table.column_names:
        kind = CategoricalColumn if name in CATEGORICAL else NumericColumn
        scans.append(kind.start_scan(name, ROLES.get(name, "feature"), is_segment=name == "side"))
    scan_chunk(scans, chunk)
    schema = ProfileSchema.fit(scans, 10, [DerivedMetric("above", "score", "share_above:0.8", ["score"], 0.8)])
    shuffled = Chunk(chunk.table.take(np.random.default_rng(0).permutation(len(chunk))))
    return Reference(schema, Profile.of(schema, chunk), SETTINGS), shuffled


@cache
def fit(name):
    """One statistic's fitted state, by its name."""
    return statistic_set.fit([name], *reference(), Resources())


def observe(frame, number=0):
    """A frame as the window of that day."""
    chunk = _chunk(frame)
    profile = Profile.of(reference()[0].schema, chunk)
    return WindowData(profile, chunk, Window(day(number), day(number + 1)), Resources())

"""Simulated windows, and a reference to measure them against."""

from datetime import timedelta
from functools import cache

import numpy as np
import pandas as pd
import pyarrow as pa
from msgspec import structs
from scipy.special import expit

from driftloop.core.data.chunk import Chunk
from driftloop.core.data.settings import LagComparison, MeasurementSettings
from driftloop.core.data.windows import DAY, Calendar, Window
from driftloop.core.profiling.column_scan import ColumnScan, choose_schema, scan_columns
from driftloop.core.profiling.derived import DerivedMetric
from driftloop.core.profiling.profile import Profile
from driftloop.core.profiling.reference import Reference
from driftloop.core.statistics.base import WindowData
from tests.support import day

ROLES = {"score": "score", "prediction": "prediction", "amount": "prediction"}
CALENDAR = Calendar(DAY, day(0).tzinfo)
SETUP = MeasurementSettings(
    functions=("mine:gap",), comparisons=(LagComparison("1w", timedelta(7), DAY),), groups=("side",), max_skew=0.1,
    task="binary", positive="1",
)  # fmt: skip


def draw(seed, change=None, rows=600):
    rng = np.random.default_rng(seed)
    a, noise, c, d = rng.normal(size=(4, rows))
    side = rng.choice(["left", "right"], rows)
    frame = pd.DataFrame(
        {"a": a, "b": (-0.8 if change == "flip" else 0.8) * a + 0.6 * noise, "c": c, "d": d, "side": side}
    )
    frame["kind"] = np.where(rng.random(rows) < (0.3 + 0.4 * (side == "left") if change == "tie" else 0.5), "x", "y")
    frame["a"] += change == "shift"
    frame.loc[: rows // 8 * (change == "cluster") - 1, ["a", "b", "c"]] = rng.normal([3.5, -3.5, 3.5], 0.1)
    frame["score"] = expit(
        frame["a"] * (0.3 if change == "unsure" else 2) - 2 * (change == "unfair") * (side == "left")
    )
    frame["prediction"], frame["amount"] = (frame["score"] > 0.5).astype(int), np.exp(frame["a"] / 2)
    frame["c"] = frame["c"].mask((change == "nulls") & (rng.random(rows) < 0.3))
    frame["a"] *= 0.1 if change == "edge" else 1
    return frame[: rows // 3] if change == "fewer" else frame


class Resources:
    def frame(self, sample):
        return sample.table.to_pandas()

    def function(self, spec):
        return lambda rows: (rows["a"] - rows["c"]).mean()

    def model(self, sample):
        return self, "1"

    def predict(self, rows):
        return (rows["a"] > 0).to_numpy()

    def past(self, window, comparison):
        return [observe(draw([window.start.toordinal(), 1])).profile]

    def training(self, schema):
        return observe(draw(999, rows=5000)).profile, {}


@cache
def reference():
    chunk = Chunk(pa.Table.from_pandas(pd.concat([draw(seed) for seed in range(28)]), preserve_index=False))
    levelled = ("side", "kind", "prediction")
    columns = [ColumnScan(n, ROLES.get(n, "feature"), n not in levelled, n == "side") for n in chunk.table.column_names]
    scan_columns(columns, [chunk])
    schema = structs.replace(
        choose_schema(columns, 10), derived_metrics=[DerivedMetric("above", "score", "share_above:0.8", ["score"], 0.8)]
    )
    shuffled = Chunk(chunk.table.take(np.random.default_rng(0).permutation(len(chunk))))
    return Reference(schema, Profile.of(schema, chunk), SETUP), shuffled


def observe(frame, number=0):
    chunk = Chunk(pa.Table.from_pandas(frame, preserve_index=False))
    return WindowData(
        Profile.of(reference()[0].schema, chunk), chunk, Window(day(number), day(number + 1)), Resources()
    )

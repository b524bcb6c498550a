"""How often the served model's prediction flips when its numeric inputs move a little."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from driftloop.core.data.arrays import Array, Floats, ratio
from driftloop.core.data.chunk import Chunk
from driftloop.core.data.series import MetricValues, Note, Series
from driftloop.core.statistics.base import Statistic, WindowData
from driftloop.errors import DriftloopError, first_line

STEP = 0.05  # in reference standard deviations
_ROWS = 500
_MAX_MOVED = 50


class Robustness(Statistic):
    """A regression's prediction flips when it moves by over a quarter of the predictions' standard deviation."""

    def series(self) -> Iterator[Series]:
        for metric in ("flip_rate_random", "flip_rate_worst"):
            yield Series("", "", metric, "detector", "share", unit=0.2, side=1, about="output")

    def measure(self, observed: WindowData) -> Iterator[MetricValues]:
        sample = Chunk(observed.sample.table.slice(0, _ROWS))
        rates, note = [np.nan, np.nan], None
        if observed.resources and len(sample):
            try:
                model, version = observed.resources.model(sample)
                features = [column.name for column in self.schema.columns if column.role == "feature"]
                rates, note = (
                    self._flips(model, observed.resources.frame(sample)[features]),
                    Note(f"version {version}", []),
                )
            except Exception as error:  # the model is users' code, and MLflow may be down
                cause = first_line(error) if isinstance(error, DriftloopError) else type(error).__name__
                note = Note(f"the model could not be run: {cause}", [])
        yield from (MetricValues.of(rate, len(sample), note=note) for rate in rates)

    def _flips(self, model: Any, rows: Any) -> list[float]:
        profile = self.reference.profile
        sds = np.sqrt(ratio(profile.squares[0], profile.present[0], 0))
        moved = [p for p, c in enumerate(self.schema.columns) if c.role == "feature" and c.numeric and sds[p]][
            :_MAX_MOVED
        ]
        names, before = [self.schema.columns[position].name for position in moved], np.asarray(model.predict(rows))
        classifies = self.reference.settings.task != "regression"
        graded = classifies and hasattr(model, "predict_proba")
        chosen = model.predict_proba(rows).argmax(1) if graded else None

        def shifted(steps: Floats) -> Any:
            return rows.assign(
                **dict(zip(names, (rows[names].to_numpy(float) + STEP * sds[moved] * steps).T, strict=True))
            )

        def firmness(frame: Any) -> Array:
            """What the worst direction lowers: the chosen class's probability, or a regression's output."""
            if graded:
                return np.asarray(model.predict_proba(frame)[np.arange(len(frame)), chosen])
            return np.asarray(model.predict(frame) == before if classifies else model.predict(frame), float)

        def flipped(steps: Floats) -> float:
            after = np.asarray(model.predict(shifted(steps)))
            return float(np.mean(after != before if classifies else np.abs(after - before) > before.std() / 4))

        slopes = np.array([firmness(shifted(one)) - firmness(shifted(-one)) for one in np.eye(len(names))]).T
        random = np.random.default_rng(0).choice([-1.0, 1.0], (len(rows), len(names)))
        return (
            [flipped(random), flipped(np.where(slopes == 0, random, -np.sign(slopes)))] if names else [np.nan, np.nan]
        )

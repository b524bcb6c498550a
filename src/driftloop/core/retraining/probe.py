"""A probe: a fresh model is fitted to the weeks before a period, and compared with the period's logged outputs.

Both face the same rows, so cases that merely got harder count for neither. The fresh model learns from many weeks and
serves a whole one, so it gains little by knowing the latest weather.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from zoneinfo import ZoneInfo

import msgspec
import numpy as np

from driftloop.core.data.arrays import Array, Bools, Floats, Ints
from driftloop.core.data.chunk import Chunk
from driftloop.core.data.values import concat
from driftloop.core.data.windows import DAY, Calendar, Window, micros
from driftloop.core.profiling.schema import ProfileSchema
from driftloop.core.retraining.fresh_model import fresh_outputs
from driftloop.core.retraining.labelled_sample import LabelledSample
from driftloop.core.retraining.period_sample import PeriodSample, draw_rows
from driftloop.core.retraining.probe_losses import ProbeLoss, RowLosses, row_losses
from driftloop.core.tasks.registry import Loss
from driftloop.core.tasks.target import Target

_STUCK_P_VALUE = 1e-6  # far below 1 in the number of days, since real rows come in clumps that share a label


class DayLosses(msgspec.Struct, frozen=True, array_like=True):
    """Both models' losses on one day. Sums are weighted, so that they stand for all the day's labelled rows."""

    day: Window
    rows: int  # that were compared
    weight: float
    logged: float
    fresh: float
    squared_difference: float  # summed over the rows, which gives the variance of `logged - fresh`


class RetrainProbe(msgspec.Struct, frozen=True):
    """How a fresh model and the logged outputs did in one period. It has no days if they could not be compared."""

    tested: Window
    trained: Window | None = None
    loss: ProbeLoss | None = None
    days: list[DayLosses] = msgspec.field(default_factory=list)
    # For each period, `tested` last: its labelled rows in the log. Earlier versions did not keep them.
    labelled_rows: list[int] = msgspec.field(default_factory=list)


@dataclass(frozen=True)
class Prober:
    """Probes the model that a baseline watches."""

    schema: ProfileSchema
    target: Target
    serving_since: datetime  # earlier rows are only trained on, since another model may have served them
    zone: ZoneInfo
    loss: Loss | None = None  # the monitor's own, if it names one
    influence: dict[str, float] = field(default_factory=dict)

    def probe(self, trained: Window, tested: Window, samples: Sequence[PeriodSample]) -> RetrainProbe:
        """`samples` are of the periods of `trained`, and last of `tested`."""
        training_rows, test_rows = draw_rows(samples[:-1]), draw_rows(samples[-1:])
        if training_rows is None or test_rows is None:
            return RetrainProbe(tested)
        chunk = Chunk(concat([training_rows.table, test_rows.table]))
        sample = LabelledSample(chunk, self.schema, self.target, self.loss, self.influence)
        weights = np.concatenate([training_rows.weights, test_rows.weights])

        days = list(Calendar(DAY, self.zone).cover(trained.start, tested.end))
        times = sample.arrivals.time
        day_of_row = np.searchsorted([micros(day.end) for day in days], times, "right")
        usable = ~_has_stuck_labels(sample.outputs.label, day_of_row)
        train = np.flatnonzero(usable & (times < micros(tested.start)))
        test = np.flatnonzero(usable & (times >= micros(max(tested.start, self.serving_since))))

        fresh = fresh_outputs(sample, weights, train, test) if len(test) else None
        if fresh is None:
            return RetrainProbe(tested)
        losses = row_losses(sample, weights, test, fresh, self.loss)
        trained = Window(days[day_of_row[train].min()].start, trained.end)
        return RetrainProbe(tested, trained, losses.loss, _sum_by_day(losses, weights[test], day_of_row[test], days))


def _has_stuck_labels(labels: Array, day_of_row: Ints) -> Bools:
    """Which rows are of a day whose labels are all the same, although the other days make that all but impossible.

    Probes run before windows are evaluated, so no incident can tell them that the label feed was broken.
    """
    values, value_of_row = np.unique(labels, return_inverse=True)
    days_and_values = np.unique(day_of_row * len(values) + value_of_row)
    is_constant = np.bincount(days_and_values // len(values))[day_of_row] == 1
    if is_constant.all():
        return np.zeros(len(labels), bool)
    usual_shares = np.bincount(value_of_row[~is_constant], minlength=len(values)) / (~is_constant).sum()
    others_that_day = np.bincount(day_of_row)[day_of_row] - 1
    chance_of_constant = usual_shares[value_of_row] ** others_that_day
    return np.asarray(is_constant & (chance_of_constant < _STUCK_P_VALUE))


def _sum_by_day(losses: RowLosses, weights: Floats, day_of_row: Ints, days: list[Window]) -> list[DayLosses]:
    """The losses of each day that has a row on which both models have one."""
    compared = np.isfinite(losses.logged + losses.fresh)
    sums = []
    for day in np.unique(day_of_row[compared]):
        rows = compared & (day_of_row == day)
        logged, fresh = weights[rows] * losses.logged[rows], weights[rows] * losses.fresh[rows]
        sums.append(
            DayLosses(
                day=days[day],
                rows=int(rows.sum()),
                weight=float(weights[rows].sum()),
                logged=float(logged.sum()),
                fresh=float(fresh.sum()),
                squared_difference=float(((logged - fresh) ** 2).sum()),
            )
        )
    return sums

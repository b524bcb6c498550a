"""Means of the schema's derived metrics, and the business metric's lift over a control group."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from driftloop.core.data.arrays import Floats, ratio
from driftloop.core.data.series import Family, Series
from driftloop.core.profiling.derived import DerivedMetric
from driftloop.core.profiling.profile import Profile
from driftloop.core.profiling.reference import Reference
from driftloop.core.statistics.base import Fitted, Statistic, WindowData
from driftloop.core.statistics.blocks import Block
from driftloop.core.statistics.common import two_sample_size

MAX_MISMATCH = 0.01  # the share of rows whose offline value may differ from the one served


class _Moments(NamedTuple):
    """Of each derived metric's row values."""

    counts: Floats
    means: Floats
    sds: Floats
    skews: Floats


class _Experiment(NamedTuple):
    """The business metric's column, and the positions of its two groups among the derived metrics."""

    column: str
    treated: int
    control: int


class DerivedMeans(Statistic):
    """Detects a change in a quantity that is worked out for each row.

    These are the share of scores above a cut-off, the model's confidence, its gap to a baseline model, a business
    metric, and mismatches between online and offline features.

    Formula: each is the exact mean over the window's rows. With a control group, `lift` = the treated rows' mean -
    the control rows' mean, and `lift_pct` = 100 lift / |the control rows' mean|.

    >>> from driftloop.core.profiling.derived import DerivedMetric
    >>> from driftloop.core.statistics.example import show
    >>> above = DerivedMetric("above", "score", "share_above:0.8", inputs=["score"], threshold=0.8)
    >>> show("row_means", {"score": [0.1, 0.4, 0.6, 0.9]}, {"score": [0.1, 0.85, 0.9, 0.95]}, derived_metrics=[above])
    score share_above:0.8 = 0.75
    """

    def __init__(self, reference: Reference, fitted: Fitted) -> None:
        super().__init__(reference, fitted)
        self._keys = tuple(("", derived.column, derived.metric) for derived in self.schema.derived_metrics)
        self._experiment = _find_experiment(self.schema.derived_metrics)

    def series(self) -> Iterator[Series]:
        moments = _moments(self.reference.profile)
        for index, derived in enumerate(self.schema.derived_metrics):
            yield self._series_of(derived, moments.means[index], moments.sds[index], moments.skews[index])
        if self._experiment:
            yield _lift_series(self._experiment, moments)
            yield Series(segment="", column=self._experiment.column, metric="lift_pct", follows="lift")

    def _series_of(self, derived: DerivedMetric, mean: float, sd: float, skew: float) -> Series:
        """How a derived metric is charted, which depends on its kind."""
        series = partial(Series, segment="", column=derived.column, metric=derived.metric)
        if derived.kind == "mismatch":
            return series(sd=MAX_MISMATCH**0.5, side=1, about="skew", limit=MAX_MISMATCH)
        if derived.kind in ("above", "disagreement"):
            return series(family="share", noise="share", center=mean, unit=0.1, about="output")
        # With a control group, only the lift can alarm, since the market moves both groups.
        if derived.kind == "business" and not self._experiment:
            unit = _business_unit(mean, sd)
            return series(family="loss", center=mean, sd=sd, skew=skew, unit=unit, side=-1, about="business")
        family: Family = "location" if derived.kind == "gap" else "advisory"
        return series(family=family, center=mean, sd=sd, skew=skew, unit=sd or 1.0, about="output")

    def measure(self, data: WindowData) -> Iterator[Block]:
        counts, sums = data.profile.derived_sums.T[:2]
        means = ratio(sums, counts)
        yield Block(keys=self._keys, values=means, sizes=counts)
        if self._experiment:
            column, treated, control = self._experiment
            lift = means[treated] - means[control]
            size = float(two_sample_size(counts[treated], counts[control]))
            yield Block.single(("", column, "lift"), lift, size)
            yield Block.single(("", column, "lift_pct"), 100 * ratio(lift, abs(means[control])), size)


def _find_experiment(derived_metrics: list[DerivedMetric]) -> _Experiment | None:
    position_of = {derived.kind: position for position, derived in enumerate(derived_metrics)}
    if "business" not in position_of or "control" not in position_of:
        return None
    treated = position_of["business"]
    return _Experiment(derived_metrics[treated].column, treated, position_of["control"])


def _moments(profile: Profile) -> _Moments:
    counts, *power_sums = profile.derived_sums.T
    means, mean_squares, mean_cubes = ratio(power_sums, counts)
    sds = np.sqrt(np.maximum(np.nan_to_num(mean_squares - means**2), 0))
    skews = np.nan_to_num(ratio(mean_cubes - 3 * means * sds**2 - means**3, sds**3, 0))
    return _Moments(counts, means, sds, skews)


def _lift_series(experiment: _Experiment, moments: _Moments) -> Series:
    """The series of the difference between the groups' means."""
    column, treated, control = experiment
    counts, variances = moments.counts, moments.sds**2
    lift = moments.means[treated] - moments.means[control]
    # Each variance is weighted by the other group's size, so that sd² / two_sample_size is the lift's variance.
    weighted = variances[treated] * counts[control] + variances[control] * counts[treated]
    sd = np.sqrt(weighted / max(counts[treated] + counts[control], 1))
    return Series(
        segment="",
        column=column,
        metric="lift",
        family="loss",
        center=lift,
        sd=sd,
        unit=_business_unit(lift, sd),
        side=-1,
        about="business",
    )


def _business_unit(level: float, sd: float) -> float:
    """The smaller of the sd and half the level, or else whichever of the sd and 1 is not zero.

    Revenue is mostly zeros, so a tenth of its sd can be all of it. With this unit, a fall of 5% counts too.
    """
    return float(min(sd, abs(level) / 2) or sd or 1.0)

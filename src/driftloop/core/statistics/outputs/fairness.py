"""Gaps in a binary model's rates between a protected group and all other rows.

`Parity` uses these on predictions alone, and `core.performance` on labels.
"""

import math
from typing import NamedTuple

from driftloop.core.data.series import MetricValues, Series
from driftloop.core.tasks.accumulator import MetricAccumulator
from driftloop.core.tasks.metrics import Metric

_ROW_SD = 0.5  # the most that one row of a rate can have
_ESTABLISHED_GAP = 0.05  # a gap in the reference beyond this has a direction, and only that direction can alarm


class Proportion(NamedTuple):
    """A rate, as the counts that it comes from."""

    hits: float
    rows: float

    @property
    def variance(self) -> float:
        """Agresti and Caffo's estimate, which adds one hit and one miss so that it holds for small counts."""
        return (self.hits + 1) * (self.rows - self.hits + 1) / (self.rows + 2) ** 3


def rate_gap(name: str, group: Proportion, overall: Proportion) -> Metric:
    """The group's rate less that of all other rows, with its standard error. `overall` includes the group."""
    others = Proportion(overall.hits - group.hits, overall.rows - group.rows)
    if not group.rows or not others.rows:
        return Metric(name, reason="the group, or the others, has no rows that this rests on")
    gap = group.hits / group.rows - others.hits / others.rows
    return Metric(name, float(gap), math.sqrt(group.variance + others.variance))


class _LabelRates(NamedTuple):
    """The rates of a confusion matrix that fairness compares."""

    true_positive: Proportion
    false_positive: Proportion
    precision: Proportion


def _label_rates(accumulator: MetricAccumulator, positive: str) -> _LabelRates:
    counts = accumulator.class_counts(positive)
    return _LabelRates(
        true_positive=Proportion(counts.hits, counts.actual),
        false_positive=Proportion(counts.predicted - counts.hits, accumulator.rows - counts.actual),
        precision=Proportion(counts.hits, counts.predicted),
    )


def gaps(group: MetricAccumulator, overall: MetricAccumulator, positive: str) -> list[Metric]:
    """The group's gaps that need labels. `equalised_odds` is the wider of the first two, and needs both."""
    group_rates, overall_rates = _label_rates(group, positive), _label_rates(overall, positive)
    true_positive_gap = rate_gap("equal_opportunity", group_rates.true_positive, overall_rates.true_positive)
    false_positive_gap = rate_gap("false_positive_gap", group_rates.false_positive, overall_rates.false_positive)
    precision_gap = rate_gap("predictive_parity", group_rates.precision, overall_rates.precision)
    equalised_odds = _wider(true_positive_gap, false_positive_gap)._replace(name="equalised_odds")
    return [true_positive_gap, false_positive_gap, precision_gap, equalised_odds]


def _wider(first: Metric, second: Metric) -> Metric:
    """The wider of two gaps, or one that is undefined."""
    for gap in (first, second):
        if gap.reason:
            return gap
    return max(first, second, key=lambda gap: abs(gap.value))


def series(segment: str, column: str, reference_gap: Metric, max_gap: float | None, prefix: str = "") -> Series:
    """A gap's series. It alarms only by widening: beyond `max_gap` if there is one, else beyond the reference's."""
    side = 0
    if max_gap is None and abs(reference_gap.value) > _ESTABLISHED_GAP:
        side = 1 if reference_gap.value > 0 else -1
    return Series(
        segment=segment,
        column=column,
        metric=prefix + reference_gap.name,
        family="bias",
        center=reference_gap.value,
        sd=_ROW_SD,
        unit=_ROW_SD,
        side=side,
        about="bias",
        limit=math.nan if max_gap is None else max_gap,
    )


def effective_rows(gap: Metric) -> float:
    """The number of rows at which a gap's series would have the gap's own standard error."""
    return 0 if gap.reason else (_ROW_SD / gap.standard_error) ** 2


def metric_values(gap: Metric) -> MetricValues:
    """A gap as the value of its series."""
    return MetricValues.of(gap.value, effective_rows(gap))

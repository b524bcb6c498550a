"""Gaps between a group and all other rows, for a binary model. A 95% interval is 1.96 standard errors each way."""

import math
from collections.abc import Iterator

from driftloop.core.data.series import MetricValues, Series
from driftloop.core.tasks.accumulator import MetricAccumulator
from driftloop.core.tasks.metrics import Metric

_SD = 0.5  # the most that a row of a rate can have


def gap(name: str, hits: float, rows: float, all_hits: float, all_rows: float) -> Metric:
    """The group's rate less the others'. The error is Agresti and Caffo's, which holds for small counts."""
    sides = ((hits, rows), (all_hits - hits, all_rows - rows))
    if not all(size for _, size in sides):
        return Metric(name, reason="the group, or the others, has no rows that this rests on")
    variance = sum((some + 1) * (size - some + 1) / (size + 2) ** 3 for some, size in sides)
    return Metric(name, float(hits / rows - sides[1][0] / sides[1][1]), math.sqrt(variance))


def gaps(group: MetricAccumulator, overall: MetricAccumulator, positive: str) -> Iterator[Metric]:
    def counts(accumulator: MetricAccumulator) -> dict[str, tuple[float, float]]:
        hits, actual, said = (accumulator.sums.get(f"{kind}:{positive}", 0) for kind in ("hits", "actual", "predicted"))
        negatives = accumulator.sums.get("rows", 0) - actual
        return {
            "equal_opportunity": (hits, actual),
            "false_positive_gap": (said - hits, negatives),
            "predictive_parity": (hits, said),
        }

    found = [gap(name, *ours, *counts(overall)[name]) for name, ours in counts(group).items()]
    yield from found
    undefined = [metric for metric in found[:2] if metric.reason]
    yield (undefined[0] if undefined else max(found[:2], key=lambda metric: abs(metric.value)))._replace(
        name="equalised_odds"
    )


def series(segment: str, column: str, usual: Metric, max_gap: float | None, prefix: str = "") -> Series:
    """Only a gap that widens can alarm: beyond `max_gap` if there is one, else beyond the reference's."""
    side = int(math.copysign(1, usual.value)) if max_gap is None and abs(usual.value) > 0.05 else 0
    return Series(
        segment, column, prefix + usual.name, "bias", center=usual.value, sd=_SD, unit=_SD, side=side, about="bias",
        limit=math.nan if max_gap is None else max_gap,
    )  # fmt: skip


def metric_values(metric: Metric) -> MetricValues:
    """Its size is the number of rows that would give its standard error."""
    return MetricValues.of(metric.value, 0 if metric.reason else (_SD / metric.standard_error) ** 2)


reading = metric_values  # OLD-API

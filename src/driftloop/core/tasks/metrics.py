"""A performance metric's value, with its sampling error."""

import math
from typing import NamedTuple

NO_LABELS = "no labels have arrived"


class Metric(NamedTuple):
    """A metric's value and standard error, or else the reason why it has none."""

    name: str
    value: float = math.nan
    standard_error: float = math.nan
    reason: str = ""


def mean_metric(name: str, total: float, total_of_squares: float, count: float) -> Metric:
    """A metric that is the mean of a row score, from the score's sums."""
    if not count:
        return Metric(name, reason=NO_LABELS)
    mean = total / count
    variance = max(total_of_squares / count - mean * mean, 0)
    return Metric(name, mean, math.sqrt(variance / count))


def share_metric(name: str, hits: float, count: float) -> Metric:
    """A metric that is a share of rows, with its binomial standard error."""
    return mean_metric(name, total=hits, total_of_squares=hits, count=count)

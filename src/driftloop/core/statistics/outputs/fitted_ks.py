"""A one-sample Kolmogorov-Smirnov test of numeric predictions or labels against the best-fitting distribution."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.special import kolmogorov

from driftloop.core.data.chunk import Chunk
from driftloop.core.data.series import MetricValues, Note, Series
from driftloop.core.profiling.quantiles import QuantileSketch
from driftloop.core.profiling.reference import Reference
from driftloop.core.statistics.base import Fitted, Resources, Statistic, WindowData

ALPHA = 0.01
_FAMILIES = ("norm", "logistic", "laplace", "expon", "uniform", "gumbel_r", "lognorm", "gamma")
_POINTS = 1000
_KOLMOGOROV_MEAN, _KOLMOGOROV_SD = 0.8687, 0.26


class FittedKS(Statistic):
    """The parameters come from the reference and the family is never exactly right, so a plain test rejects too often.

    The p-value allows for both: the reference's own misfit is taken off, and its size enters as in a two-sample test.
    """

    @classmethod
    def fit(cls, reference: Reference, sample: Chunk, resources: Resources | None) -> Fitted:
        fitted = {}
        for position, (column, sketch) in enumerate(
            zip(reference.schema.columns, reference.profile.sketches, strict=True)
        ):
            if column.role in ("prediction", "label") and column.numeric and len(sketch.values) > 5:
                points = sketch.quantile((np.arange(_POINTS) + 0.5) / _POINTS)
                misfit, family, parameters = min(_candidates(points, sketch))
                fitted[f"{position}:{family}"] = np.array([misfit, *parameters])
        return fitted

    def series(self) -> Iterator[Series]:
        for key, (misfit, *_) in self.fitted.items():
            name = self.schema.columns[int(key.partition(":")[0])].name
            yield Series(
                "",
                name,
                "fitted_ks_excess",
                "shape",
                "mean",
                0.0,
                2 * _KOLMOGOROV_SD,
                1.0,
                0.5,
                side=1,
                store_on_alarm_only=True,
            )
            yield Series("", name, "fitted_ks", center=misfit, alpha=ALPHA, follows="fitted_ks_excess")

    def measure(self, observed: WindowData) -> Iterator[MetricValues]:
        for key, (misfit, *parameters) in self.fitted.items():
            position, _, family = key.partition(":")
            sketch, usual = (profile.sketches[int(position)] for profile in (observed.profile, self.reference.profile))
            if not sketch.count:
                yield MetricValues.of([np.nan, np.nan], 0)
                continue
            distance = _distance(sketch, _family(family)(*parameters))
            size = 1 / (1 / sketch.count + 1 / usual.count)
            yield MetricValues.of(distance - np.hypot(misfit, _KOLMOGOROV_MEAN / np.sqrt(size)), sketch.count)
            note = Note(f"against {family}({', '.join(f'{value:.4g}' for value in parameters)})", [])
            yield MetricValues.of(distance, sketch.count, kolmogorov(max(distance - misfit, 0) * np.sqrt(size)), note)


def _family(name: str) -> Any:
    from scipy import stats

    return getattr(stats, name)


def _candidates(points: np.ndarray, sketch: QuantileSketch) -> Iterator[tuple[float, str, tuple[float, ...]]]:
    for family in _FAMILIES:
        positive = family in ("lognorm", "gamma")
        if not positive or points[0] > 0:
            with warnings.catch_warnings(action="ignore"):
                parameters = _family(family).fit(points, **({"floc": 0} if positive else {}))
            yield float(np.nan_to_num(_distance(sketch, _family(family)(*parameters)), nan=1)), family, parameters


def _distance(sketch: QuantileSketch, distribution: Any) -> float:
    return float(np.abs(np.array(sketch.cdf(sketch.values)) - distribution.cdf(sketch.values)).max())

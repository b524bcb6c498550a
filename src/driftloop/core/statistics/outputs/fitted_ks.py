"""A one-sample Kolmogorov-Smirnov test of numeric predictions or labels against the best-fitting distribution."""

import warnings
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.special import kolmogorov

from driftloop.core.data.chunk import Chunk
from driftloop.core.data.series import Note, Series
from driftloop.core.profiling.columns.numeric import NumericColumn
from driftloop.core.profiling.quantiles import QuantileSketch
from driftloop.core.profiling.reference import Reference
from driftloop.core.statistics.base import Fitted, Resources, Statistic, WindowData
from driftloop.core.statistics.blocks import Block
from driftloop.core.statistics.common import two_sample_size

if TYPE_CHECKING:
    from scipy.stats import rv_continuous

ALPHA = 0.01
# Families of distributions, by their names in `scipy.stats`.
_FAMILIES = ("norm", "logistic", "laplace", "expon", "uniform", "gumbel_r")
_POSITIVE_FAMILIES = ("lognorm", "gamma")  # tried only for positive values, and with their origin at 0
_FIT_POINTS = 1000  # evenly spaced quantiles, which stand in for the reference's rows
_MIN_DISTINCT_VALUES = 6
# Of Kolmogorov's distribution, which √size times the distance follows when nothing has changed.
_KOLMOGOROV_MEAN = 0.8687
_KOLMOGOROV_SD = 0.26


class _Distribution(NamedTuple):
    """A member of one of SciPy's families."""

    family: str
    parameters: tuple[float, ...]

    def distance(self, sketch: QuantileSketch) -> float:
        """The Kolmogorov-Smirnov distance from the sketch's distribution function to this one's."""
        expected = _family(self.family).cdf(sketch.values, *self.parameters)
        return float(np.abs(np.array(sketch.cdf(sketch.values)) - expected).max())

    def __str__(self) -> str:
        return f"{self.family}({', '.join(f'{parameter:.4g}' for parameter in self.parameters)})"


class _Fit(NamedTuple):
    """A distribution, and the reference's own distance from it."""

    misfit: float
    distribution: _Distribution


class FittedKS(Statistic):
    """Detects numeric predictions or labels that leave the distribution which best fitted the reference.

    Formula: `fitted_ks` = D, the Kolmogorov-Smirnov distance from the closest of eight fitted distributions. Its
    parameters come from the reference and its family is never exactly right, so a plain test rejects too often. With
    D₀ the reference's own distance and s = n m / (n + m), the p-value is therefore Kolmogorov's for (D - D₀) √s. What
    is charted is `fitted_ks_excess` = D - √(D₀² + 0.8687² / s), the distance beyond what misfit and sampling give.

    >>> import numpy as np
    >>> from driftloop.core.statistics.example import show
    >>> reference, window = {"prediction": np.linspace(0, 100, 101)}, {"prediction": np.linspace(30, 100, 101)}
    >>> show("fitted_ks", reference, window, metrics=["fitted_ks"])
    prediction fitted_ks = 0.3 (p = 0.00042) (against uniform(0.05, 99.9))
    """

    @classmethod
    def fit(cls, reference: Reference, sample: Chunk, resources: Resources | None) -> Fitted:
        """Store each column's misfit and parameters, under the key `<position>:<family>`."""
        fitted = {}
        for position, column in reference.schema.columns_of(NumericColumn):
            sketch = reference.profile.sketches[position]
            if column.role in ("prediction", "label") and len(sketch.values) >= _MIN_DISTINCT_VALUES:
                misfit, (family, parameters) = min(_candidate_fits(sketch))
                fitted[f"{position}:{family}"] = np.array([misfit, *parameters])
        return fitted

    def __init__(self, reference: Reference, fitted: Fitted) -> None:
        super().__init__(reference, fitted)
        self._fits: dict[int, _Fit] = {}  # by the column's position
        for key, (misfit, *parameters) in fitted.items():
            position, _, family = key.partition(":")
            self._fits[int(position)] = _Fit(misfit, _Distribution(family, tuple(parameters)))

    def series(self) -> Iterator[Series]:
        """For each column, the excess, which is charted, and then the distance, which takes its status."""
        for position, fit in self._fits.items():
            column = self.schema.columns[position].name
            yield Series(
                segment="",
                column=column,
                metric="fitted_ks_excess",
                family="shape",
                center=0.0,
                sd=2 * _KOLMOGOROV_SD,
                skew=1.0,
                unit=0.5,
                side=1,
                store_on_alarm_only=True,
            )
            yield Series(
                segment="",
                column=column,
                metric="fitted_ks",
                center=fit.misfit,
                alpha=ALPHA,
                follows="fitted_ks_excess",
            )

    def measure(self, data: WindowData) -> Iterator[Block]:
        """Compare each column's sketch with its fitted distribution."""
        for position, (misfit, distribution) in self._fits.items():
            column, sketch = self.schema.columns[position].name, data.profile.sketches[position]
            excess_key, distance_key = ("", column, "fitted_ks_excess"), ("", column, "fitted_ks")
            if not sketch.count:
                yield Block.undefined([excess_key, distance_key])
                continue
            distance = distribution.distance(sketch)
            root_size = np.sqrt(two_sample_size(sketch.count, self.reference.profile.sketches[position].count))
            yield Block.single(excess_key, distance - np.hypot(misfit, _KOLMOGOROV_MEAN / root_size), sketch.count)
            p_value = kolmogorov(max(distance - misfit, 0) * root_size)
            note = Note(f"against {distribution}", [])
            yield Block.single(distance_key, distance, sketch.count, p_value=p_value, note=note)


def _family(name: str) -> "rv_continuous":
    from scipy import stats  # slow to import

    return getattr(stats, name)


def _candidate_fits(sketch: QuantileSketch) -> Iterator[_Fit]:
    """Fit each family that suits the sketch's values, by maximum likelihood."""
    points = sketch.quantile((np.arange(_FIT_POINTS) + 0.5) / _FIT_POINTS)
    families = _FAMILIES + _POSITIVE_FAMILIES if points[0] > 0 else _FAMILIES
    for family in families:
        fixed_parameters = {"floc": 0} if family in _POSITIVE_FAMILIES else {}
        with warnings.catch_warnings(action="ignore"):  # a family that fits badly simply loses
            distribution = _Distribution(family, _family(family).fit(points, **fixed_parameters))
        yield _Fit(float(np.nan_to_num(distribution.distance(sketch), nan=1)), distribution)

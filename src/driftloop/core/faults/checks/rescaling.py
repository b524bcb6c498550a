"""Compares one column's numbers with its history, as they are and with a conversion undone."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from driftloop.core.data.arrays import Floats
from driftloop.core.faults.checks.conversions import Conversion
from driftloop.core.faults.checks.precision import MAX_USUAL_FINER_SHARE
from driftloop.core.faults.evidence import LATEST_WINDOWS, Evidence, spread
from driftloop.core.faults.history import usual_high, usual_low
from driftloop.core.profiling.form import DECIMALS, MEDIAN
from driftloop.core.profiling.form_values import is_rounded

_LEAST_QUANTILE = 0.2  # of their mean size, so that one near 0 does not dominate the logarithms
_MOSTLY = 0.8  # of a window's rows
_MIN_VALUES_FOR_DIGITS = 3
_RESTORED_SHARE = 0.9  # of the values; a few may have had more decimals all along
_CONSTANT_ERROR = 3e-6  # relative: feeds give a conversion's factor six digits or more
_MAX_DIGIT_ERROR = 0.05  # of the last decimal, so that a value is not restored by chance


def log_size(quantiles: Floats) -> Floats:
    """The mean logarithm of the quantiles' sizes, along the last axis. A change of scale adds its own logarithm."""
    sizes = np.abs(quantiles)
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(np.maximum(sizes, _LEAST_QUANTILE * sizes.mean(-1, keepdims=True))).mean(-1))


@dataclass(frozen=True)
class Rescaling:
    """The quantiles of one column, in the window and before it."""

    evidence: Evidence
    position: int
    gained_decimals: bool = False
    lost_decimals: bool = False

    @property
    def now(self) -> Floats:
        return np.asarray(self.evidence.now.quantiles[self.position])

    @property
    def before(self) -> Floats:
        return np.asarray(self.evidence.latest_quantiles[self.position])

    @cached_property
    def fitted(self) -> Conversion:
        """The change of scale that would account for the window's size."""
        return Conversion("", float(np.exp(log_size(self.now) - log_size(self.before))))

    @cached_property
    def usual_log_sizes(self) -> tuple[float, float]:
        sizes = log_size(self.evidence.past.quantiles[[self.position]])
        return float(usual_low(sizes)[0]), float(usual_high(sizes)[0])

    @property
    def usual_swing(self) -> float:
        """The logarithm of the factor between the column's smallest and largest usual windows."""
        low, high = self.usual_log_sizes
        return high - low

    @property
    def is_usual(self) -> bool:
        return not (self.size_beyond_usual(self.now) or self.median_beyond_usual(self.now))

    @property
    def is_mostly_zero(self) -> bool:
        """If it was, as rainfall is, then its few other values say little of its scale."""
        return self.evidence.usual_share_of(self.position, 0) > _MOSTLY

    @property
    def has_moved_as_a_whole(self) -> bool:
        """Has the median gone at least half as far as the fitted factor says, so that it is not a few wild values?"""
        is_centred_on_zero = self.before[0] < 0 < self.before[-1]
        log_factor = np.log(abs(self.now[MEDIAN] / self.before[MEDIAN]))
        return bool(is_centred_on_zero or 2 * log_factor / np.log(self.fitted.scale) >= 1)

    def is_nearer_undone(self, earlier: Floats, conversion: Conversion) -> bool:
        """Is the window nearer to some earlier quantiles with the conversion undone than to those as they were?"""
        undone = np.sort(conversion.undo(earlier))
        if conversion.offset or conversion.scale < 0:
            return bool(np.abs(self.now - undone).sum() < np.abs(self.now - earlier).sum())
        return bool(abs(log_size(self.now) - log_size(undone)) < abs(log_size(self.now) - log_size(earlier)))

    def undone(self, conversion: Conversion) -> Floats:
        return np.sort(conversion.undo(self.now))

    def size_beyond_usual(self, quantiles: Floats) -> float:
        """The logarithm of the factor by which they are larger or smaller than any usual window's, or else 0."""
        low, high = self.usual_log_sizes
        size = float(log_size(quantiles))
        return max(low - size, size - high, 0)

    def median_beyond_usual(self, quantiles: Floats) -> float:
        """How far their median lies outside those of the usual windows, or else 0."""
        low, high = (float(bound[self.position]) for bound in self.evidence.usual_medians)
        return max(low - quantiles[MEDIAN], quantiles[MEDIAN] - high, 0)

    def stretch_error(self, conversion: Conversion) -> float:
        """The logarithm of the factor by which the spread still differs, once the conversion is undone."""
        return abs(float(np.log(spread(self.undone(conversion)) / spread(self.before))))

    def distance(self, quantiles: Floats) -> float:
        """Their mean distance from those of the nearest of the latest windows, in standard deviations."""
        latest = self.evidence.history.latest(self.evidence.past.quantiles, LATEST_WINDOWS)[self.position]
        distances = np.abs(np.vstack([latest, self.before]) - quantiles).mean(1)
        return float(np.nanmin(distances) / spread(self.before))

    @cached_property
    def usual_decimals(self) -> int | None:
        """How many decimals the column's values have, if they are rounded at all."""
        finer = usual_high(self.evidence.past.finer_shares[[self.position]])[0]
        holding_all = DECIMALS[finer <= MAX_USUAL_FINER_SHARE]
        return max(int(holding_all[0]), 0) if len(holding_all) else None

    @cached_property
    def _values(self) -> Floats:
        values = self.evidence.now.common_values[self.position]
        return np.asarray(values[np.abs(values) > 0])

    def restores_digits(self, conversion: Conversion) -> bool:
        """Does undoing it give values that are rounded as the column's were?"""
        decimals, values = self.usual_decimals, conversion.undo(self._values)
        if decimals is None or len(values) < _MIN_VALUES_FOR_DIGITS:
            return False
        largest_in_steps = np.abs(values).max() * 10.0**decimals
        tolerance = min(_CONSTANT_ERROR, _MAX_DIGIT_ERROR / max(largest_in_steps, 1))
        needs_them_all = not is_rounded(values, decimals - 1, tolerance).all()
        return bool(needs_them_all and is_rounded(values, decimals, tolerance).mean() >= _RESTORED_SHARE)

    def misfit(self, conversion: Conversion) -> float:
        """The logarithm of the factor between the window's size, with the conversion undone, and the latest ones'."""
        return abs(float(log_size(self.undone(conversion)) - log_size(self.before)))

"""Finds the change of unit or scale, if any, that explains a numeric column's new values."""

from typing import NamedTuple

import numpy as np

from driftloop.core.data.arrays import Floats
from driftloop.core.incidents import thresholds
from driftloop.core.incidents.context import DiagnosisContext

_QUANTILE_LEVELS = [0.1, 0.25, 0.5, 0.75, 0.9]
_SIGMAS_BETWEEN_DECILES = 2.56  # from the first to the last, in a normal distribution
_POWERS_OF_TEN = (1, 2, 3, 6)


class Conversion(NamedTuple):
    """A linear map: new value = scale * old value + offset."""

    name: str
    scale: float
    offset: float = 0.0


def _both_ways(source: str, target: str, scale: float, offset: float = 0.0) -> list[Conversion]:
    return [
        Conversion(f"{source} to {target}", scale, offset),
        Conversion(f"{target} to {source}", 1 / scale, -offset / scale),
    ]


CONVERSIONS = [
    *_both_ways("Celsius", "Fahrenheit", 1.8, 32),
    *_both_ways("Celsius", "Kelvin", 1, 273.15),
    *_both_ways("Kelvin", "Fahrenheit", 1.8, -459.67),
    *_both_ways("miles", "kilometres", 1.609344),
    *_both_ways("kilograms", "pounds", 2.204623),
    *_both_ways("inches", "centimetres", 2.54),
    *_both_ways("metres", "feet", 3.28084),
    *_both_ways("minutes", "seconds", 60),
    *_both_ways("hours", "seconds", 3600),
    *(Conversion(f"values multiplied by {10**power:,}", 10.0**power) for power in _POWERS_OF_TEN),
    *(Conversion(f"values divided by {10**power:,}", 10.0**-power) for power in _POWERS_OF_TEN),
    Conversion("a flipped sign", -1),
]
_NO_CONVERSION = Conversion("no change", 1)


class _Quantiles(NamedTuple):
    """A column's quantiles in the reference and in the window."""

    reference: Floats
    window: Floats

    @property
    def both_vary(self) -> bool:
        return _width(self.reference) > 0 and _width(self.window) > 0

    @property
    def stretch(self) -> float:
        """How many times wider the window's values are spread."""
        return _width(self.window) / _width(self.reference)

    def error(self, conversion: Conversion) -> float:
        """Their mean distance once the conversion is undone, in the reference's standard deviations."""
        undone = np.sort((self.window - conversion.offset) / conversion.scale)
        reference_sd = _width(self.reference) / _SIGMAS_BETWEEN_DECILES
        return float(np.abs(undone - self.reference).mean() / reference_sd)


def _width(quantiles: Floats) -> float:
    return quantiles[-1] - quantiles[0]


def find_conversion(column: str, context: DiagnosisContext, *, broad_change: bool = False) -> Conversion | None:
    """The conversion that best maps the reference's quantiles onto the window's, if any is convincing.

    In a `broad_change`, when many features have moved, only a gross factor is.
    """
    reference, window = context.reference_profile(column).sketch, context.window_profile(column).sketch
    quantiles = _Quantiles(reference.quantile(_QUANTILE_LEVELS), window.quantile(_QUANTILE_LEVELS))
    if window.count < thresholds.UNITS_MIN_VALUES or not quantiles.both_vary:
        return None

    level_position = context.inputs.index["", column, "rank_mean"]
    level_effect = abs(context.inputs.effect[-1, level_position])
    level_noise = np.nan_to_num(context.inputs.effect_sigma[level_position])
    tolerance = float(np.clip(thresholds.UNITS_TOLERANCE_SIGMAS * level_noise, *thresholds.UNITS_TOLERANCE_RANGE))
    unconverted_error = quantiles.error(_NO_CONVERSION)

    fits = []
    for conversion, penalty in _candidates(quantiles.stretch, tolerance):
        error = quantiles.error(conversion)
        factor = max(abs(conversion.scale), 1 / abs(conversion.scale))
        is_large = level_effect >= thresholds.UNITS_LARGE_EFFECT or factor > thresholds.UNITS_LARGE_FACTOR
        fits_closely = error < tolerance and is_large and not broad_change
        fits_grossly = factor > thresholds.UNITS_GROSS_FACTOR and _fits_roughly(conversion, error, quantiles.stretch)
        beats_no_change = unconverted_error > thresholds.UNITS_MIN_GAIN * min(error, thresholds.UNITS_GAIN_ERROR_CAP)
        if beats_no_change and (fits_closely or fits_grossly):
            fits.append((error + penalty, conversion))
    if not fits:
        return None
    _, best = min(fits)
    return best


def _candidates(stretch: float, tolerance: float) -> list[tuple[Conversion, float]]:
    """The conversions to try, each with a penalty on its error."""
    candidates = [(conversion, 0.0) for conversion in CONVERSIONS]
    narrowest, widest = thresholds.UNITS_UNCHANGED_STRETCH
    if not narrowest < stretch < widest:
        penalty = thresholds.UNITS_UNNAMED_PENALTY * tolerance / thresholds.UNITS_TOLERANCE_RANGE[0]
        candidates.append((Conversion(f"values scaled by {stretch:.3g}", stretch), penalty))
    return candidates


def _fits_roughly(conversion: Conversion, error: float, stretch: float) -> bool:
    least, most = thresholds.UNITS_GROSS_STRETCH_RANGE
    return error < thresholds.UNITS_GROSS_MAX_ERROR and least < stretch / abs(conversion.scale) < most

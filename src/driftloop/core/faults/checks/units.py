"""A change of unit, scale or sign. A season moves a column too, so a mere move is never enough."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from driftloop.core.data.arrays import Bools
from driftloop.core.data.formatting import format_pair
from driftloop.core.faults.checks.base import Check
from driftloop.core.faults.checks.conversions import CONVERSIONS, FLIPPED_SIGN, Conversion
from driftloop.core.faults.checks.precision import follow_precision, gained_decimals, lost_decimals
from driftloop.core.faults.checks.rescaling import Rescaling, log_size
from driftloop.core.faults.evidence import Evidence, spread
from driftloop.core.faults.history import usual_high, usual_low
from driftloop.core.faults.state import Fault
from driftloop.core.profiling.form import MEDIAN

_MIN_VALUES = 5
_MIN_FACTOR = 1.4  # beyond the usual windows, for a change of scale that leaves the digits as they were
_PLAUSIBLE_FACTOR = 2  # beyond the usual windows, once a conversion that restores the digits is undone
_GROSS_FACTOR = 20  # beyond the usual windows; no weather or sale does this to every quantile
_SWINGS = 1.5  # a smaller factor must be this many times the column's usual swing, on a log scale
# A skewed column that shifts looks rescaled. So a factor under the first must also move it by so many standard deviations.
_LARGE_FACTOR = 4
_MIN_SEPARATION = 1.5
_MAX_STRETCH_SHARE = 1 / 3  # of the factor's logarithm may remain in the spread once it is undone
_MAX_STRETCH = 1.5  # the factor that may remain, after a conversion with an offset

# Without the digits to show it, a conversion is named only if undoing it restores the quantiles this closely.
_EXACT_DISTANCE = 0.15  # standard deviations
_EXACT_FACTOR = 1.05


def digits_are_restored(column: Rescaling) -> Conversion | None:
    """Undoing a conversion brings back the column's rounding, and values of a size that it could have."""
    restoring = [conversion for conversion in CONVERSIONS if column.restores_digits(conversion)]
    if not restoring:
        return None
    best = min(restoring, key=lambda each: abs(log_size(column.undone(each)) - log_size(column.before)))
    beyond = column.size_beyond_usual(column.undone(best))
    return best if beyond <= min(np.log(_PLAUSIBLE_FACTOR), column.size_beyond_usual(column.now) + 0.2) else None


def sign_is_flipped(column: Rescaling) -> Conversion | None:
    """A column that always had one sign has the other throughout, or else the exact mirror image of its values."""
    history_low, history_high = column.evidence.history.ranges[column.position]
    low, high = column.evidence.now.extremes[column.position]
    changed_sides = history_low >= 0 >= high or history_high <= 0 <= low
    undone = column.undone(FLIPPED_SIGN)
    if changed_sides and column.size_beyond_usual(undone) <= np.log(_PLAUSIBLE_FACTOR):
        return FLIPPED_SIGN
    return FLIPPED_SIGN if _has_jumped(column) and column.distance(undone) <= _EXACT_DISTANCE else None


def origin_has_moved(column: Rescaling) -> Conversion | None:
    """The column has jumped, and undoing a conversion of temperatures brings back its level and its spread."""
    if not _has_jumped(column):
        return None
    for conversion in sorted(CONVERSIONS, key=lambda each: column.distance(column.undone(each))):
        undone = column.undone(conversion)
        is_back = column.median_beyond_usual(undone) <= _EXACT_DISTANCE * spread(column.before)
        if conversion.offset and is_back and column.stretch_error(conversion) <= np.log(_MAX_STRETCH):
            return conversion if column.distance(undone) <= _EXACT_DISTANCE else conversion._replace(name="")
    return None


def scale_has_jumped(column: Rescaling) -> Conversion | None:
    """Level and spread have changed by one factor, which is far more than the column ever swings by."""
    fitted, evidence = column.fitted, column.evidence
    log_factor, beyond = abs(np.log(fitted.scale)), column.size_beyond_usual(column.now)
    if column.stretch_error(fitted) > _MAX_STRETCH_SHARE * log_factor:
        return None
    if beyond < np.log(_GROSS_FACTOR):
        moved = abs(column.now[MEDIAN] - column.before[MEDIAN])
        is_apart = moved >= _MIN_SEPARATION * max(spread(column.now), spread(column.before))
        is_large = beyond >= np.log(_LARGE_FACTOR) or (is_apart and not evidence.is_broad_change)
        if not is_large or beyond < max(np.log(_MIN_FACTOR), _SWINGS * column.usual_swing):
            return None
    return _named(column) or fitted


CONVERSION_RULES: tuple[Callable[[Rescaling], Conversion | None], ...] = (
    digits_are_restored,
    sign_is_flipped,
    origin_has_moved,
    scale_has_jumped,
)


def _has_jumped(column: Rescaling) -> bool:
    """Is the median further from those of the usual windows than they are from each other, and then some?"""
    low, high = (bound[column.position] for bound in column.evidence.usual_medians)
    return bool(column.median_beyond_usual(column.now) >= high - low + _MIN_SEPARATION * spread(column.before))


def _named(column: Rescaling) -> Conversion | None:
    """The conversion that the fitted factor all but equals, if the column is steady enough to tell."""
    for conversion in CONVERSIONS:
        if conversion.offset or conversion.scale < 0:
            continue
        is_close = abs(np.log(column.fitted.scale / conversion.scale)) <= np.log(_EXACT_FACTOR)
        is_power_of_ten = np.log10(conversion.scale) % 1 == 0
        # The powers of ten are far apart, and far likelier than the factors around them.
        if is_power_of_ten and not column.size_beyond_usual(column.undone(conversion)) and column.usual_swing < 1:
            return conversion
        if is_close and column.distance(column.undone(conversion)) <= _EXACT_DISTANCE:
            return conversion
    return None


def _may_be_rescaled(evidence: Evidence, gained: Bools) -> Bools:
    """A quick screen: the digits have changed, or the size or the median is well outside the usual ones."""
    now, before = evidence.now.quantiles, evidence.latest_quantiles
    sizes, past_sizes = log_size(now), log_size(evidence.past.quantiles)
    size_beyond = np.maximum(usual_low(past_sizes) - sizes, sizes - usual_high(past_sizes))
    low, high = evidence.usual_medians
    median_beyond = np.maximum(low - now[:, MEDIAN], now[:, MEDIAN] - high)
    has_moved = (size_beyond >= np.log(_MIN_FACTOR)) | (median_beyond >= spread(before))
    can_tell = evidence.is_comparable & (evidence.now.sampled >= _MIN_VALUES) & (spread(now) > 0) & (spread(before) > 0)
    return np.asarray(can_tell & (has_moved | gained | lost_decimals(evidence).any(1)))


class Units(Check):
    """One of `CONVERSION_RULES` finds a conversion. The fault's `values` are the latest window's quantiles."""

    name = "units"
    explains = ("recoded", "precision", "impossible", "shuffled")

    def find(self, evidence: Evidence) -> Iterator[Fault]:
        gained = gained_decimals(evidence).any(1)
        for position in np.flatnonzero(_may_be_rescaled(evidence, gained)):
            column = Rescaling(evidence, position)
            if conversion := next(filter(None, (rule(column) for rule in CONVERSION_RULES)), None):
                yield Fault(
                    self.name,
                    evidence.watched.names[position],
                    values=tuple(column.now.tolist()),
                    decimals=column.usual_decimals if gained[position] else None,
                    conversion=conversion.name,
                    scale=conversion.scale,
                    offset=conversion.offset,
                )

    def follow(self, fault: Fault, evidence: Evidence) -> Fault | None:
        """By the digits if they changed. Otherwise it ends with a jump back from the latest window that had it."""
        if fault.decimals is not None:
            return follow_precision(fault, evidence)
        position = evidence.position(fault.column)
        now, broken = evidence.now.quantiles[position], np.array(fault.values)
        if not (evidence.now.sampled[position] >= _MIN_VALUES and spread(now) > 0):
            return fault
        mended = np.sort(Conversion("", fault.scale, fault.offset).undo(broken))
        if fault.offset or fault.scale < 0:
            is_mended = np.abs(now - mended).sum() < np.abs(now - broken).sum()
        else:
            is_mended = abs(log_size(now) - log_size(mended)) < abs(log_size(now) - log_size(broken))
        return None if is_mended else replace(fault, values=tuple(now.tolist()))

    def describe(self, fault: Fault, evidence: Evidence) -> str:
        position = evidence.position(fault.column)
        previous = evidence.history.previous(position)
        verdict = f"it fits {fault.conversion}" if fault.conversion else "its scale has changed"
        if previous is None or np.isnan(previous.columns.means[position]):
            return f"{fault.column} averaged {evidence.now.means[position]:.3g} {evidence.period}; {verdict}."
        before, after = format_pair(previous.columns.means[position], evidence.now.means[position])
        return (
            f"{fault.column} averaged {after} {evidence.period}, "
            f"against {before} {evidence.period_of(previous)}; {verdict}."
        )

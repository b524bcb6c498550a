"""A change of unit, scale or sign. A season moves a column too, so a mere move is never enough."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from driftloop.core.data.arrays import Bools
from driftloop.core.data.formatting import format_pair
from driftloop.core.faults.checks.base import Check
from driftloop.core.faults.checks.conversions import CONVERSIONS, FLIPPED_SIGN, UNCHANGED, Conversion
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
_LARGE_FACTOR = 4  # a skewed column that shifts looks rescaled by less than this
_MIN_SEPARATION = 1.5  # standard deviations, by which a smaller factor must therefore also move the column
_MAX_STRETCH_SHARE = 1 / 3  # of the factor's logarithm may remain in the spread once it is undone
_MAX_STRETCH = 1.5  # the factor that may remain, after a conversion with an offset

# Without the digits to show it, a conversion is named only if undoing it restores the quantiles this closely.
_EXACT_DISTANCE = 0.15  # standard deviations
_EXACT_FACTOR = 1.05
_POWER_OF_TEN_SLACK = 3
_LEAST_FACTOR_TO_ROUND = 10


def digits_are_restored(column: Rescaling) -> Conversion | None:
    """The values' decimals have changed, and undoing a conversion brings them back, at a size that is plausible."""
    if not (column.gained_decimals or column.lost_decimals):
        return None
    # Only a large factor takes decimals away. Undoing any other would merely seem to restore them.
    possible = [each for each in CONVERSIONS if column.gained_decimals or each.scale >= _LEAST_FACTOR_TO_ROUND]
    best = min(filter(column.restores_digits, possible), key=column.misfit, default=None)
    if best is None or column.size_beyond_usual(column.undone(best)) > np.log(_PLAUSIBLE_FACTOR):
        return None
    # Any number with one more decimal is a tenth of a number without it, so then the size must show it too.
    size_shows_it = column.size_beyond_usual(column.now) > 0 and 2 * column.misfit(best) < column.misfit(UNCHANGED)
    return best if size_shows_it or not best.is_power_of_ten else None


def sign_is_flipped(column: Rescaling) -> Conversion | None:
    """A column that always had one sign has the other throughout, or else the exact mirror image of its values."""
    past = column.evidence.past.quantiles[column.position]
    changed_sides = np.nanmin(past) > 0 > column.now.max() or np.nanmax(past) < 0 < column.now.min()
    undone = column.undone(FLIPPED_SIGN)
    if changed_sides and column.size_beyond_usual(undone) <= np.log(_MIN_FACTOR):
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
    if column.stretch_error(fitted) > _MAX_STRETCH_SHARE * log_factor or not column.has_moved_as_a_whole:
        return None
    if beyond < np.log(_GROSS_FACTOR):
        moved = abs(column.now[MEDIAN] - column.before[MEDIAN])
        is_apart = moved >= _MIN_SEPARATION * max(spread(column.now), spread(column.before))
        is_large = beyond >= np.log(_LARGE_FACTOR) or (is_apart and not evidence.is_broad_change)
        if not is_large or column.is_mostly_zero or beyond < max(np.log(_MIN_FACTOR), _SWINGS * column.usual_swing):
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
    """The nearest change of scale, if undoing it restores the quantiles, or a large one restores the digits."""
    nearest = min((each for each in CONVERSIONS if not each.offset and each.scale > 0), key=column.misfit)
    undone = column.undone(nearest)
    if nearest.scale >= _LEAST_FACTOR_TO_ROUND and column.restores_digits(nearest):
        return nearest if column.size_beyond_usual(undone) <= np.log(_EXACT_FACTOR) else None
    # The powers of ten are far apart, and far likelier than the factors around them.
    slack = _POWER_OF_TEN_SLACK if nearest.is_power_of_ten else 1
    is_close = column.misfit(nearest) <= slack * np.log(_EXACT_FACTOR)
    return nearest if is_close and column.distance(undone) <= slack * _EXACT_DISTANCE else None


def _may_be_rescaled(evidence: Evidence, has_other_digits: Bools) -> Bools:
    """A quick screen: the digits or the sign have changed, or the size or the median is far from usual."""
    now, before = evidence.now.quantiles, evidence.latest_quantiles
    sizes, past_sizes = log_size(now), log_size(evidence.past.quantiles)
    size_beyond = np.maximum(usual_low(past_sizes) - sizes, sizes - usual_high(past_sizes))
    low, high = evidence.usual_medians
    median_beyond = np.maximum(low - now[:, MEDIAN], now[:, MEDIAN] - high)
    has_moved = (size_beyond >= np.log(_MIN_FACTOR)) | (median_beyond >= spread(before))
    has_moved |= (now[:, -1] < 0) & (before[:, 0] > 0) | (now[:, 0] > 0) & (before[:, -1] < 0)
    can_tell = evidence.is_comparable & (evidence.now.sampled >= _MIN_VALUES) & (spread(now) > 0) & (spread(before) > 0)
    return np.asarray(can_tell & (has_moved | has_other_digits))


class Units(Check):
    """One of `CONVERSION_RULES` finds a conversion. The fault's `values` are the latest window's quantiles."""

    name = "units"
    explains = ("recoded", "precision", "impossible", "shuffled")

    def find(self, evidence: Evidence) -> Iterator[Fault]:
        gained, lost = (np.asarray(rule(evidence).any(1)) for rule in (gained_decimals, lost_decimals))
        for position in np.flatnonzero(_may_be_rescaled(evidence, gained | lost)).tolist():
            column = Rescaling(evidence, position, gained[position], lost[position])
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
        """Where the digits changed, it lasts while they show it. Otherwise it ends with a jump back."""
        column = Rescaling(evidence, evidence.position(fault.column))
        conversion = Conversion(fault.conversion, fault.scale, fault.offset)
        if fault.decimals is not None and follow_precision(fault, evidence) is None:
            return None
        if not (evidence.now.sampled[column.position] >= _MIN_VALUES and spread(column.now) > 0):
            return None if fault.decimals is None and column.is_usual else fault
        has_jumped_back = column.is_nearer_undone(np.array(fault.values), conversion)
        if fault.decimals is None:
            is_mended = has_jumped_back or column.is_usual
        else:  # a feed that is mended by converting it back may keep its extra decimals
            is_mended = has_jumped_back and column.is_usual and not column.restores_digits(conversion)
        return None if is_mended else replace(fault, values=tuple(column.now.tolist()))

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

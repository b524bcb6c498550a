"""Describes the form of many columns' values at once, from a matrix with a row for each column."""

import numpy as np

from driftloop.core.data.arrays import Bools, Floats, Ints, ratio
from driftloop.core.profiling.form import COMMON_VALUES, DECIMALS, QUANTILE_LEVELS, ColumnForms

_VALUES_TESTED_FOR_DECIMALS = 32
_ARITHMETIC_ERROR = 1e-13  # relative; 0.1 + 0.2 has one decimal
_GOLDEN_RATIO = 0.618033988749895  # its multiples spread evenly, modulo 1


def describe_values(values: Floats, is_numeric: Bools, forms: ColumnForms) -> None:
    """Fill in the fields of `forms` that come from a sample's values, in which NaN is no value."""
    padding = np.full((len(values), COMMON_VALUES), np.nan)  # so that even a tiny sample has that many places
    ordered = np.sort(np.hstack([values, padding]), axis=1)  # NaN sorts last
    counts = np.count_nonzero(~np.isnan(ordered), axis=1)
    repeats = _repeats(ordered)
    commonest = _commonest_places(repeats)
    common_repeats = np.take_along_axis(repeats, commonest, axis=1)
    forms.sampled[:] = counts
    forms.distinct[:] = np.count_nonzero(repeats, axis=1)
    forms.common_values[:] = np.where(common_repeats > 0, np.take_along_axis(ordered, commonest, axis=1), np.nan)
    forms.common_shares[:] = ratio(common_repeats, counts[:, None])

    numbers, counts = ordered[is_numeric], counts[is_numeric]
    highest = np.take_along_axis(numbers, counts[:, None] - 1, axis=1)
    at_extremes = np.column_stack([repeats[is_numeric, 0], np.count_nonzero(numbers == highest, axis=1)])
    forms.extreme_shares[is_numeric] = ratio(at_extremes, counts[:, None])
    levels = np.concatenate([QUANTILE_LEVELS, np.linspace(0, 1, _VALUES_TESTED_FOR_DECIMALS)])
    quantiles, spread_out = np.hsplit(_nonzero_quantiles(numbers, counts, levels), [len(QUANTILE_LEVELS)])
    forms.quantiles[is_numeric] = quantiles
    forms.finer_shares[is_numeric] = _finer_shares(spread_out)


def _repeats(ordered: Floats) -> Ints:
    """At the first place of each distinct value, how many times it occurs; elsewhere 0."""
    is_first = np.ones(ordered.shape, bool)
    is_first[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    firsts = np.flatnonzero(is_first)
    repeats = np.zeros(ordered.size, np.int64)
    repeats[firsts] = np.diff(firsts, append=ordered.size)
    return np.where(np.isnan(ordered), 0, repeats.reshape(ordered.shape))


def _commonest_places(repeats: Ints) -> Ints:
    """Where the commonest values stand, commonest first. Ties are broken evenly over the range of values."""
    tie_breaks = np.arange(repeats.shape[1]) * _GOLDEN_RATIO % 1
    rarity = -(repeats + tie_breaks)
    places = np.argpartition(rarity, COMMON_VALUES - 1, axis=1)[:, :COMMON_VALUES]
    order = np.argsort(np.take_along_axis(rarity, places, axis=1), axis=1)
    return np.take_along_axis(places, order, axis=1)


def _nonzero_quantiles(ordered: Floats, counts: Ints, levels: Floats) -> Floats:
    """Quantiles that are values of the sample, with its zeros left out."""
    negatives = np.count_nonzero(ordered < 0, axis=1)[:, None]
    zeros = np.count_nonzero(ordered == 0, axis=1)[:, None]
    others = counts[:, None] - zeros
    ranks = np.round(levels * np.maximum(others - 1, 0)).astype(np.int64)
    places = np.where(ranks < negatives, ranks, ranks + zeros)
    return np.take_along_axis(ordered, places, axis=1)


def _finer_shares(ordered: Floats) -> Floats:
    """For each of `DECIMALS`, the share of each row's distinct values that need more. One value alone says nothing."""
    is_counted = ~np.isnan(ordered)
    is_counted[:, 1:] &= ordered[:, 1:] != ordered[:, :-1]
    needs_more = ~is_rounded(ordered[:, :, None], DECIMALS) & is_counted[:, :, None]
    counts = is_counted.sum(1)[:, None]
    return np.where(counts > 1, ratio(needs_more.sum(1), counts), np.nan)


def is_rounded(values: Floats, decimals: Ints | int, tolerance: float = _ARITHMETIC_ERROR) -> Bools:
    """Which values have no more decimals than that, within a relative tolerance or as stored in single precision."""
    steps_in_one = 10.0**decimals
    with np.errstate(over="ignore", invalid="ignore"):
        rounded = np.round(values * steps_in_one) / steps_in_one
        is_close = np.abs(values - rounded) <= tolerance * np.abs(values)
        return np.asarray(is_close | (rounded.astype(np.float32) == values))

"""Finds the values on which a window's rows have piled up, and decides which of the piles the world did not make.

The world makes piles too: a group books together, or a price rests on its floor. Those are small, and pass.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from driftloop.core.data.arrays import Bools, Floats, nanmedian
from driftloop.core.data.values import PLACEHOLDER_NUMBERS
from driftloop.core.faults.evidence import Evidence, spread, surprise
from driftloop.core.faults.history import often_reached, usual_high, usual_low
from driftloop.core.faults.watched import PLACEHOLDER_CODES
from driftloop.core.profiling.form import MEDIAN

_MIN_ROWS = 4
_MIN_RISE = 0.1  # in a value's share of the rows
_RANKS = 3  # a pile may stand behind values that are common by nature, such as 0
_SURGE_FACTOR = 3  # a common value, such as a floor of 0, gains rows whenever its column shifts
_PLACEHOLDER_SURGE_FACTOR = 2
_APART_SIGMAS = 0.75  # from the nearest common value; a count's 0 is nearer to its 1, and a temperature's too
_MIN_ROWS_AMONG_NEIGHBOURS = 15  # for a placeholder that does not stand apart
_MIN_DISTINCT = 6  # a column with fewer values in a window holds codes or flags, whose mix is free to change
_MAX_USUAL_BOUND = 0.3  # a value that is the extreme of more of the windows than this is a natural bound

_MIN_SURPRISE = 2.0  # against the highest usual share, so it need not be large
_LEAST_USUAL_SHARE = 0.002
_MIN_LASTING_SURPRISE = 6.0  # of two windows together, against a share that is often reached
_OVERWHELMING_FACTOR = 4  # times the highest usual share
_OVERWHELMING_ROWS = 50  # fewer may be one group, or one spell in a series of readings


@dataclass(frozen=True)
class Pile:
    """A value that has more of a window's rows than is common for such a value."""

    evidence: Evidence
    position: int
    value: float
    share: float
    past_shares: Floats  # of the comparable value in each remembered window, such as the commonest or the highest
    previous_share: float  # of this value in the latest of those, if it was the comparable one

    @property
    def rows(self) -> float:
        return self.share * float(self.evidence.now.sampled[self.position])

    @property
    def usual_share(self) -> float:
        return float(usual_high(self.past_shares[None])[0])

    @property
    def stands_apart(self) -> bool:
        """Is it a level or a hidden number, or a number far from the window's others?"""
        evidence, position = self.evidence, self.position
        if not evidence.watched.is_numeric[position] or evidence.watched.schema.columns[position].hidden:
            return True
        others = np.concatenate([evidence.now.common_values[position], evidence.now.quantiles[position]])
        distances = np.abs(others - self.value)
        nearest = distances[distances > 0].min(initial=np.inf)
        return bool(nearest > _APART_SIGMAS * spread(evidence.latest_quantiles[position]))

    @property
    def is_unusual(self) -> bool:
        usual = max(self.usual_share, _LEAST_USUAL_SHARE)
        is_significant = surprise(self.share, usual, self.evidence.now.sampled[self.position]) >= _MIN_SURPRISE
        return bool(self.share >= usual + _MIN_RISE and is_significant)


def surging_numbers(evidence: Evidence) -> Iterator[Pile]:
    """Numbers that were rare, and now have more rows than the commonest usually have."""
    shares, values = evidence.now.common_shares[:, :_RANKS], evidence.now.common_values[:, :_RANKS]
    past_shares = evidence.past.common_shares[:, :, :_RANKS]
    is_piled = _has_many_numbers(evidence)[:, None] & _is_high(evidence, shares, past_shares)
    for position, rank in np.argwhere(is_piled).tolist():
        value, share = values[position, rank], shares[position, rank]
        if share >= _SURGE_FACTOR * evidence.usual_share_of(position, value):
            previous_share = evidence.past_shares_of(position, value)[evidence.history.latest_place(position)]
            yield Pile(evidence, position, value, share, past_shares[position, :, rank], previous_share)


def surging_placeholders(evidence: Evidence) -> Iterator[Pile]:
    """Numbers such as 0 and levels such as "unknown", beside their own past shares."""
    shares, values = evidence.now.common_shares[:, :_RANKS], evidence.now.common_values[:, :_RANKS]
    is_numeric = evidence.watched.is_numeric
    is_placeholder = np.where(
        is_numeric[:, None], np.isin(values, PLACEHOLDER_NUMBERS), np.isin(values, PLACEHOLDER_CODES)
    )
    is_checked = evidence.has_habits & (_has_many_numbers(evidence) | ~is_numeric)
    is_enough = (shares >= _MIN_RISE) & (shares * evidence.now.sampled[:, None] >= _MIN_ROWS)
    for position, rank in np.argwhere(is_placeholder & is_enough & is_checked[:, None]).tolist():
        value, share = values[position, rank], shares[position, rank]
        past_shares = evidence.past_shares_of(position, value)
        is_new_level = not (is_numeric[position] or (past_shares > 0).any())  # which is a recoding
        if share < _PLACEHOLDER_SURGE_FACTOR * often_reached(past_shares[None])[0] or is_new_level:
            continue
        pile = Pile(evidence, position, value, share, past_shares, past_shares[evidence.history.latest_place(position)])
        low, high = evidence.usual_medians
        # A count that falls gains zeros too, but then its other values fall with them.
        is_alone = low[position] <= evidence.now.quantiles[position, MEDIAN] <= high[position]
        if pile.stands_apart or (is_alone and pile.rows >= _MIN_ROWS_AMONG_NEIGHBOURS):
            yield pile


def crowded_bounds(evidence: Evidence) -> Iterator[Pile]:
    """A window's lowest or highest number, where windows have had many beyond it, as if they were clipped."""
    now, past = evidence.now, evidence.past
    is_checked = evidence.has_habits & _has_many_numbers(evidence)
    is_crowded = _is_high(evidence, now.extreme_shares, past.extreme_shares)
    for position, side in np.argwhere(is_checked[:, None] & is_crowded).tolist():
        bound, share = now.extremes[position, side], now.extreme_shares[position, side]
        deciles = past.quantiles[[position]]
        cuts_off_rows = bound < usual_high(deciles)[0, -1] if side else bound > usual_low(deciles)[0, 0]
        had_it = past.extremes[position, :, side] == bound
        is_natural = had_it.sum() > _MAX_USUAL_BOUND * evidence.history.window_counts[position]
        # In a large window, the sample's extreme may not be the window's.
        if cuts_off_rows and not is_natural and bound in now.common_values[position]:
            past_shares, latest = past.extreme_shares[position, :, side], evidence.history.latest_place(position)
            yield Pile(evidence, position, bound, share, past_shares, past_shares[latest] * had_it[latest])


def _has_many_numbers(evidence: Evidence) -> Bools:
    return evidence.is_comparable & evidence.watched.is_numeric & (nanmedian(evidence.past.distinct.T) >= _MIN_DISTINCT)


def _is_high(evidence: Evidence, shares: Floats, past_shares: Floats) -> Bools:
    return (shares >= often_reached(past_shares) + _MIN_RISE) & (shares * evidence.now.sampled[:, None] >= _MIN_ROWS)


def is_on_a_placeholder(pile: Pile) -> bool:
    """The value is one that feeds write when they have none, and the column hardly had it."""
    if pile.value not in PLACEHOLDER_NUMBERS and pile.evidence.watched.is_numeric[pile.position]:
        return False
    usual = pile.evidence.usual_share_of(pile.position, pile.value)
    is_foreign = pile.stands_apart or (usual == 0 and pile.rows >= _MIN_ROWS_AMONG_NEIGHBOURS)
    return pile.is_unusual and pile.share >= _SURGE_FACTOR * usual and is_foreign


def is_overwhelming(pile: Pile) -> bool:
    """It is several times the size of any usual one."""
    # Until its habits are known, a column may be one of those that are constant within a window.
    may_be_constant = pile.share == 1 and not pile.evidence.has_habits[pile.position]
    is_large = pile.share >= _OVERWHELMING_FACTOR * pile.usual_share and pile.rows >= _OVERWHELMING_ROWS
    return is_large and pile.is_unusual and not may_be_constant


def has_lasted(pile: Pile) -> bool:
    """The window before had a pile on the very same value. A model's output may saturate for that long, in part."""
    evidence, position = pile.evidence, pile.position
    if not evidence.has_habits[position] or (evidence.watched.is_output[position] and pile.share < 1):
        return False
    common = max(often_reached(pile.past_shares[None])[0], _LEAST_USUAL_SHARE)
    of_both = surprise([pile.previous_share, pile.share], common, evidence.now.sampled[position]).sum()
    return bool(pile.previous_share >= common + _MIN_RISE and of_both >= _MIN_LASTING_SURPRISE)


PILE_RULES: tuple[Callable[[Pile], bool], ...] = (is_on_a_placeholder, is_overwhelming, has_lasted)

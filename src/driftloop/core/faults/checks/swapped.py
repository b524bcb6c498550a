"""Two features that have changed places."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations

import numpy as np

from driftloop.core.faults.checks.base import Check
from driftloop.core.faults.evidence import Evidence, spread
from driftloop.core.faults.state import Fault
from driftloop.core.profiling.form import MEDIAN

_MIN_VALUES = 10
_MIN_MOVE = 0.5  # standard deviations beyond the medians of all usual windows
_CLOSER = 4  # each column is this many times nearer to the other's history than to its own
_MAX_NEW_LEVELS = 0.1  # as a share of the rows, for a column to look like a history
_MAX_SUSPECTS = 6  # when more columns have moved at once, it is no swap


def _distance(evidence: Evidence, position: int, like: int) -> float:
    """How far a column's values are from the history of the column `like`, which is of the same kind."""
    if evidence.watched.is_numeric[position]:
        return float(np.abs(evidence.now.quantiles[position] - evidence.latest_quantiles[like]).mean())
    shares = evidence.now.common_shares[position]
    is_new = ~evidence.is_known(like, evidence.now.common_values[position])
    return float(shares[is_new].sum() / shares.sum())


def _looks_like(evidence: Evidence, position: int, other: int) -> bool:
    """Do a column's values fit the other's history, and not its own?"""
    to_other, to_own = _distance(evidence, position, other), _distance(evidence, position, position)
    is_numeric = evidence.watched.is_numeric[position]
    fits = to_other <= (spread(evidence.latest_quantiles[other]) if is_numeric else _MAX_NEW_LEVELS)
    return bool(fits and _CLOSER * to_other < to_own)


def _suspects(evidence: Evidence) -> list[int]:
    """The features whose median is unusual, or whose commonest level no remembered window had."""
    now, (low, high) = evidence.now, evidence.usual_medians
    beyond = np.maximum(low - now.quantiles[:, MEDIAN], now.quantiles[:, MEDIAN] - high)
    has_moved = beyond > _MIN_MOVE * np.minimum(spread(evidence.latest_quantiles), spread(now.quantiles))
    is_levels = ~evidence.watched.is_numeric
    is_seen = evidence.past.common_values[is_levels] == now.common_values[is_levels, None, :1]
    has_moved[is_levels] = ~is_seen.any(axis=(1, 2))
    is_checked = evidence.watched.is_feature & evidence.is_comparable & (now.sampled >= _MIN_VALUES)
    suspects: list[int] = np.flatnonzero(has_moved & is_checked).tolist()
    return suspects if len(suspects) <= _MAX_SUSPECTS and not evidence.is_broad_change else []


class Swapped(Check):
    """Each of two features has left its own history for the other's."""

    name = "swapped"
    explains = ("units", "stuck", "recoded", "precision", "impossible", "shuffled")

    def find(self, evidence: Evidence) -> Iterator[Fault]:
        names, is_numeric = evidence.watched.names, evidence.watched.is_numeric
        for first, second in combinations(_suspects(evidence), 2):
            is_same_kind = is_numeric[first] == is_numeric[second]
            if is_same_kind and _looks_like(evidence, first, second) and _looks_like(evidence, second, first):
                yield Fault(self.name, names[first], partner=names[second])
                yield Fault(self.name, names[second], partner=names[first])

    def follow(self, fault: Fault, evidence: Evidence) -> Fault | None:
        if fault.partner not in evidence.watched.schema.index:
            return None
        pair = evidence.position(fault.column), evidence.position(fault.partner)
        if not (evidence.now.sampled[list(pair)] > 0).all():
            return fault
        as_swapped = _distance(evidence, *pair) + _distance(evidence, *pair[::-1])
        as_mended = sum(_distance(evidence, position, position) for position in pair)
        return replace(fault) if as_swapped < as_mended else None

    def describe(self, fault: Fault, evidence: Evidence) -> str:
        return (
            f"{fault.column} and {fault.partner} seem to be swapped {evidence.period}: "
            "each had the values that are usual for the other."
        )

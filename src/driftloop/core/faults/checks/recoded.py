"""Values that were never seen take over a column whose values usually recur."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from driftloop.core.data.arrays import Bools, Floats, ratio
from driftloop.core.data.formatting import format_share
from driftloop.core.faults.checks.base import Check, follow_share
from driftloop.core.faults.evidence import Evidence
from driftloop.core.faults.history import usual_high, usual_low
from driftloop.core.faults.state import Fault
from driftloop.core.faults.watched import PLACEHOLDER_CODES

# A share of new values is of the rows that have one of the window's commonest values, so a long tail does not count.
_MIN_ROWS = 3
_MIN_TELLTALE_SHARE = 0.05  # for placeholders and respellings, which the world does not produce
_MIN_LEVEL_RISE = 0.3  # over the usual share; a smaller new level is more likely a new product or region
_MIN_TAKEOVER_ROWS = 10
_MIN_NUMBER_ROWS = 30  # fewer may be one cold day's readings
_MIN_NUMBER_SHARE = 0.7
_MAX_USUAL_NUMBER_SHARE = 0.1  # numbers are new more often than this unless they are codes or come from a list
# A column's values come in runs, as weather does, if one value fills some windows and is far from that in others.
_RUN_SHARE = 0.85
_RUN_SWING = 0.3
_NAMED_VALUES = 3


@dataclass(frozen=True)
class NewValues:
    """Those of a window's commonest values in one column that are not known."""

    evidence: Evidence
    position: int
    values: Floats

    @property
    def share(self) -> float:
        return _share_of_common(self.evidence, self.position, self.values)

    @property
    def rows(self) -> float:
        return self.evidence.share_of(self.position, self.values) * float(self.evidence.now.sampled[self.position])

    @property
    def is_levels(self) -> bool:
        return not self.evidence.watched.is_numeric[self.position]

    @property
    def may_be_a_run(self) -> bool:
        """Could they be one spell of something new, such as the first snow, or a new month?"""
        evidence, position = self.evidence, self.position
        if not evidence.has_habits[position]:
            return bool(evidence.watched.is_calendar[position]) or len(self.values) == 1
        top_shares = evidence.past.common_shares[[position], :, 0]
        low, high = usual_low(top_shares)[0], usual_high(top_shares)[0]
        comes_in_runs = low >= 1 or (high >= _RUN_SHARE and high - low >= _RUN_SWING)
        replaces_several = self.share == 1 and len(self.values) > 1 and self.is_levels
        return bool(comes_in_runs and not replaces_several)

    @property
    def usual_share(self) -> float:
        """The highest usual share of a window's values that no earlier remembered window had."""
        past, position = self.evidence.past, self.position
        oldest_first = np.argsort(self.evidence.history.starts[position])[
            -self.evidence.history.window_counts[position] :
        ]
        values, shares = past.common_values[position, oldest_first], past.common_shares[position, oldest_first]
        is_first = np.zeros(values.size, bool)
        is_first[np.unique(values, return_index=True)[1]] = True
        new_shares = ratio((shares * is_first.reshape(values.shape)).sum(1), shares.sum(1))
        settled = new_shares[max(len(new_shares) // 3, 1) :]  # in the first windows, everything is new
        return float(np.nan_to_num(usual_high(settled[None])[0])) if len(settled) else 0.0


def levels_are_telltale(new: NewValues) -> bool:
    """They are placeholders such as "unknown", or known levels in another case."""
    if not new.is_levels:
        return False
    telltale = np.concatenate([PLACEHOLDER_CODES, new.evidence.watched.respellings(new.position)])
    of_telltale = replace(new, values=new.values[np.isin(new.values, telltale)])
    return of_telltale.share >= _MIN_TELLTALE_SHARE and of_telltale.rows >= _MIN_ROWS


def new_levels_take_over(new: NewValues) -> bool:
    """Far more of the rows have new levels than is usual."""
    if not new.is_levels or new.rows < _MIN_TAKEOVER_ROWS or new.share < _MIN_LEVEL_RISE or new.may_be_a_run:
        return False
    return new.share >= new.usual_share + _MIN_LEVEL_RISE


def new_numbers_take_over(new: NewValues) -> bool:
    """Most rows have new numbers, in a column that keeps to a list of them."""
    if new.is_levels or new.rows < _MIN_NUMBER_ROWS or new.share < _MIN_NUMBER_SHARE or new.may_be_a_run:
        return False
    return new.usual_share <= _MAX_USUAL_NUMBER_SHARE


RECODING_RULES: tuple[Callable[[NewValues], bool], ...] = (
    levels_are_telltale,
    new_levels_take_over,
    new_numbers_take_over,
)


def new_values(evidence: Evidence, position: int) -> NewValues:
    common = evidence.now.common_values[position]
    return NewValues(evidence, position, common[~np.isnan(common) & ~evidence.is_known(position, common)])


def _share_of_common(evidence: Evidence, position: int, values: Floats | tuple[float, ...]) -> float:
    is_chosen = np.isin(evidence.now.common_values[position], values)
    shares = evidence.now.common_shares[position]
    return float(ratio(np.where(is_chosen, shares, 0).sum(), shares.sum()))


def _may_have_new_values(evidence: Evidence) -> Bools:
    """A quick screen. Levels need one that the previous window lacked, and numbers must also usually recur."""
    watched, now, past = evidence.watched, evidence.now.common_values, evidence.past.common_values
    previous = evidence.history.latest(past, 1)
    is_changed = ~(now[:, :, None] == previous).any(2) & ~np.isnan(now)
    changed_share = ratio((evidence.now.common_shares * is_changed).sum(1), evidence.now.common_shares.sum(1))
    is_levels = ~watched.is_numeric & (evidence.is_comparable | watched.is_calendar) & (changed_share > 0)
    is_numbers = watched.is_numeric & watched.is_feature & evidence.has_habits & (changed_share >= _MIN_NUMBER_SHARE)
    # The previous window's commonest number is in the history once by itself.
    is_numbers[is_numbers] = np.count_nonzero(past[is_numbers] == previous[is_numbers, :, :1], axis=(1, 2)) > 1
    return np.asarray(is_levels | is_numbers)


class Recoded(Check):
    """Any of `RECODING_RULES` applies."""

    name = "recoded"
    explains = ("precision", "impossible", "shuffled")

    def find(self, evidence: Evidence) -> Iterator[Fault]:
        for position in np.flatnonzero(_may_have_new_values(evidence)).tolist():
            new = new_values(evidence, position)
            if len(new.values) and any(rule(new) for rule in RECODING_RULES):
                yield Fault(self.name, evidence.watched.names[position], new.share, values=tuple(new.values.tolist()))

    def follow(self, fault: Fault, evidence: Evidence) -> Fault | None:
        position = evidence.position(fault.column)
        return follow_share(fault, _share_of_common(evidence, position, fault.values), evidence.now.sampled[position])

    def describe(self, fault: Fault, evidence: Evidence) -> str:
        position, watched = evidence.position(fault.column), evidence.watched
        common = evidence.now.common_values[position]
        values = common[np.isin(common, fault.values)]
        counted = [watched.name_and_rows(position, value, evidence.profile) for value in values]
        names = [name for name, _ in counted if name][:_NAMED_VALUES]
        examples = f" ({', '.join(names)})" if names and not watched.is_sensitive(position) else ""
        rows = sum(rows for _, rows in counted)
        unseen_rows = (
            0 if watched.is_numeric[position] else evidence.profile.counts[0, watched.schema.bins(position)][-1]
        )
        if unseen_rows >= max(rows, 1):
            share = format_share(unseen_rows / evidence.form.rows)
            return f"{fault.column} had values that the reference lacks{examples} in {share} of rows {evidence.period}."
        return f"Several of the commonest values of {fault.column} {evidence.period} were new{examples}."

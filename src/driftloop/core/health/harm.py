"""Harm: the model is lastingly worse than its standard, on all rows or on one group of them."""

from datetime import datetime

import msgspec

from driftloop.core.data.arrays import Floats
from driftloop.core.data.conditions import Condition
from driftloop.core.data.windows import EPOCH, Window
from driftloop.core.health import persistence
from driftloop.core.health.groups import GroupStandards
from driftloop.core.health.measures import MEASURES, Shortfall, ShortfallOf, shortfall_of
from driftloop.core.health.memory import Days, day_length
from driftloop.core.health.sentences import Wording
from driftloop.core.health.standard import Standard
from driftloop.core.performance.label_baseline import LabelBaseline
from driftloop.core.performance.label_totals import span_of

MIN_Z = 3.5  # with the size that harm must also have, chance alone opens far less than one a year
_NOTABLE_Z = 2.0  # enough for a shortfall that raises nothing new
QUOTED_DAYS = 14  # harm is described, and accepted, by at most this many of its newest days
_RELAPSE_DAYS = 28  # harm that comes back within this many has to stay away for longer the next time
_ABSENT_DAYS = 7
_NEVER = Window(EPOCH, EPOCH)


class Harm(msgspec.Struct):
    """Harm that stands."""

    condition: Condition
    measure: str = "loss"  # the one of `MEASURES` by which it is followed


class HarmState(msgspec.Struct):
    """What `HarmCheck` hands from one window to the next."""

    overall: Harm | None = None
    in_group: Harm | None = None  # groups overlap, so only the one that explains the most is reported
    ended: Window = _NEVER  # the rows of the last harm to end; only later ones can open another
    allowances: dict[str, float] = msgspec.field(default_factory=dict)  # see `GroupStandards`

    @property
    def conditions(self) -> list[Condition]:
        return [harm.condition for harm in (self.overall, self.in_group) if harm]


def period_shortfall(measure: str, days: Days, standard: Standard) -> Shortfall:
    """Of these days together, by the figure that a sentence would quote."""
    shortfall = shortfall_of(measure, standard)
    by_batch = shortfall(days.sums.sum(0))
    # A model that tells bad days from good ones ranks a period's rows better than it ranks those of each batch.
    if measure == "roc_auc" and by_batch.size >= persistence.RECOVERED_SIZE:
        return shortfall(days.pooled_sums)
    return by_batch


def notable_shortfall(days: Days, standard: Standard) -> str | None:
    """The first measure by which these days fall short, if not by enough to open harm."""
    for measure in MEASURES:
        shortfall = period_shortfall(measure, days, standard)
        if shortfall.size >= persistence.RECOVERED_SIZE and shortfall.z >= _NOTABLE_Z:
            return measure
    return None


class HarmCheck:
    """One is made for each window in which labels arrive."""

    def __init__(self, state: HarmState, labels: LabelBaseline, standard: Standard, wording: Wording) -> None:
        self._state, self._standard, self._wording = state, standard, wording
        self._groups = GroupStandards(labels, standard, state.allowances)

    def update(self, days: Days) -> None:
        """Move the state on to this window. `days` are those that are fit to judge."""
        state = self._state
        if state.overall:
            state.overall = self._follow(state.overall, days)
        if state.in_group:
            state.in_group = self._follow(state.in_group, days)
        days = days.since(state.ended.end)
        if state.overall or len(days) < persistence.MIN_DAYS:
            return
        if state.in_group is None and (found := self._groups.find_confined(days)):
            group, run = found
            state.in_group = self._open("loss", self._groups.names[group], days, run)
            return
        for measure in MEASURES:
            if run := self._lasting_days(measure, days):
                self._open_overall(measure, days, run)
                return

    def _lasting_days(self, measure: str, days: Days) -> int:
        """For how many days all rows have fallen short by this measure, or 0."""
        standard = self._standard
        # The other measures rest on the few rows of the rarer class, so their swings always count.
        waived = standard.design_effect if measure == "loss" else 1.0
        run = int(persistence.lasting_days(days.sums, shortfall_of(measure, standard), MIN_Z, design_effect=waived))
        return run if run and self._size(measure, "", days[-run:]) >= 1 else 0

    def _open_overall(self, measure: str, days: Days, run: int) -> None:
        """Unless one group explains it, which is then what is reported."""
        state, groups = self._state, self._groups
        group = groups.find_explaining(days[-run:])
        if group is None:
            state.overall = self._open(measure, "", days, run)
        elif state.in_group is None:
            state.in_group = self._open("loss", groups.names[group], days, run)

    def _open(self, measure: str, segment: str, days: Days, run: int) -> Harm:
        daily, shortfall = self._series(measure, segment, days)
        harmed = days[-persistence.days_since_onset(daily, shortfall, run) :]
        return self._describe(measure, segment, harmed, harmed.logged.start)

    def _follow(self, harm: Harm, days: Days) -> Harm | None:
        """The harm as these days show it, or None if it has ended."""
        rows, segment = harm.condition.rows, harm.condition.segment
        if segment not in self._groups.names:
            return None  # a new baseline slices the feature differently
        days = days.since(rows.start)
        if not days:
            return harm
        if segment and self._has_no_rows(segment, days):
            return None
        day = day_length(self._wording.calendar)
        needed = persistence.recovery_days(self._with_relapse(rows), days.starts, day, self._standard.design_effect)
        if not self._has_recovered(harm, days, needed):
            daily, shortfall = self._series(harm.measure, segment, days)
            quoted = days[-QUOTED_DAYS:]
            size, newest_size = self._size(harm.measure, segment, quoted), float(shortfall(daily[-1]).size)
            still_shows = persistence.still_shows(size, newest_size)
            return self._describe(harm.measure, segment, quoted, rows.start) if still_shows else harm
        # Another measure may not be back, as when the loss falls but the ranking is lost.
        without_swings = msgspec.structs.replace(self._standard, design_effect=1.0)
        if not segment and (measure := notable_shortfall(days[-needed:], without_swings)):
            return Harm(harm.condition, measure)
        self._state.ended = self._with_relapse(rows)
        return None

    def _has_recovered(self, harm: Harm, days: Days, needed: int) -> bool:
        if persistence.has_recovered(*self._series(harm.measure, harm.condition.segment, days), needed):
            return True
        # By batch, ROC AUC may stay under a standard that it meets over a long enough period.
        is_long = len(days) >= QUOTED_DAYS or days.starts[0] >= harm.condition.rows.end
        if harm.measure != "roc_auc" or not is_long:
            return False
        return self._size(harm.measure, "", days[-QUOTED_DAYS:]) < persistence.RECOVERED_SIZE

    def _has_no_rows(self, segment: str, days: Days) -> bool:
        """Has the group gone from the logs? It could then never be seen to recover."""
        daily, _ = self._series("loss", segment, days[-_ABSENT_DAYS:])
        return len(daily) == _ABSENT_DAYS and not daily.any()

    def _with_relapse(self, rows: Window) -> Window:
        """The rows of this harm, from the start of the last if it has come back soon after that."""
        ended = self._state.ended
        is_relapse = rows.start - ended.end < _RELAPSE_DAYS * day_length(self._wording.calendar)
        return span_of([ended, rows]) if is_relapse else rows

    def _series(self, measure: str, segment: str, days: Days) -> tuple[Floats, ShortfallOf]:
        """The daily sums of all rows or of a group, and how they are judged."""
        if not segment:
            return days.sums, shortfall_of(measure, self._standard)
        group = self._groups.names.index(segment)
        return days.group_sums[:, group], self._groups.shortfall_of(group)

    def _size(self, measure: str, segment: str, days: Days) -> float:
        """The shortfall of these days together."""
        if not segment:
            return float(period_shortfall(measure, days, self._standard).size)
        daily, shortfall = self._series(measure, segment, days)
        return float(shortfall(daily.sum(0)).size)

    def _describe(self, measure: str, segment: str, days: Days, onset: datetime) -> Harm:
        """Harm that began at `onset`, with the figures of these days."""
        if segment:
            figures = self._groups.figures(self._groups.names.index(segment), days, self._wording)
        else:
            figures = self._wording.overall(measure, days, self._standard)
        condition = Condition(
            kind="harm",
            check="loss",
            column=self._standard.label,
            sentence=f"{figures}.",
            rows=Window(onset, days.logged.end),
            size=self._size(measure, segment, days),
            segment=segment,
        )
        return Harm(condition, measure)

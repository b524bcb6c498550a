"""Harm: the model is lastingly worse than its standard, on all rows or on one group of them."""

from datetime import datetime

import msgspec

from driftloop.core.data.arrays import Floats
from driftloop.core.data.conditions import Condition
from driftloop.core.data.windows import EPOCH, Window
from driftloop.core.health import persistence
from driftloop.core.health.groups import GroupStandards
from driftloop.core.health.measures import MEASURES, ShortfallOf, shortfall_of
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


def notable_shortfall(days: Days, standard: Standard) -> str | None:
    """The first measure by which these days fall short, if not by enough to open harm."""
    for measure in MEASURES:
        shortfall = shortfall_of(measure, standard)(days.sums.sum(0))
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
            if run := int(persistence.lasting_days(days.sums, shortfall_of(measure, self._standard), MIN_Z)):
                self._open_overall(measure, days, run)
                return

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
        if not persistence.has_recovered(*self._series(harm.measure, segment, days), needed):
            quoted = days[-QUOTED_DAYS:]
            still_shows = persistence.still_shows(*self._series(harm.measure, segment, quoted))
            return self._describe(harm.measure, segment, quoted, rows.start) if still_shows else harm
        # Another measure may not be back, as when the loss falls but the ranking is lost.
        if not segment and (measure := notable_shortfall(days[-needed:], self._standard)):
            return Harm(harm.condition, measure)
        self._state.ended = self._with_relapse(rows)
        return None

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

    def _describe(self, measure: str, segment: str, days: Days, onset: datetime) -> Harm:
        """Harm that began at `onset`, with the figures of these days."""
        daily, shortfall = self._series(measure, segment, days)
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
            size=float(shortfall(daily.sum(0)).size),
            segment=segment,
        )
        return Harm(condition, measure)

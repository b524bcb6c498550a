"""Finds broken feeds in a window's features, outputs and volume, whatever the control charts show."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import replace

import numpy as np

from driftloop.core.baseline import Baseline
from driftloop.core.data.conditions import Condition
from driftloop.core.data.windows import Calendar, Window
from driftloop.core.faults import causes
from driftloop.core.faults.checks.registry import CHECKS
from driftloop.core.faults.evidence import Evidence
from driftloop.core.faults.gaps import Gaps
from driftloop.core.faults.history import History
from driftloop.core.faults.loads import Load
from driftloop.core.faults.state import UNDATED, Fault, FeedState
from driftloop.core.faults.watched import WatchedColumns
from driftloop.core.profiling.form import WindowForm
from driftloop.core.profiling.profile import Profile


class FeedChecker:
    """Compares each window's form with that of the latest windows that had no fault in the same column.

    Give it a baseline's windows in order: `check` each, and then `learn` from it unless it was muted or a holiday.
    """

    def __init__(self, baseline: Baseline, calendar: Calendar, sensitive: Collection[str] = ()) -> None:
        """Sentences show no value of the columns in `sensitive`."""
        self._calendar = calendar
        self._watched = WatchedColumns(baseline, sensitive)
        self._history = History(baseline, calendar)
        self._gaps = Gaps(baseline, calendar)
        self._checked: WindowForm | None = None  # the latest window, if it can be learnt
        self.resume(FeedState(), [])

    @property
    def state(self) -> FeedState:
        return FeedState(self._faults, self._accepted, self._history.state, self._gaps.state)

    def resume(self, state: FeedState, forms: Iterable[WindowForm]) -> None:
        """Carry on from a state, of this baseline or an earlier one. `forms` are those of `state.replayed_starts`."""
        self._faults = [
            fault for fault in state.faults if not fault.column or fault.column in self._watched.schema.index
        ]
        self._accepted = state.accepted
        self._gaps.state = state.gaps or self._gaps.state
        self._history.restore(state.history, forms)

    def check(
        self,
        window: Window,
        form: WindowForm | None,
        load_profile: Callable[[], Profile],
        *,
        expected_rows: float = np.nan,
        is_holiday: bool = False,
        schema_breaks: Collection[str] = (),
    ) -> list[Condition]:
        """The faults that hold in a window. One that was stored without a form is checked by its profile.

        `schema_breaks` are the columns that are reported as absent or retyped, and so are not checked here.
        """
        self._checked = form
        form = form or self._watched.baseline.form_reader.read_profile(window, load_profile())
        of_columns = [fault for fault in self._faults if fault.column]
        if form.rows:
            evidence = Evidence(form, self._history, self._watched, self._calendar, load_profile)
            with np.errstate(all="ignore"):  # NaN is unknown, and every comparison with it is rightly false
                of_columns = self._check_columns(of_columns, evidence, schema_breaks)
        self._faults = self._check_rows(form, expected_rows, is_holiday) + of_columns
        return [fault.condition for fault in self._faults]

    def learn(self, raised: Iterable[Condition]) -> None:
        """Learn the window last checked, but for what the conditions that stood say was broken in it."""
        keys = {(condition.check, condition.column) for condition in raised if condition.kind == "fault"}
        self._faults = [fault for fault in self._faults if fault.key in keys]
        form, broken = self._checked, {column for _, column in keys}
        if form is None or not form.rows or any(not fault.column for fault in self._faults):
            return
        is_sound = ~np.isin(self._watched.names, list(broken))
        if causes.outputs_are_spoilt(broken, self._watched):
            is_sound &= ~self._watched.is_output
        self._history.add(form, is_sound)

    def accept(self, condition: Condition) -> None:
        """Take a fault as normal from now on. Neither it nor the way back from it is reported again."""
        key = condition.check, condition.column
        for fault in self._faults:
            if fault.key == key == ("volume", "") and self._gaps.state.due_windows:
                self._gaps.accept(fault.rows)
            elif fault.key == key:
                self._accepted = [*(each for each in self._accepted if each.key != key), fault]
        self._faults = [fault for fault in self._faults if fault.key != key]

    def _check_columns(self, were_open: list[Fault], evidence: Evidence, schema_breaks: Collection[str]) -> list[Fault]:
        """The open faults that still hold, and then the findings that nothing already known explains."""
        window = evidence.form.window
        followed = (fault if fault.column in schema_breaks else _follow(fault, evidence) for fault in were_open)
        faults = list(filter(None, followed))
        earlier_rows = {fault.key: fault.rows for fault in were_open}
        for found in _find(evidence):
            if found.column in schema_breaks or self._is_accepted(found, window) or causes.absorb(faults, found):
                continue
            broken = self._broken_shares(faults, window) | dict.fromkeys(schema_breaks, 1.0)
            if not causes.follows_from_others(found, broken, self._watched):
                # A fault whose signature has changed, such as to another frozen value, is still the same one.
                rows = earlier_rows.get(found.key, window if found.rows == UNDATED else found.rows)
                faults.append(_shown_in(replace(found, rows=rows, first_size=found.size), evidence))
        return faults

    def _broken_shares(self, faults: list[Fault], window: Window) -> dict[str, float]:
        """By column. A fault that has just been accepted still explains what follows from it."""
        just_accepted = [fault for fault in self._accepted if causes.is_being_learnt(fault, window)]
        return {fault.column: fault.size for fault in (*just_accepted, *faults)}

    def _is_accepted(self, found: Fault, window: Window) -> bool:
        """If so, the accepted fault is noted as showing in this window."""
        for place, accepted in enumerate(self._accepted):
            if causes.is_accepted(found, accepted, window):
                if found.check == accepted.check:
                    latest = replace(accepted, rows=Window(accepted.rows.start, window.end))
                    self._accepted = [*self._accepted[:place], latest, *self._accepted[place + 1 :]]
                return True
        return False

    def _check_rows(self, form: WindowForm, expected_rows: float, is_holiday: bool) -> list[Fault]:
        """The faults that have no column. An empty window that is no fault itself leaves them as they were."""
        were_open = {fault.check: fault for fault in self._faults if not fault.column}
        if form.rows:
            self._gaps.end(form.window)
            load = Load(form, self._history.windows, expected_rows, self._calendar)
            lost = None if is_holiday and "volume" not in were_open else load.rows_were_lost()
            found = filter(None, (lost, load.rows_were_repeated("duplicates" in were_open)))
            latest = {fault.check: fault for fault in found if not self._is_accepted(fault, form.window)}
        else:
            stopped = None if is_holiday else self._gaps.extend(form.window, expected_rows)
            latest = were_open | ({"volume": stopped} if stopped else {})
        return [
            replace(fault, rows=Window(were_open.get(check, fault).rows.start, fault.rows.end))
            for check, fault in latest.items()
        ]


def _find(evidence: Evidence) -> list[Fault]:
    """What every check finds. Features come first, since a broken one may explain the outputs."""
    findings = [fault for check in CHECKS.values() for fault in check.find(evidence)]
    return sorted(findings, key=lambda fault: fault.column in evidence.watched.outputs)


def _follow(fault: Fault, evidence: Evidence) -> Fault | None:
    latest = CHECKS[fault.check].follow(fault, evidence)
    return latest if latest is None or latest is fault else _shown_in(latest, evidence)


def _shown_in(fault: Fault, evidence: Evidence) -> Fault:
    """The fault, extended to this window and described as the window shows it."""
    return replace(
        fault,
        rows=Window(fault.rows.start, evidence.form.window.end),
        windows=fault.windows + 1,
        sentence=CHECKS[fault.check].describe(fault, evidence),
    )

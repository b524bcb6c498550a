"""Finds broken feeds in a window's features, outputs and volume, whatever the control charts show."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import replace

import numpy as np

from driftloop.core.baseline import Baseline
from driftloop.core.data.conditions import Condition
from driftloop.core.data.windows import Calendar, Window
from driftloop.core.faults import causes, loads
from driftloop.core.faults.checks.registry import CHECKS
from driftloop.core.faults.evidence import Evidence
from driftloop.core.faults.history import History
from driftloop.core.faults.state import Fault, FeedState, Gap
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
        self._reference_idle_slots, self._normal_gap = loads.reference_gaps(baseline, calendar)
        self._checked: WindowForm | None = None  # the latest window, if it can be learnt
        self.resume(FeedState(), [])

    @property
    def state(self) -> FeedState:
        return FeedState(self._faults, self._accepted, self._history.state, self._gap, sorted(self._idle_slots))

    def resume(self, state: FeedState, forms: Iterable[WindowForm]) -> None:
        """Carry on from a state, of this baseline or an earlier one. `forms` are those of `state.replayed_starts`."""
        self._faults = [fault for fault in state.faults if fault.column in ("", *self._watched.names)]
        self._accepted, self._gap = state.accepted, state.gap
        self._idle_slots = set(self._reference_idle_slots if state.idle_slots is None else state.idle_slots)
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
        of_rows = self._check_load(form, expected_rows, is_holiday) if form.rows else []
        self._faults = of_rows + self._check_gap(form, expected_rows, is_holiday) + of_columns
        return [fault.condition for fault in self._faults]

    def learn(self, raised: Iterable[Condition]) -> None:
        """Learn the window last checked, but for what the conditions that stood say was broken in it."""
        keys = {(condition.check, condition.column) for condition in raised if condition.kind == "fault"}
        self._faults = [fault for fault in self._faults if fault.key in keys]
        form, broken = self._checked, {column for _, column in keys}
        if form is None or "" in broken:
            return
        slot = loads.slot_in_week(form.window, self._calendar)
        if not form.rows:
            was_excused = self._gap.due_windows and loads.logs_have_stopped(
                self._gap, self._normal_gap, form.window, self._calendar
            )
            self._idle_slots |= {slot} if was_excused else set()
            return
        self._idle_slots.discard(slot)
        is_sound = ~np.isin(self._watched.names, list(broken))
        if any(causes.follows_from_others(Fault("stuck", name), broken, self._watched) for name in self._outputs):
            is_sound &= ~self._watched.is_output
        self._history.add(form, is_sound)

    def accept(self, condition: Condition) -> None:
        """Take a fault as normal from now on. Neither it nor the way back from it is reported again."""
        key = condition.check, condition.column
        for fault in self._faults:
            if fault.key == key:
                self._accepted = [*(each for each in self._accepted if each.key != key), fault]
        self._faults = [fault for fault in self._faults if fault.key != key]

    @property
    def _outputs(self) -> list[str]:
        return [self._watched.names[position] for position in np.flatnonzero(self._watched.is_output)]

    def _check_columns(self, were_open: list[Fault], evidence: Evidence, schema_breaks: Collection[str]) -> list[Fault]:
        faults = []
        for fault in were_open:
            latest = fault if fault.column in schema_breaks else CHECKS[fault.check].follow(fault, evidence)
            if latest is not None:
                faults.append(fault if latest is fault else _shown_in(latest, evidence))
        findings = [fault for check in CHECKS.values() for fault in check.find(evidence)]
        # Features come first, since a broken one may explain the outputs.
        findings.sort(key=lambda fault: self._watched.is_output[evidence.position(fault.column)])
        for found in findings:
            if found.column in schema_breaks or self._is_accepted(found, evidence.form.window):
                continue
            for place, known in enumerate(faults):
                if explaining := causes.with_symptom(known, found):
                    faults[place] = explaining
                    break
            else:
                broken = {*schema_breaks, *(fault.column for fault in faults)}
                if not causes.follows_from_others(found, broken, self._watched):
                    start = next((each.rows for each in were_open if each.key == found.key), evidence.form.window)
                    faults.append(_shown_in(replace(found, rows=start, first_size=found.size), evidence))
        return faults

    def _is_accepted(self, found: Fault, window: Window) -> bool:
        """If so, the accepted fault is noted as showing in this window."""
        for place, accepted in enumerate(self._accepted):
            if causes.is_accepted(found, accepted, window):
                if found.check == accepted.check:
                    latest = replace(accepted, rows=Window(accepted.rows.start, window.end))
                    self._accepted = [*self._accepted[:place], latest, *self._accepted[place + 1 :]]
                return True
        return False

    def _check_load(self, form: WindowForm, expected_rows: float, is_holiday: bool) -> list[Fault]:
        were_open = {fault.check: fault for fault in self._faults if not fault.column}
        load = loads.Load(form, self._history.windows, expected_rows, self._calendar)
        lost = None if is_holiday and "volume" not in were_open else load.rows_were_lost()
        faults = []
        for found in filter(None, (lost, load.rows_were_copied(were_open.get("duplicates")))):
            if not self._is_accepted(found, form.window):
                start = were_open.get(found.check, found).rows.start
                faults.append(replace(found, rows=Window(start, form.window.end)))
        return faults

    def _check_gap(self, form: WindowForm, expected_rows: float, is_holiday: bool) -> list[Fault]:
        """In an empty window: whether the logs have stopped, and the faults of whole rows that it cannot judge."""
        if form.rows:
            self._gap = Gap()
            return []
        were_open = {fault.check: fault for fault in self._faults if not fault.column}
        if is_holiday or loads.slot_in_week(form.window, self._calendar) in self._idle_slots:
            return list(were_open.values())
        before, self._gap = self._gap, loads.extend_gap(self._gap, form.window, expected_rows)
        stopped = loads.logs_have_stopped(self._gap, self._normal_gap, form.window, self._calendar)
        is_accepted = any(
            each.check == "volume" and each.rows.start <= self._gap.start < each.rows.end for each in self._accepted
        )
        if stopped and self._gap != before and not is_accepted:
            start = min(were_open.get("volume", stopped).rows.start, stopped.rows.start)
            were_open["volume"] = replace(stopped, rows=Window(start, form.window.end))
        return list(were_open.values())


def _shown_in(fault: Fault, evidence: Evidence) -> Fault:
    """The fault, extended to this window and described as the window shows it."""
    return replace(
        fault,
        rows=Window(fault.rows.start, evidence.form.window.end),
        windows=fault.windows + 1,
        sentence=CHECKS[fault.check].describe(fault, evidence),
    )

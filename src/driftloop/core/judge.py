"""Judges windows in order: charts, then incidents, then the decision."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cached_property

import numpy as np

from driftloop.core.alarms import rows
from driftloop.core.alarms.traffic import normal_gap
from driftloop.core.alarms.verdict import Point, Verdict
from driftloop.core.alarms.watch import Watch
from driftloop.core.baseline import Baseline, LabelBaseline
from driftloop.core.diagnosis.incident import ANSWERED_BY_RETRAINING
from driftloop.core.diagnosis.scene import Condition, Scene, reading
from driftloop.core.diagnosis.tracker import Tracker
from driftloop.core.labels import evidence
from driftloop.core.labels.evidence import Evidence
from driftloop.core.profile import Profile
from driftloop.core.results import MetricRow, SignalRow, Status, ValidationRow
from driftloop.core.retraining.history import IN_FLIGHT, spiral
from driftloop.core.retraining.policy import Decision, Policy
from driftloop.core.retraining.prospect import Prospect
from driftloop.core.series import VOLUME, Readings
from driftloop.core.settings import AlarmSettings
from driftloop.core.windows import Calendar, Window

_LABELS_SHARE = 0.22  # of the budget
_FEW_ROWS = 30


@dataclass(frozen=True)
class Observation:
    """What was measured of one window."""

    window: Window
    rows: int
    readings: Readings
    evidence: Evidence | None
    load_profile: Callable[[], Profile]
    breaks: list[ValidationRow] = field(default_factory=list)
    prospect: Prospect | None = None


@dataclass(frozen=True)
class Judgement:
    status: Status
    reason: str | None
    quiet: bool  # fit to learn limits from
    volume: float  # the level that it was charted against
    decision: Decision
    verdicts: list[tuple[Verdict, set[int]]]  # each with its series that an incident holds to be still off

    @cached_property
    def metrics(self) -> list[MetricRow]:
        unjudged = self.reason if self.status == "not_evaluated" else None
        found = [row for verdict, off in self.verdicts for row in rows.metric_rows(verdict, off, unjudged)]
        # A gap in the logs can be long, and its one fact is the count.
        return (
            found
            if self.verdicts[0][0].readings.sizes.any()
            else [
                r
                for r in found
                if not r.column_name or (r.value is not None and r.metric.startswith(("arrived", "excess")))
            ]
        )

    @property
    def signals(self) -> list[SignalRow]:
        return [row for verdict, _ in self.verdicts for row in rows.signal_rows(verdict)]


def watch_inputs(baseline: Baseline, settings: AlarmSettings, calendar: Calendar) -> Watch:
    # A table gives features their level for good. Outputs on training rows are not what serving will see.
    features = {column.name for column in baseline.reference.grid.columns if column.role == "feature"}
    anchored = np.array([baseline.period is None and one.column in features for one in baseline.series], bool)
    share = _confirming(baseline) * (1 - _LABELS_SHARE if baseline.target.label else 1)
    return Watch(baseline.series, baseline.track, settings, calendar, share, anchored, baseline.live)


def _confirming(baseline: Baseline) -> float:
    """Sequential detectors can turn a near miss into an alarm, and that comes out of the budget."""
    return 0.8 if baseline.reference.setup.sequential else 1.0


class Judge:
    def __init__(
        self, baseline: Baseline, labels: LabelBaseline | None, settings: AlarmSettings, calendar: Calendar,
        policy: Policy, horizon: timedelta, influence: dict[str, float] | None = None,
    ) -> None:  # fmt: skip
        self._baseline, self._labels, self._settings, self._calendar = baseline, labels, settings, calendar
        self._policy, self._horizon, self._influence = policy, horizon, influence or baseline.influence
        self.tracker = Tracker()
        self._inputs = watch_inputs(baseline, settings, calendar)
        self._gaps = normal_gap(baseline.track.values[:, self._inputs.place[VOLUME]])
        share = _confirming(baseline) * _LABELS_SHARE
        self._arrivals = labels and Watch(labels.series, labels.track, settings, calendar, share)

    @property
    def windows_wanted(self) -> tuple[int, int]:
        """How many of the earliest quiet windows the limits would learn from: of any, and of those with labels."""
        return self._inputs.windows_wanted, self._arrivals.windows_wanted if self._arrivals else 0

    def resume(self, tracker: Tracker, quiet: list[Observation], recent: list[tuple[Observation, float]]) -> None:
        """Carry on from a stored window. `recent` are the latest, each with the volume it was charted against."""
        self.tracker = tracker
        self._learn(quiet)
        self._inputs.remember([Point(seen.window, seen.readings, volume) for seen, volume in recent])
        if self._arrivals:
            self._arrivals.remember([point for seen, _ in recent if (point := self._arrived(seen))])

    def _arrived(self, seen: Observation) -> Point | None:
        if self._labels is None or seen.window.end <= self._labels.since:
            return None
        readings = evidence.read(seen.evidence, self._baseline.target, len(self._labels.series))
        return Point(seen.window, readings, stream=seen.evidence.stream if seen.evidence else None)

    def _learn(self, quiet: list[Observation]) -> None:
        self._inputs.learn([(seen.window, seen.readings) for seen in quiet])
        if self._arrivals:
            points = (self._arrived(seen) for seen in quiet if seen.evidence)
            self._arrivals.learn([(point.window, point.readings) for point in points if point])

    def step(self, seen: Observation) -> Judgement:
        tracker, window, volume = self.tracker, seen.window, self.tracker.traffic.level
        muted, delay = self._settings.muted(window), self._labels.delay if self._labels else timedelta(0)
        restarts, labels_restart = tracker.restarts(window.start, self._calendar.size, delay)
        streams = self._baseline.reference.setup.sequential, self._baseline.target.label
        usual = self._inputs.center(Point(window, seen.readings, volume), VOLUME)
        stale = not muted and tracker.traffic.is_stale(seen.rows, usual, self._gaps)
        inputs = self._inputs.judge(Point(window, seen.readings, volume, stale), restarts, *streams)
        arrived = self._arrived(seen)
        labels = None
        if self._arrivals and arrived:
            restarts = {one.column: labels_restart for one in self._arrivals.series} if labels_restart else {}
            labels = self._arrivals.judge(arrived, restarts, *streams)
        scene = Scene(
            window,
            self._calendar,
            self._baseline,
            self._influence,
            inputs,
            labels,
            self._conditions(seen),
            seen.load_profile,
            0.0 if self._settings.textbook else self._settings.min_effect,
        )
        tracker.step(scene, self._horizon)
        self._weigh_retrains(seen)
        still_open = [incident for incident in tracker.incidents if incident.closed is None]
        off = [finding for incident in tracker.incidents for finding in incident.findings if finding.off]
        status, reason = self._status(seen, scene, muted)
        quiet = not (off or muted or still_open)
        if quiet:
            self._learn([seen])
        if not (muted or self._settings.textbook or any(finding.key == VOLUME for finding in off)):
            tracker.traffic.follow(seen.rows, usual, self._calendar.size)
        verdicts = [
            (verdict, {verdict.place[f.key] for f in off if scene.verdict(f) is verdict})
            for verdict in (inputs, labels) if verdict
        ]  # fmt: skip
        decision = self._policy.decide(window, status, reason, still_open, tracker.regret)
        for incident in still_open:
            incident.escalated |= decision == ("escalate", incident.summary, incident.name)
        return Judgement(status, reason, quiet, volume, decision, verdicts)

    def _conditions(self, seen: Observation) -> list[Condition]:
        found = [
            Condition(("", row.column_name, f"{row.suite}:{row.expectation}"), "table", row.reason or "")
            for row in seen.breaks
        ]
        history = [one for one in self._policy.before(seen.window) if one.window_start >= self._policy.fresh_start]
        hurt = [
            i.opened for i in self.tracker.incidents if i.closed is None and i.kind in ANSWERED_BY_RETRAINING and i.hurt
        ]
        if sentence := spiral(history, min(hurt, default=None), self.tracker.regret.overwhelming):
            found.append(Condition(("", self._baseline.target.label or "", "retrains"), "feedback", sentence))
        return found

    def _weigh_retrains(self, seen: Observation) -> None:
        tracker = self.tracker
        for retrain in self._policy.before(seen.window)[-1:]:
            if retrain.window_start >= self._baseline.start and retrain.outcome not in (*IN_FLIGHT, "failed"):
                tracker.regret.answer(retrain.window_start, retrain.outcome == "rejected")
                if (
                    retrain.outcome == "promoted"
                    and retrain.settled_window
                    and retrain.settled_window < seen.window.start
                ):
                    tracker.supersede(retrain.settled_window)
        # A fresh model can learn its way round a broken feed, which is no reason to have one.
        if (
            seen.prospect
            and not tracker.was_faulty(seen.prospect.tested)
            and not self._settings.muted(seen.prospect.tested)
        ):
            tracker.regret.add(seen.prospect)

    def _status(self, seen: Observation, scene: Scene, muted: str | None) -> tuple[Status, str | None]:
        still_open = [incident for incident in self.tracker.incidents if incident.closed is None]
        if not seen.rows:
            return "not_evaluated", "no rows"
        if muted and not seen.breaks:
            return "not_evaluated", f"muted: {muted}"
        if alerting := [incident for incident in still_open if incident.off]:
            return "alert", "; ".join(f"{i.kind}: {', '.join(i.columns[:3]) or 'all rows'}" for i in alerting)
        if seen.rows < _FEW_ROWS and not seen.rows >= reading(scene.inputs, VOLUME)[0] / 2:
            return "not_evaluated", f"too little data: {seen.rows} rows"
        if np.isnan(scene.inputs.z[-1]).all():
            return "not_evaluated", "too few windows so far to set limits"
        notes = []
        if still_open:
            notes.append("back within limits, but an incident is still open")
        near = [v.series[i].column for v in (scene.inputs, scene.labels) if v for i in np.flatnonzero(v.near_miss)]
        if near:
            notes.append(f"close to an alarm: {', '.join(list(dict.fromkeys(name or 'volume' for name in near))[:3])}")
        if blind := self._uncompared(scene.inputs):
            notes.append(f"could not be compared: {', '.join(blind[:3])}")
        if self._labels_stopped(scene):
            notes.append("labels have stopped arriving")
        if notes:
            return "warning", "; ".join(notes)
        if self._inputs.learning:
            return "ok", f"limits are wide: they rest on {self._inputs.windows_learnt} windows so far"
        return "ok", None

    def _uncompared(self, inputs: Verdict) -> list[str]:
        names = [column.name for column in self._baseline.reference.grid.columns]
        return [name for name in names if np.isnan(inputs.readings.values[inputs.place["", name, "psi"]])]

    def _labels_stopped(self, scene: Scene) -> bool:
        if self._labels is None or scene.labels is None or not self._labels.track.windows:
            return False
        delays = self._labels.track.values[:, scene.labels.place["", self._baseline.target.label or "", evidence.DELAY]]
        due = max(self._labels.since, self._baseline.start) + timedelta(hours=float(np.nanmax(np.r_[0, delays])))
        silent = np.isnan(scene.labels.z[-3:]).all() and scene.labels.recent[-3:][0].start > due
        return bool(silent and np.isfinite(delays).mean() > 0.9)

"""Keeps a monitor's history in MLflow, with one current point for each metric of each window.

New windows are added to the run `monitoring`. When a restatement changes a point, that run is replaced by a corrected
copy. Late labels do that on every run, so the copy must stay small: it leaves its older windows to archive runs of a
fixed length, each of which is replaced only if one of its own windows changes.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import timedelta

from driftloop.core.data.windows import EPOCH
from driftloop.store.records import IncidentRecord, WindowRecord
from driftloop.store.store import Store
from driftloop.tracking import metrics
from driftloop.tracking.client import Tracking
from driftloop.tracking.metrics import Content
from driftloop.tracking.runs import Point, Run

_MONITORING_RUN = "monitoring"
_FIRST_STEP_TAG = "driftloop.first_step"  # earlier windows are in archive runs
_LAST_STEP_TAG = "driftloop.last_step"  # no later window has been sent
# A copy of 100 windows takes under a second. Longer archives would be fewer, and slower to correct.
_WINDOWS_PER_ARCHIVE = 100
_MIN_RECENT_WINDOWS = 50  # that `monitoring` keeps, for its charts to show a trend


class History:
    """One monitor's windows, incidents and reports in MLflow. Every method can be repeated after a crash."""

    def __init__(self, tracking: Tracking, store: Store, monitor: str, window_size: timedelta) -> None:
        self._tracking = tracking
        self._store = store
        self._monitor = monitor
        self._size = window_size

    def publish(self, changed: Sequence[WindowRecord]) -> str:
        """Send windows that are new or restated, oldest first. Returns the path of the run in MLflow's pages."""
        with self._tracking.as_service_errors():
            run = self._open(_MONITORING_RUN)
            last_step = run.tags.get(_LAST_STEP_TAG)
            if last_step is not None and self._step(changed[0]) > int(last_step):
                # The tag goes first, so that after a crash these windows are not taken for ones never sent.
                run.set_tags({_LAST_STEP_TAG: str(self._step(changed[-1]))})
                _add(run, self._content(changed, held=set(), changed_steps=set()))
                return run.path
            return self._correct(run, changed).path

    def tag_incidents(self, incidents: Sequence[IncidentRecord]) -> None:
        """Give the run a tag for each incident, in place of any that it has."""
        with self._tracking.as_service_errors():
            self._open(_MONITORING_RUN).set_tags(metrics.incident_tags(incidents))

    def attach_report(self, incident_id: str, report: str) -> None:
        with self._tracking.as_service_errors():
            self._open(_MONITORING_RUN).attach(_report_path(incident_id), report)

    def _correct(self, run: Run, changed: Sequence[WindowRecord]) -> Run:
        """Bring the run, and the archives of any changed windows, into line with the store. Returns the current run."""
        windows = self._store.results.since(None)
        last_step = self._step(windows[-1])
        first_step = int(run.tags.get(_FIRST_STEP_TAG, self._step(windows[0])))
        if first_step > last_step:  # the store has been emptied, and is being filled again
            first_step = self._step(windows[0])
            run.delete_tags([_FIRST_STEP_TAG])
        changed_steps = {self._step(window) for window in changed}
        changed_archives = {step // _WINDOWS_PER_ARCHIVE for step in changed_steps}
        for number, archived in self._by_archive(windows, until=first_step).items():
            if number in changed_archives:
                self._write_archive(number, archived, changed_steps, inherited=set())

        recent = [window for window in windows if self._step(window) >= first_step]
        held = run.points()
        content = self._content(recent, held, changed_steps)
        run.set_tags({_LAST_STEP_TAG: str(last_step)})
        boundary = (last_step - _MIN_RECENT_WINDOWS) // _WINDOWS_PER_ARCHIVE * _WINDOWS_PER_ARCHIVE
        has_grown_long = boundary - self._step(recent[0]) >= _WINDOWS_PER_ARCHIVE
        if held <= content.points or not has_grown_long:
            return _write(run, content, held)

        held_by_archive = defaultdict(set)
        for point in held:
            held_by_archive[point.step // _WINDOWS_PER_ARCHIVE].add(point)
        archives = {
            number: self._write_archive(number, archived, changed_steps, held_by_archive[number])
            for number, archived in self._by_archive(recent, until=boundary).items()
        }
        content = self._content([window for window in recent if self._step(window) >= boundary], held, changed_steps)
        content.tags[_FIRST_STEP_TAG] = str(boundary)
        return _replace(run, content, self._archived_reports(archives))

    def _write_archive(
        self, number: int, windows: list[WindowRecord], changed_steps: set[int], inherited: set[Point]
    ) -> Run:
        """Make an archive hold these windows. `inherited` is what the run that they come from held of them."""
        start = EPOCH + number * _WINDOWS_PER_ARCHIVE * self._size
        run = self._open(f"{_MONITORING_RUN}-from-{start:%Y%m%dT%H%M}")
        held = run.points()
        return _write(run, self._content(windows, held | inherited, changed_steps), held)

    def _content(self, windows: Sequence[WindowRecord], held: set[Point], changed_steps: set[int]) -> Content:
        """What MLflow should have of these windows. Metrics that `retention` has dropped are kept as they are held."""
        results = self._store.results
        before = results.before(windows[0].window_start, 1)
        stored = metrics.headline_points(results, windows)
        content = metrics.content(windows, stored, self._size, previous_action=before[0].action if before else "none")

        with_metrics = {point.window_start for point in stored}
        without = [window for window in windows if window.row_count and window.window_start not in with_metrics]
        expired_steps = {self._step(window) for window in without} - changed_steps
        one_for_each_window = {
            (point.key, point.step): point
            for point in sorted(point for point in held if point.step in expired_steps)
            if metrics.is_headline(point.key)
        }
        content.points.update(one_for_each_window.values())
        return content

    def _by_archive(self, windows: Sequence[WindowRecord], until: int) -> dict[int, list[WindowRecord]]:
        """The windows before a step, by the number of their archive."""
        groups = defaultdict(list)
        for window in windows:
            if self._step(window) < until:
                groups[self._step(window) // _WINDOWS_PER_ARCHIVE].append(window)
        return groups

    def _archived_reports(self, archives: Mapping[int, Run]) -> dict[str, Run]:
        """The report of a closed incident goes to the archive of the window in which it closed."""
        destinations = {}
        for incident in self._store.incidents.all():
            if incident.closed_window is not None:
                number = metrics.step_of(incident.closed_window, self._size) // _WINDOWS_PER_ARCHIVE
                if number in archives:
                    destinations[_report_path(incident.incident_id)] = archives[number]
        return destinations

    def _open(self, key: str) -> Run:
        return Run.open(self._tracking, self._monitor, key)

    def _step(self, window: WindowRecord) -> int:
        return metrics.step_of(window.window_start, self._size)


def _write(run: Run, content: Content, held: set[Point]) -> Run:
    """Make a run hold this content and no other, and return it. It is replaced only if a point has to go."""
    if not held <= content.points:
        return _replace(run, content, moved_reports={})
    run.delete_tags(metrics.decision_tag_names(run.tags) - content.tags.keys())
    _add(run, content._replace(points=content.points - held))
    return run


def _replace(run: Run, content: Content, moved_reports: Mapping[str, Run]) -> Run:
    copy = run.begin_copy(without_tags=metrics.decision_tag_names(run.tags))
    _add(copy, content)
    run.copy_artifacts(moved_reports, default=copy)
    run.delete(replaced_by=copy)
    return copy


def _add(run: Run, content: Content) -> None:
    run.add_points(sorted(content.points))
    run.set_tags(content.tags)
    run.finish()


def _report_path(incident_id: str) -> str:
    return f"reports/{incident_id}.html"

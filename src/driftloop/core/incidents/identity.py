"""Lets an incident keep its name when the windows that opened it are evaluated again."""

from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

from driftloop.core.data.windows import Window
from driftloop.core.incidents.model import Incident


class EarlierIncident(NamedTuple):
    """What an earlier evaluation of the same windows raised."""

    name: str
    opened: datetime
    closed: datetime | None
    start: datetime
    last_off: datetime
    subjects: frozenset[str]  # empty if it was stored without them


def subjects_of(incident: Incident) -> frozenset[str]:
    """What an incident is about. A fault is not the same subject as drift, or as another fault, in its column."""
    return frozenset("|".join((finding.fault, *finding.subject)) for finding in incident.findings)


class IncidentNames:
    """Gives each new incident the name that it had before, or else one that no incident has ever had."""

    def __init__(self, earlier: Iterable[EarlierIncident] = (), taken: Iterable[str] = ()) -> None:
        self._unclaimed = list(earlier)
        self._taken = set(taken)

    def assign(self, opened: list[Incident], window: Window) -> None:
        """Name the incidents that have opened in this window."""
        pairs = [
            (incident, earlier)
            for incident in opened
            for earlier in self._unclaimed
            if _is_same_episode(incident, earlier, window)
        ]
        for incident, earlier in sorted(pairs, key=lambda pair: _likeness(*pair), reverse=True):
            if not incident.earlier_name and earlier in self._unclaimed:
                incident.earlier_name = earlier.name
                self._unclaimed.remove(earlier)
        for incident in opened:
            while not incident.earlier_name and incident.name in self._taken:
                incident.number += 1
            self._taken.add(incident.name)


def _is_same_episode(incident: Incident, earlier: EarlierIncident, window: Window) -> bool:
    """Are they about the same thing, in the same windows or the next?"""
    if not earlier.subjects:
        return incident.name == earlier.name
    had_closed = earlier.closed is not None and earlier.closed < window.start
    overlaps = earlier.start <= window.end and incident.start <= earlier.last_off + (window.end - window.start)
    in_time = earlier.opened == incident.opened or (overlaps and not had_closed)
    return in_time and bool(earlier.subjects & subjects_of(incident))


def _likeness(incident: Incident, earlier: EarlierIncident) -> tuple[bool, bool, int]:
    shared_subjects = len(earlier.subjects & subjects_of(incident))
    return incident.name == earlier.name, incident.opened == earlier.opened, shared_subjects

"""Things that really happened, and that a monitor of these logs must not miss."""

from typing import NamedTuple

import pandas as pd

from benchmarks.real_logs.scoring import day_of


class Event(NamedTuple):
    """An event, and the days within which it must open an incident."""

    name: str
    log: str
    first_day: str
    last_day: str
    columns: tuple[str, ...] = ()  # the incident must blame one of these, if any are given

    def incidents_in(self, evaluated):
        days = pd.date_range(self.first_day, self.last_day)
        opened = [incident for incident in evaluated.incidents if day_of(incident.opened) in days]
        return [incident for incident in opened if not self.columns or set(self.columns) & set(incident.columns)]


_AIRPORTS = ("origin", "destination")
EVENTS = [
    Event("Hurricane Sandy", "bikes", "2012-10-29", "2012-10-31"),
    Event("Readings of 0 K", "metro_gaps", "2014-01-31", "2014-02-02", ("temp",)),
    Event("Ten months without rows", "metro_gaps", "2014-08-08", "2014-08-11"),
    Event("The lockdown of March 2020", "bridge", "2020-03-09", "2020-03-31"),
    Event("Denver nearly closes", "flights", "2001-04-11", "2001-04-12", _AIRPORTS),
    Event("Houston nearly closes", "flights", "2001-06-09", "2001-06-10", _AIRPORTS),
]

"""Takes a monitor back to the present, after an earlier version accepted an `until` in the future.

That run judged windows that had not ended, and left a clock that no later run could pass.
"""

from datetime import datetime

import sqlalchemy as sa

from driftloop.store import tables
from driftloop.store.records import Todo
from driftloop.store.repository import Repository
from driftloop.store.retrains import Retrains
from driftloop.store.tables import baselines, incident_responses, incidents, monitors, profiles

_TABLES_BY_WINDOW = (
    tables.profiles,
    tables.evidence,
    tables.validations,
    tables.suite_results,
    tables.windows,
    tables.metrics,
    tables.signals,
    tables.decisions,
)


class FutureResults(Repository):
    """Removes what was judged too early. Incidents stay, for the evaluate step to find again or withdraw."""

    def remove(self, now: datetime, *, keeps_rows: bool) -> None:
        """Remove every window after the last that has ended and has rows. Those that have ended are then due again.

        With `keeps_rows`, only empty windows go.
        """
        with_rows = self.select(profiles, "window_start", "window_end").where(profiles.c.row_count > 0)
        if not keeps_rows:
            with_rows = with_rows.where(profiles.c.window_end <= now)
        rows = self.database.read(with_rows.order_by(profiles.c.window_start.desc()).limit(1))
        if rows:
            last_start, end = rows[0]
        else:
            first_start = self.fetch_value(self.select(baselines, "starts_at").order_by("baseline"))
            last_start = end = min(first_start or now, now)
        self.execute(
            *(self.delete(table).where(table.c.window_start >= end) for table in _TABLES_BY_WINDOW),
            self._evaluate_again(last_start),
            *self._remove_baselines(end, now),
            *self._bring_back_answers(last_start, end),
            *Retrains(self.database, self.monitor).dates_brought_back(last_start, end, now),
            self.update(monitors).values(clock=end, stale_after=None),
        )

    def _evaluate_again(self, start: datetime) -> sa.Update:
        """So that incidents stand as they did after this window, even if no other is due."""
        is_done = profiles.c.todo.is_(None) | (profiles.c.todo == Todo.RESTATE)
        return self.update(profiles, start).where(is_done, profiles.c.profile.is_not(None)).values(todo=Todo.EVALUATE)

    def _remove_baselines(self, end: datetime, now: datetime) -> list[sa.Executable]:
        """Baselines that have no window left, and label baselines from the future. Runs fit both again when due."""
        is_unused = (baselines.c.starts_at > end) & ((baselines.c.baseline > 1) | (baselines.c.starts_at > now))
        no_labels = {"label_payload": None, "labels_tried": None, "hold_seconds": None, "delay_seconds": None}
        return [
            self.delete(baselines).where(is_unused),
            self.update(baselines).where(baselines.c.labels_tried > end).values(no_labels),
        ]

    def _bring_back_answers(self, last_start: datetime, end: datetime) -> list[sa.Executable]:
        """What was done after a removed window counts as done after the last that remains."""
        opened_earlier = self.select(incidents, "incident_id").where(incidents.c.opened_window < end)
        of_earlier = incident_responses.c.incident_id.in_(opened_earlier)
        opening = self.select(incidents, "opened_window").where(
            incidents.c.incident_id == incident_responses.c.incident_id
        )
        late_responses = self.update(incident_responses).where(incident_responses.c.window_start >= end)
        return [
            late_responses.where(of_earlier).values(window_start=last_start),
            late_responses.where(~of_earlier, opening.exists()).values(window_start=opening.scalar_subquery()),
        ]

"""The validate step's inputs and results."""

import json
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from driftloop.core.data.results import ValidationRow
from driftloop.core.data.series import MetricValues
from driftloop.core.data.windows import Window
from driftloop.store import codec
from driftloop.store.records import Todo
from driftloop.store.repository import Repository, pages
from driftloop.store.tables import profiles, validations


class UnvalidatedWindow(NamedTuple):
    """What the validate step needs of a profiled window."""

    window: Window
    metric_values: MetricValues
    problems: dict[str, str]  # by column: "absent" or "retyped"


class Validations(Repository):
    """Reads the windows that are waiting to be validated, and stores the rows of v_validations."""

    def unvalidated(self, starts: Sequence[datetime]) -> Iterator[UnvalidatedWindow]:
        """These windows, oldest first."""
        columns = self.select(profiles, "window_start", "window_end", "readings", "problems")
        for page in pages(starts):
            for row in self.database.read(columns.where(profiles.c.window_start.in_(page)).order_by("window_start")):
                yield UnvalidatedWindow(
                    window=Window(row.window_start, row.window_end),
                    metric_values=codec.decode(row.readings, MetricValues),
                    problems=json.loads(row.problems),
                )

    def save(self, window_start: datetime, rows: Sequence[ValidationRow]) -> None:
        """Replace a window's results, and send it on to evaluation."""
        with self.database.transaction() as connection:
            connection.execute(self.delete(validations, window_start))
            self.database.insert(connection, validations, self.window_key(window_start), rows)
            connection.execute(self.update(profiles, window_start).values(todo=Todo.EVALUATE))

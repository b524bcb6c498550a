"""What Great Expectations found when it ran the generated suite on a window's sample."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from driftloop.store.repository import Repository
from driftloop.store.tables import suite_results


class SuiteResultRow(NamedTuple):
    """One expectation's result: a row of v_suite_results. It holds counts and shares, never a row's value."""

    column_name: str
    expectation: str
    success: bool
    sample_size: int
    unexpected_count: int | None
    observed: float | None
    tolerance: float | None
    reason: str | None


class SuiteResults(Repository):
    """Stores the rows of v_suite_results. No decision reads them."""

    def checked_columns(self, window_start: datetime) -> set[str]:
        """The columns that have results in a window."""
        query = self.select(suite_results, "column_name").where(suite_results.c.window_start == window_start)
        return {row.column_name for row in self.database.read(query)}

    def save(self, window_start: datetime, rows: Sequence[SuiteResultRow]) -> None:
        """Replace a window's results."""
        with self.database.transaction() as connection:
            connection.execute(self.delete(suite_results, window_start))
            self.database.insert(connection, suite_results, self.window_key(window_start), rows)

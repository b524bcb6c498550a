"""One record for each retrain, keyed by the window whose decision started it."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from driftloop.store.scope import Scope
from driftloop.store.tables import retrains


class Retrains(Scope):
    def all(self) -> Sequence[Any]:
        return self.database.read(self.select(retrains).order_by("window_start"))

    def get(self, window_start: datetime) -> Any:
        return self.one(self.select(retrains).where(retrains.c.window_start == window_start))

    def record(self, window_start: datetime, **values: Any) -> None:
        with self.database.transaction() as connection:
            self.database.upsert(
                connection,
                retrains,
                monitor=self.monitor,
                window_start=window_start,
                updated_at=datetime.now(UTC),
                **values,
            )

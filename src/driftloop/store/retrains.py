"""One record for each retrain, keyed by the window whose decision started it."""

import json
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

import msgspec

from driftloop.core.retraining.feedback import Outcome, Retrain
from driftloop.core.retraining.plan import Plan
from driftloop.store.scope import Scope
from driftloop.store.tables import retrains


class Retrains(Scope):
    def all(self) -> Sequence[Any]:
        return self.database.read(self.select(retrains).order_by("window_start"))

    def get(self, window_start: datetime) -> Any:
        return self.one(self.select(retrains).where(retrains.c.window_start == window_start))

    def history(self) -> tuple[Retrain, ...]:
        return tuple(
            Retrain(r.window_start, r.outcome, r.settled_window, json.loads(r.measures or "{}")) for r in self.all()
        )

    def request(self, window_start: datetime, outcome: Outcome, plan: Plan | None, reason: str) -> None:
        encoded = plan and msgspec.json.encode(plan).decode()
        self.record(window_start, outcome, plan=encoded, reason=reason, requested_at=datetime.now(UTC))

    def record(self, window_start: datetime, outcome: Outcome, **values: Any) -> None:
        values |= {"outcome": outcome, "updated_at": datetime.now(UTC), "published": False}
        with self.database.transaction() as connection:
            self.database.upsert(connection, retrains, monitor=self.monitor, window_start=window_start, **values)

    def mark_reviewed(self, window_start: datetime, until: datetime) -> None:
        with self.database.transaction() as connection:
            connection.execute(self.update(retrains, window_start).values(reviewed_until=until))

    def mark_published(self, window_start: datetime, outcome: Outcome) -> None:
        with self.database.transaction() as connection:
            connection.execute(
                self.update(retrains, window_start).where(retrains.c.outcome == outcome).values(published=True)
            )


def plan_of(record: Any) -> Plan:
    return msgspec.json.decode(record.plan, type=Plan)

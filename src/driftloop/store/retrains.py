"""One record for each retrain, keyed by the window whose decision started it."""

import json
from datetime import UTC, datetime
from typing import NamedTuple, TypedDict, Unpack

import msgspec
import sqlalchemy as sa

from driftloop.core.retraining.feedback import Outcome, Retrain, RetrainMeasures
from driftloop.core.retraining.plan import Plan
from driftloop.errors import InputError
from driftloop.store.database import Query
from driftloop.store.repository import Repository
from driftloop.store.tables import retrains

_FOR_EVER = datetime(9999, 1, 1, tzinfo=UTC)  # the `reviewed_until` of a probation that has ended


class RetrainRecord(NamedTuple):
    """One retrain, from its request to its end. `pipeline.retraining.lifecycle` describes the outcomes."""

    window_start: datetime  # of the decision that asked for it
    outcome: Outcome
    reason: str
    plan: str | None  # a Plan as JSON; None where nothing is gated, or there were too few rows to plan with
    champion_version: str | None
    challenger_version: str | None
    metric: str | None  # the loss that the gate compared
    champion_score: float | None
    challenger_score: float | None
    measures: str | None  # RetrainMeasures as JSON
    requested_at: datetime
    updated_at: datetime
    effective_at: datetime | None  # when the alias last moved, by the logs' clock
    settled_window: datetime | None  # the newest window when it was promoted
    reviewed_until: datetime | None  # how far the promoted model's probation has been checked
    published: bool  # whether MLflow has been sent this outcome

    @property
    def key(self) -> str:
        """The name of the retrain's run in MLflow."""
        return f"retrain-{self.window_start:%Y%m%dT%H%M}"

    @property
    def exactly_requested_at(self) -> datetime:
        """When a retrain that has a plan was asked for, to the microsecond. Earlier releases kept only the second."""
        return self.training_plan().requested_at or self.requested_at

    @property
    def probation_is_over(self) -> bool:
        return self.reviewed_until == _FOR_EVER

    def training_plan(self) -> Plan:
        """The plan, for a retrain that has one."""
        if self.plan is None:
            raise ValueError(f"{self.key} has no plan")
        return msgspec.json.decode(self.plan, type=Plan)


class RetrainDetails(TypedDict, total=False):
    """The fields of a `RetrainRecord` that may be set along with its outcome."""

    reason: str
    plan: str | None
    champion_version: str | None
    challenger_version: str
    metric: str
    champion_score: float | None
    challenger_score: float | None
    measures: str
    requested_at: datetime
    effective_at: datetime
    settled_window: datetime


class Retrains(Repository):
    """A monitor's retrains."""

    def all(self) -> list[RetrainRecord]:
        """Every retrain, oldest first."""
        return self.fetch_all(self._records(), RetrainRecord)

    def get(self, window_start: datetime) -> RetrainRecord | None:
        return self.fetch_first(self._records().where(retrains.c.window_start == window_start), RetrainRecord)

    def require(self, window_start: datetime) -> RetrainRecord:
        """The retrain that this window asked for. It is an `InputError` if there is none."""
        record = self.get(window_start)
        if record is None:
            raise InputError(
                f"{self.monitor} has no retrain request for {window_start}; a monitor's decision makes one"
            )
        return record

    def latest(self, *outcomes: Outcome) -> RetrainRecord | None:
        """The newest retrain with one of these outcomes, or the newest of all if none is given."""
        matching = [record for record in self.all() if not outcomes or record.outcome in outcomes]
        return matching[-1] if matching else None

    def outcomes(self) -> dict[datetime, Outcome]:
        """Each retrain's outcome by its window, oldest first."""
        return {record.window_start: record.outcome for record in self.all()}

    def history(self) -> tuple[Retrain, ...]:
        """Every retrain as the retraining policy sees it."""
        return tuple(
            Retrain(
                window_start=record.window_start,
                outcome=record.outcome,
                settled_window=record.settled_window,
                measures=RetrainMeasures(**json.loads(record.measures or "{}")),
            )
            for record in self.all()
        )

    def dates_brought_back(self, last_start: datetime, end: datetime, now: datetime) -> list[sa.Executable]:
        """Statements that date what followed a window from `end` on as following the one from `last_start`."""
        # A promotion is stamped with the logs' clock, and its row with the real time.
        promoted_at = sa.func.coalesce(retrains.c.updated_at, sa.literal(now, retrains.c.updated_at.type))
        return [
            self.update(retrains).where(retrains.c.effective_at > now).values(effective_at=promoted_at),
            self.update(retrains).where(retrains.c.settled_window >= end).values(settled_window=last_start),
            self.update(retrains).where(retrains.c.reviewed_until > end).values(reviewed_until=end),
        ]

    def write_outcome(self, window_start: datetime, outcome: Outcome, **details: Unpack[RetrainDetails]) -> None:
        """Create or update a record. Only `pipeline.retraining.lifecycle` calls this, once it has checked the move."""
        state = {"outcome": outcome, "updated_at": datetime.now(UTC), "published": False}
        with self.database.transaction() as connection:
            self.database.upsert(connection, retrains, {**self.window_key(window_start), **state, **details})

    def mark_reviewed(self, window_start: datetime, until: datetime) -> None:
        """Record how far a promoted model's probation has been checked."""
        self.execute(self.update(retrains, window_start).values(reviewed_until=until))

    def end_probation(self, window_start: datetime) -> None:
        """Record that a promoted model is not to be checked again, whatever is edited later."""
        self.mark_reviewed(window_start, _FOR_EVER)

    def mark_published(self, window_start: datetime, outcome: Outcome) -> None:
        """Record that MLflow has been sent this outcome, unless the retrain has moved on meanwhile."""
        self.execute(self.update(retrains, window_start).where(retrains.c.outcome == outcome).values(published=True))

    def _records(self) -> Query:
        return self.select(retrains, *RetrainRecord._fields).order_by("window_start")

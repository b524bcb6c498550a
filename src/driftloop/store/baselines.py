"""Baselines, numbered from 1 for each monitor."""

import json
from datetime import datetime, timedelta
from typing import NamedTuple

from driftloop.core import codec
from driftloop.core.baseline import Baseline, LabelBaseline
from driftloop.store.scope import Scope
from driftloop.store.tables import baselines


class BaselineEntry(NamedTuple):
    baseline: int
    fingerprint: str
    starts_at: datetime
    has_labels: bool
    labels_tried: datetime | None
    hold: timedelta
    witnesses: list[str]


class Baselines(Scope):
    def entries(self) -> list[BaselineEntry]:
        columns = ("baseline", "fingerprint", "starts_at", baselines.c.label_payload.is_not(None), "labels_tried")
        rows = self.database.read(self.select(baselines, *columns, "hold_seconds", "witnesses").order_by("baseline"))
        return [
            BaselineEntry(*row[:5], timedelta(seconds=row.hold_seconds or 0), json.loads(row.witnesses)) for row in rows
        ]  # type: ignore[call-arg]

    def load(self, number: int) -> tuple[Baseline, LabelBaseline | None]:
        inputs, labels = self.one(
            self.select(baselines, "payload", "label_payload").where(baselines.c.baseline == number)
        )
        return codec.decode(inputs, Baseline), codec.decode(labels, LabelBaseline) if labels else None

    def add(self, baseline: Baseline, fingerprint: str, origin: str, witnesses: list[str]) -> None:
        start, end = baseline.period or (None, None)
        row = {
            "monitor": self.monitor, "baseline": len(self.entries()) + 1, "fingerprint": fingerprint, "origin": origin,
            "starts_at": baseline.start, "reference_start": start, "reference_end": end, "payload": codec.encode(baseline),
            "witnesses": json.dumps(witnesses),
        }  # fmt: skip
        with self.database.transaction() as connection:
            connection.execute(baselines.insert(), row)

    def add_labels(self, number: int, labels: LabelBaseline | None, tried: datetime) -> None:
        hold = labels and int(labels.hold.total_seconds())
        change = self.update(baselines).where(baselines.c.baseline == number)
        with self.database.transaction() as connection:
            connection.execute(
                change.values(label_payload=labels and codec.encode(labels), labels_tried=tried, hold_seconds=hold)
            )

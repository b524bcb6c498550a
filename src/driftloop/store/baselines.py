"""Baselines, numbered from 1 for each monitor."""

import json
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from driftloop.core.baseline import Baseline
from driftloop.core.performance.label_baseline import LabelBaseline
from driftloop.store import codec
from driftloop.store.database import Database
from driftloop.store.scope import Scope
from driftloop.store.tables import baselines


class BaselineEntry(NamedTuple):
    baseline: int
    fingerprint: str
    starts_at: datetime
    has_labels: bool
    labels_tried: datetime | None
    origin: str
    hold: timedelta
    delay: timedelta
    checksum_columns: list[str]


class Baselines(Scope):
    def __init__(self, database: Database, monitor: str) -> None:
        super().__init__(database, monitor)
        self._loaded: dict[int, tuple[Baseline, LabelBaseline | None]] = {}

    def entries(self) -> list[BaselineEntry]:
        columns = ("baseline", "fingerprint", "starts_at", baselines.c.label_payload.is_not(None), "labels_tried")
        rest = ("origin", "hold_seconds", "delay_seconds", "witnesses")
        return [
            BaselineEntry(*row[:6], *(timedelta(seconds=count or 0) for count in row[6:8]), json.loads(row.witnesses))  # type: ignore[call-arg]
            for row in self.database.read(self.select(baselines, *columns, *rest).order_by("baseline"))
        ]

    def label_delays(self) -> tuple[timedelta, timedelta]:
        """The hold and the usual delay, as last learnt: a new model's labels come as the old one's did."""
        known = ((entry.hold, entry.delay) for entry in reversed(self.entries()) if entry.has_labels)
        return next(known, (timedelta(0), timedelta(0)))

    def load(self, number: int) -> tuple[Baseline, LabelBaseline | None]:
        """Neither part changes once stored, so each is decoded once."""
        baseline, labels = self._loaded.get(number, (None, None))
        row = baselines.c.baseline == number
        baseline = baseline or codec.decode(self.one(self.select(baselines, "payload").where(row))[0], Baseline)
        if labels is None and (payload := self.one(self.select(baselines, "label_payload").where(row))[0]):
            labels = codec.decode(payload, LabelBaseline)
        self._loaded = dict(list(self._loaded.items())[-3:]) | {number: (baseline, labels)}
        return baseline, labels

    def current(self) -> Baseline:
        return self.load(self.entries()[-1].baseline)[0]

    def add(self, baseline: Baseline, fingerprint: str, origin: str, checksum_columns: list[str]) -> None:
        start, end = baseline.period or (None, None)
        row = {
            "monitor": self.monitor,
            "baseline": len(self.entries()) + 1,
            "fingerprint": fingerprint,
            "origin": origin,
            "starts_at": baseline.start,
            "reference_start": start,
            "reference_end": end,
            "payload": codec.encode(baseline),
            "witnesses": json.dumps(checksum_columns),
        }
        with self.database.transaction() as connection:
            connection.execute(baselines.insert(), row)

    def add_labels(self, number: int, labels: LabelBaseline | None, tried: datetime) -> None:
        values: dict[str, Any] = {"labels_tried": tried}
        if labels:
            seconds = {"hold_seconds": labels.hold.total_seconds(), "delay_seconds": labels.delay.total_seconds()}
            values |= {"label_payload": codec.encode(labels)} | {name: int(count) for name, count in seconds.items()}
        with self.database.transaction() as connection:
            connection.execute(self.update(baselines).where(baselines.c.baseline == number).values(values))

"""Baselines, numbered from 1 for each monitor."""

import json
from datetime import datetime, timedelta
from typing import NamedTuple

from driftloop.core.baseline import Baseline
from driftloop.core.performance.label_baseline import LabelBaseline
from driftloop.store import codec
from driftloop.store.database import Database, Row
from driftloop.store.records import BaselineRecord, LabelDelays, Origin
from driftloop.store.repository import Repository
from driftloop.store.tables import baselines

# A run seldom spans more baselines than this, and a decoded one can take many megabytes.
_CACHED_BASELINES = 4


class LoadedBaseline(NamedTuple):
    """A decoded baseline, with its label baseline once enough labels have arrived to fit one."""

    baseline: Baseline
    labels: LabelBaseline | None


class Baselines(Repository):
    """Stores and loads a monitor's baselines."""

    def __init__(self, database: Database, monitor: str) -> None:
        super().__init__(database, monitor)
        self._cache: dict[int, LoadedBaseline] = {}

    def all(self) -> list[BaselineRecord]:
        """Every baseline's record, oldest first."""
        query = self.select(
            baselines,
            "baseline",
            "fingerprint",
            "origin",
            "starts_at",
            "reference_start",
            baselines.c.label_payload.is_not(None).label("has_labels"),
            "labels_tried",
            "hold_seconds",
            "delay_seconds",
            "witnesses",
        )
        return [_to_record(row) for row in self.database.read(query.order_by("baseline"))]

    def label_delays(self) -> LabelDelays:
        """The delays that were last learnt, or zero. A new model's labels arrive as the old one's did."""
        for record in reversed(self.all()):
            if record.has_labels:
                return LabelDelays(record.hold, record.delay)
        return LabelDelays(timedelta(0), timedelta(0))

    def load(self, number: int) -> LoadedBaseline:
        """Decode a baseline. Neither part changes once it is stored, so both are cached."""
        baseline, labels = self._cache.pop(number, (None, None))
        if baseline is None:
            baseline = codec.decode(self._blob(number, "payload"), Baseline)
        if labels is None:
            labels = codec.decode_optional(self._blob(number, "label_payload"), LabelBaseline)
            if labels and labels.estimator.fitted_with:
                earlier = self.load(labels.estimator.fitted_with).baseline
                labels = labels.with_estimator_schema(earlier.reference.schema)
        self._cache[number] = LoadedBaseline(baseline, labels)
        if len(self._cache) > _CACHED_BASELINES:
            least_recently_used = next(iter(self._cache))
            del self._cache[least_recently_used]
        return self._cache[number]

    def current(self) -> Baseline:
        """The newest baseline. There must be one."""
        return self.load(self.all()[-1].number).baseline

    def add(self, baseline: Baseline, fingerprint: str, origin: Origin, checksum_columns: list[str]) -> None:
        """Store a baseline under the next number."""
        period = baseline.period
        row = {
            "monitor": self.monitor,
            "baseline": len(self.all()) + 1,
            "fingerprint": fingerprint,
            "origin": str(origin),
            "starts_at": baseline.start,
            "reference_start": period.start if period else None,
            "reference_end": period.end if period else None,
            "payload": codec.encode(baseline),
            "witnesses": json.dumps(checksum_columns),
        }
        self.execute(baselines.insert().values(row))

    def add_labels(self, number: int, labels: LabelBaseline | None, tried: datetime) -> None:
        """Record an attempt to fit a baseline's label baseline, and store the result if there is one."""
        values: dict[str, object] = {"labels_tried": tried}
        if labels:
            values["label_payload"] = codec.encode(labels.with_estimator_schema(None))
            values["hold_seconds"] = int(labels.hold.total_seconds())
            values["delay_seconds"] = int(labels.delay.total_seconds())
        self.execute(self.update(baselines).where(baselines.c.baseline == number).values(values))

    def _blob(self, number: int, column: str) -> bytes:
        """A baseline's encoded part, which is empty if it has not been stored."""
        return self.fetch_value(self.select(baselines, column).where(baselines.c.baseline == number)) or b""


def _to_record(row: Row) -> BaselineRecord:
    return BaselineRecord(
        number=row.baseline,
        fingerprint=row.fingerprint,
        origin=Origin.parse(row.origin),
        starts_at=row.starts_at,
        reference_start=row.reference_start,
        has_labels=row.has_labels,
        labels_tried=row.labels_tried,
        hold=timedelta(seconds=row.hold_seconds or 0),
        delay=timedelta(seconds=row.delay_seconds or 0),
        checksum_columns=json.loads(row.witnesses),
    )

"""What the scans found, and what is still to be done about each window.

A window's `todo` goes from `validate` to `evaluate` to NULL. New labels alone set it to `restate`.
"""

import json
from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import partial, reduce
from typing import Any, NamedTuple

import pyarrow as pa
import sqlalchemy as sa

from driftloop.core.data.results import MetricRow, ValidationRow
from driftloop.core.data.series import MetricValues
from driftloop.core.data.windows import Window
from driftloop.core.evaluator import WindowMeasurement
from driftloop.core.performance.arrived_labels import ArrivedLabels
from driftloop.core.profiling.profile import Profile
from driftloop.core.retraining.probe import RetrainProbe
from driftloop.store import codec
from driftloop.store.scope import Scope
from driftloop.store.tables import evidence, profiles, validations

PAGE = 100


class Inputs(NamedTuple):
    profile: Profile
    metric_values: MetricValues
    problems: dict[str, str]  # by column: absent, or retyped
    sample: pa.Table | None  # kept only until the user's suite has seen it
    probe: RetrainProbe | None


class Labels(NamedTuple):
    labelled: int
    rows: list[MetricRow]
    evidence: dict[datetime, ArrivedLabels]


class Measurements(Scope):
    def end(self) -> datetime | None:
        row = self.one(self.select(profiles, "window_end").order_by(profiles.c.window_start.desc()))
        return row[0] if row else None

    def since(self, moment: datetime) -> Sequence[Any]:
        columns = ("window_start", "window_end", "baseline", "row_count", "rows_census", "labels_census")
        return self.database.read(
            self.select(profiles, *columns).where(profiles.c.window_start >= moment).order_by("window_start")
        )

    def save(
        self, window: Window, baseline: int, census: tuple[str, str], inputs: Inputs | None, labels: Labels | None
    ) -> None:
        """With no inputs, only the labels of a window already saved are restated."""
        values: dict[str, Any] = {"labels_census": census[1]}
        if labels:
            values |= {"labelled_count": labels.labelled, "outcomes": codec.encode(labels.rows)}
        with self.database.transaction() as connection:
            if inputs is None:
                todo = sa.func.coalesce(profiles.c.todo, "restate")
                connection.execute(self.update(profiles, window.start).values(todo=todo, **values))
            else:
                self.database.upsert(
                    connection, profiles, monitor=self.monitor, window_start=window.start, window_end=window.end,
                    baseline=baseline, row_count=int(inputs.profile.rows[0]), rows_census=census[0], todo="validate",
                    problems=json.dumps(inputs.problems), profile=codec.encode(inputs.profile.for_storage()),
                    readings=codec.encode(inputs.metric_values), sample=_to_bytes(inputs.sample),
                    prospect=inputs.probe and codec.encode(inputs.probe), **values,
                )  # fmt: skip
            if labels:
                self._save_evidence(connection, window, labels.evidence)

    def _save_evidence(self, connection: sa.Connection, window: Window, cells: dict[datetime, ArrivedLabels]) -> None:
        """A window whose evidence changes after it was judged is judged again."""
        stored = connection.execute(
            self.select(evidence, "counted_in", "payload").where(evidence.c.window_start == window.start)
        )
        old = {moment: codec.decode(payload, ArrivedLabels) for moment, payload in stored}
        changed = [m for m in old.keys() | cells.keys() if not (m in old and m in cells and old[m].same(cells[m]))]
        if not changed:
            return
        connection.execute(self.delete(evidence, window.start).where(evidence.c.counted_in.in_(changed)))
        shared = {"monitor": self.monitor, "window_start": window.start}
        if rows := [
            shared | {"counted_in": m, "payload": codec.encode(cells[m].for_storage())} for m in changed if m in cells
        ]:
            connection.execute(evidence.insert(), rows)
        self._reopen(connection, profiles.c.window_start.in_(changed))

    def _reopen(self, connection: sa.Connection, which: sa.ColumnElement[bool]) -> None:
        judged = profiles.c.todo.is_(None) | (profiles.c.todo == "restate")
        connection.execute(self.update(profiles).where(which, judged).values(todo="evaluate"))

    def reopen_from(self, moment: datetime) -> None:
        with self.database.transaction() as connection:
            self._reopen(connection, profiles.c.window_start >= moment)

    def waiting(self, todo: str) -> Sequence[Any]:
        query = self.select(profiles, "window_start", "baseline", "todo").where(sa.text("todo IS NOT NULL"))
        return self.database.read(query.where(profiles.c.todo == todo).order_by("window_start"))

    def pages(self, starts: Sequence[datetime], *columns: str) -> Iterator[Sequence[Any]]:
        for first in range(0, len(starts), PAGE):
            query = self.select(profiles, "window_start", "window_end", "row_count", *columns)
            yield self.database.read(
                query.where(profiles.c.window_start.in_(starts[first : first + PAGE])).order_by("window_start")
            )

    def unvalidated(
        self, starts: Sequence[datetime]
    ) -> Iterator[tuple[Window, MetricValues, dict[str, str], pa.Table | None]]:
        for page in self.pages(starts, "readings", "problems"):
            for row in page:
                sample = self.one(self.select(profiles, "sample").where(profiles.c.window_start == row.window_start))[0]
                table = pa.ipc.open_stream(sample).read_all() if sample else None
                yield (
                    Window(row.window_start, row.window_end),
                    codec.decode(row.readings, MetricValues),
                    json.loads(row.problems),
                    table,
                )

    def save_validation(self, window: Window, rows: list[ValidationRow]) -> None:
        with self.database.transaction() as connection:
            connection.execute(self.delete(validations, window.start))
            self.database.insert(connection, validations, {"monitor": self.monitor, "window_start": window.start}, rows)
            connection.execute(self.update(profiles, window.start).values(todo="evaluate", sample=None))

    def skip_validation(self) -> None:
        with self.database.transaction() as connection:
            connection.execute(self.update(profiles).where(profiles.c.todo == "validate").values(todo="evaluate"))

    def window_measurements(self, starts: Sequence[datetime], baseline: int) -> Iterator[WindowMeasurement]:
        for page in self.pages(starts, "readings", "prospect"):
            moments = [row.window_start for row in page]
            same_baseline = (profiles.c.monitor == evidence.c.monitor) & (
                profiles.c.window_start == evidence.c.window_start
            )
            cells = self.database.read(
                self.select(evidence, "counted_in", "payload")
                .join(profiles, same_baseline & (profiles.c.baseline == baseline))
                .where(evidence.c.counted_in.in_(moments))
                .order_by(evidence.c.window_start)
            )
            breaks = self.database.read(
                self.select(validations, *ValidationRow._fields, "window_start")
                .where(validations.c.window_start.in_(moments), validations.c.reason.is_not(None))
                .order_by("suite", "expectation", "column_name")
            )
            for row in page:
                start = row.window_start
                arrived = [codec.decode(payload, ArrivedLabels) for moment, payload in cells if moment == start]
                yield WindowMeasurement(
                    Window(start, row.window_end), row.row_count, codec.decode(row.readings, MetricValues),
                    reduce(ArrivedLabels.merge, arrived) if arrived else None, partial(self.profile, start),
                    [ValidationRow(*broken[:-1]) for broken in breaks if broken.window_start == start],
                    row.prospect and codec.decode(row.prospect, RetrainProbe),
                )  # fmt: skip

    def profile_on(self, baseline: int, start: datetime) -> Profile | None:
        row = self.one(
            self.select(profiles, "profile").where(profiles.c.window_start == start, profiles.c.baseline == baseline)
        )
        return codec.decode(row[0], Profile) if row and row[0] else None

    def profile(self, start: datetime) -> Profile:
        return codec.decode(
            self.one(self.select(profiles, "profile").where(profiles.c.window_start == start))[0], Profile
        )


def _to_bytes(table: pa.Table | None) -> bytes | None:
    if table is None:
        return None
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")) as writer:
        writer.write_table(table)
    return bytes(sink.getvalue())

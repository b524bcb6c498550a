"""What the profile step measured in each window, and which step the window is waiting for."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial, reduce
from typing import NamedTuple

import sqlalchemy as sa

from driftloop.core.data.results import MetricRow, ValidationRow
from driftloop.core.data.series import MetricValues
from driftloop.core.data.windows import Window
from driftloop.core.measurement import WindowMeasurement
from driftloop.core.performance.arrived_labels import ArrivedLabels
from driftloop.core.profiling.form import WindowForm
from driftloop.core.profiling.profile import Profile
from driftloop.core.retraining.probe import RetrainProbe
from driftloop.store import codec
from driftloop.store.database import Query, Row
from driftloop.store.records import Checksums, ProfileRecord, Todo
from driftloop.store.repository import Repository, pages
from driftloop.store.tables import IS_WAITING, evidence, profiles, suite_results, validations


class InputMeasurement(NamedTuple):
    """What was measured from a window's features and outputs."""

    profile: Profile
    metric_values: MetricValues
    problems: dict[str, str]  # by column: "absent" or "retyped"
    probe: RetrainProbe | None
    form: WindowForm | None = None


@dataclass(frozen=True)
class _Readings(MetricValues):
    """What evaluation replays, which retention therefore never drops. It can be decoded as `MetricValues` too."""

    form: WindowForm | None = None


@dataclass(frozen=True)
class _FormOnly:
    """Decodes `_Readings` without unpacking the metric values."""

    form: WindowForm | None = None


class LabelMeasurement(NamedTuple):
    """What was measured from a window's labels."""

    labelled_count: int
    metric_rows: list[MetricRow]
    arrivals: dict[datetime, ArrivedLabels]  # by the start of the window in which the labels count as arrived


class Measurements(Repository):
    """Stores each window's measurements, and hands them to the later steps. Lists are oldest first."""

    def profiled_until(self) -> datetime | None:
        """The end of the newest profiled window, if there is one."""
        end: datetime | None = self.fetch_value(
            self.select(profiles, "window_end").order_by(profiles.c.window_start.desc())
        )
        return end

    def profiled_since(self, moment: datetime) -> list[ProfileRecord]:
        """The profiled windows that start at or after a time."""
        return self._records(profiles.c.window_start >= moment)

    def find(self, window_start: datetime) -> ProfileRecord | None:
        """The profiled window that starts at a time, if there is one."""
        return next(iter(self._records(profiles.c.window_start == window_start)), None)

    def schema_problems(self) -> dict[datetime, dict[str, str]]:
        """The columns that were absent or retyped in each window that had any, by the window's start."""
        query = self.select(profiles, "window_start", "problems").where(profiles.c.problems != "{}")
        return {row.window_start: json.loads(row.problems) for row in self.database.read(query)}

    def waiting(self, todo: Todo) -> list[ProfileRecord]:
        """The windows that are waiting for a step."""
        return self._records(sa.and_(IS_WAITING, profiles.c.todo == todo))

    def save_window(
        self,
        window: Window,
        baseline: int,
        checksums: Checksums,
        inputs: InputMeasurement,
        labels: LabelMeasurement | None,
        *,
        has_new_rows: bool = True,
    ) -> None:
        """Store a new or restated window, which then waits to be validated.

        Without `labels`, what was stored of them stays. If it has new rows, the suite results of its old ones go.
        """
        row = self.window_key(window.start) | {
            "window_end": window.end,
            "baseline": baseline,
            "row_count": int(inputs.profile.rows[0]),
            "rows_census": checksums.rows,
            "todo": Todo.VALIDATE,
            "problems": json.dumps(inputs.problems),
            "profile": codec.encode(inputs.profile.for_storage()),
            "readings": codec.encode(_Readings(**vars(inputs.metric_values), form=inputs.form)),
            "prospect": None if inputs.probe is None else codec.encode(inputs.probe),
        }
        with self.database.transaction() as connection:
            # The same rows have another checksum once the log has moved to another format.
            if has_new_rows and connection.scalar(self._profile_query(window.start)) != row["profile"]:
                connection.execute(self.delete(suite_results, window.start))
            self.database.upsert(connection, profiles, row | _label_columns(checksums, labels))
            if labels:
                self._save_arrivals(connection, window, labels.arrivals)

    def save_labels(self, window: Window, checksums: Checksums, labels: LabelMeasurement | None) -> None:
        """Update a stored window of which only the labels have changed. It then waits at least to be restated."""
        values = _label_columns(checksums, labels) | {"todo": sa.func.coalesce(profiles.c.todo, Todo.RESTATE.value)}
        with self.database.transaction() as connection:
            connection.execute(self.update(profiles, window.start).values(values))
            if labels:
                self._save_arrivals(connection, window, labels.arrivals)

    def save_checksums(self, checksums: Mapping[Window, Checksums]) -> None:
        """Replace the checksums of stored windows that have not changed."""
        updates = [
            self.update(profiles, window.start).values(rows_census=each.rows, labels_census=each.labels)
            for window, each in checksums.items()
        ]
        if updates:
            self.execute(*updates)

    def find_probe(self, window: Window) -> RetrainProbe | None:
        """The probe that is stored with a window, if there is one."""
        query = self.select(profiles, "prospect").where(profiles.c.window_start == window.start)
        return codec.decode_optional(self.fetch_value(query), RetrainProbe)

    def save_probe(self, window: Window, probe: RetrainProbe) -> None:
        """Replace a stored window's probe. If that changes it, the window is evaluated again."""
        if self.find_probe(window) == probe:
            return
        with self.database.transaction() as connection:
            connection.execute(self.update(profiles, window.start).values(prospect=codec.encode(probe)))
            connection.execute(self._reopen(profiles.c.window_start == window.start))

    def reopen_from(self, moment: datetime) -> None:
        """Have the evaluated windows that start at or after a time evaluated again."""
        self.execute(self._reopen(profiles.c.window_start >= moment))

    def skip_validation(self) -> None:
        """Send the windows that are waiting to be validated straight on to evaluation."""
        self.execute(self.update(profiles).where(profiles.c.todo == Todo.VALIDATE).values(todo=Todo.EVALUATE))

    def window_measurements(self, starts: Sequence[datetime], baseline: int) -> Iterator[WindowMeasurement]:
        """These windows as the evaluator takes them. A profile is loaded only if the evaluator asks for it."""
        columns = self.select(profiles, "window_start", "window_end", "row_count", "readings", "prospect")
        for page in pages(starts):
            rows = self.database.read(columns.where(profiles.c.window_start.in_(page)).order_by("window_start"))
            arrival_blobs = self._arrival_blobs(page, baseline)
            schema_breaks = self._schema_breaks(page)
            for row in rows:
                arrivals = [codec.decode(blob, ArrivedLabels) for blob in arrival_blobs[row.window_start]]
                readings = codec.decode(row.readings, _Readings)
                yield WindowMeasurement(
                    window=Window(row.window_start, row.window_end),
                    rows=row.row_count,
                    metric_values=readings,
                    arrived_labels=reduce(ArrivedLabels.merge, arrivals) if arrivals else None,
                    load_profile=partial(self._profile, row.window_start),
                    schema_breaks=schema_breaks[row.window_start],
                    probe=codec.decode_optional(row.prospect, RetrainProbe),
                    form=readings.form,
                )

    def forms(self, starts: Sequence[datetime]) -> list[WindowForm]:
        """The forms of those of these windows that have one, whichever baseline they were measured on."""
        forms = []
        for page in pages(starts):
            query = self.select(profiles, "readings").where(profiles.c.window_start.in_(page)).order_by("window_start")
            forms += [codec.decode(row.readings, _FormOnly).form for row in self.database.read(query)]
        return [form for form in forms if form]

    def find_profile(self, baseline: int, window_start: datetime) -> Profile | None:
        """A window's profile, unless it was made on another baseline or retention has dropped it."""
        query = self._profile_query(window_start).where(profiles.c.baseline == baseline)
        return codec.decode_optional(self.fetch_value(query), Profile)

    def _profile(self, window_start: datetime) -> Profile:
        return codec.decode(self.fetch_value(self._profile_query(window_start)), Profile)

    def _profile_query(self, window_start: datetime) -> Query:
        return self.select(profiles, "profile").where(profiles.c.window_start == window_start)

    def _records(self, condition: sa.ColumnElement[bool]) -> list[ProfileRecord]:
        counts_and_checksums = ("row_count", "labelled_count", "rows_census", "labels_census")
        query = self.select(profiles, "window_start", "window_end", "baseline", *counts_and_checksums)
        return [_to_record(row) for row in self.database.read(query.where(condition).order_by("window_start"))]

    def _reopen(self, condition: sa.ColumnElement[bool]) -> sa.Update:
        evaluated = profiles.c.todo.is_(None) | (profiles.c.todo == Todo.RESTATE)
        return self.update(profiles).where(condition, evaluated).values(todo=Todo.EVALUATE)

    def _save_arrivals(
        self, connection: sa.Connection, window: Window, arrivals: dict[datetime, ArrivedLabels]
    ) -> None:
        """Store a window's labels by when they arrived, and reopen each window whose arrivals that changes."""
        query = self.select(evidence, "counted_in", "payload").where(evidence.c.window_start == window.start)
        stored = {row.counted_in: codec.decode(row.payload, ArrivedLabels) for row in connection.execute(query)}
        unchanged = {start for start in stored.keys() & arrivals.keys() if stored[start].is_close_to(arrivals[start])}
        changed = sorted((stored.keys() | arrivals.keys()) - unchanged)
        if not changed:
            return
        connection.execute(self.delete(evidence, window.start).where(evidence.c.counted_in.in_(changed)))
        new_rows = [
            self.window_key(window.start) | {"counted_in": start, "payload": codec.encode(labels.for_storage())}
            for start, labels in arrivals.items()
            if start not in unchanged
        ]
        if new_rows:
            connection.execute(evidence.insert(), new_rows)
        connection.execute(self._reopen(profiles.c.window_start.in_(changed)))

    def _arrival_blobs(self, starts: Sequence[datetime], baseline: int) -> defaultdict[datetime, list[bytes]]:
        """For each of these windows, the labels that arrived in it for rows that were profiled on this baseline."""
        profiled_on_baseline = sa.and_(
            profiles.c.monitor == evidence.c.monitor,
            profiles.c.window_start == evidence.c.window_start,
            profiles.c.baseline == baseline,
        )
        query = self.select(evidence, "counted_in", "payload").join(profiles, profiled_on_baseline)
        blobs = defaultdict(list)
        for row in self.database.read(query.where(evidence.c.counted_in.in_(starts)).order_by(evidence.c.window_start)):
            blobs[row.counted_in].append(row.payload)
        return blobs

    def _schema_breaks(self, starts: Sequence[datetime]) -> defaultdict[datetime, list[ValidationRow]]:
        """For each of these windows, the failed expectations that count as data faults: those with a reason."""
        query = self.select(validations, "window_start", *ValidationRow._fields).where(
            validations.c.window_start.in_(starts), validations.c.reason.is_not(None)
        )
        failures = defaultdict(list)
        for window_start, *fields in self.database.read(query.order_by("suite", "expectation", "column_name")):
            failures[window_start].append(ValidationRow(*fields))
        return failures


def _label_columns(checksums: Checksums, labels: LabelMeasurement | None) -> dict[str, object]:
    columns: dict[str, object] = {"labels_census": checksums.labels}
    if labels:
        columns["labelled_count"] = labels.labelled_count
        columns["outcomes"] = codec.encode(labels.metric_rows)
    return columns


def _to_record(row: Row) -> ProfileRecord:
    checksums = Checksums(row.rows_census, row.labels_census)
    if not checksums.rows and row.labelled_count:
        # Earlier versions took no checksums of old windows. The count still shows whether labels have been lost.
        checksums = checksums._replace(labels=f"0:{row.labelled_count}{checksums.labels}")
    return ProfileRecord(row.window_start, row.window_end, row.baseline, row.row_count, checksums)

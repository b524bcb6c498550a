"""Checksums of windows, from one query, that tell whether rows or labels have changed since they were read.

Each row's values are hashed together, and a window's hashes are added up as whole numbers. So the order of the rows
and the query's plan make no difference, but a value that moves to another row or column does.
"""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import chain
from typing import NamedTuple

from driftloop.core.data.system_columns import ARRIVED, BUSINESS, DELIVERY, OFFLINE, TIME
from driftloop.core.data.windows import Window
from driftloop.core.privacy.personal_values import hide_class_totals
from driftloop.core.tasks.registry import task_spec
from driftloop.warehouse.checksum_records import LARGEST_SUMMED, LabelChecksum, RowChecksum, format_totals
from driftloop.warehouse.prediction_log import PredictionLog
from driftloop.warehouse.window_query import WindowQuery

_EVERY_ROW = "1 = 1"
_COLUMNS_SHOWING_A_MATCH = 8  # a row has a match in a joined table if one of so many of its columns has a value


class WindowChecksum(NamedTuple):
    """A window's two checksums. They are apart so that new labels do not have its features profiled again."""

    rows: RowChecksum
    labels: LabelChecksum


class ChecksumColumns(NamedTuple):
    """The columns that checksums cover. Those that the log lacks are left out."""

    summed: Sequence[str]  # the few whose totals are taken
    watched: Sequence[str] = ()  # all that are hashed, which should not include the label
    with_label: Sequence[str] = ()  # those that are hashed with each label, to tell which row it belongs to
    hashes_rows: bool = True  # with False, the rows get no digest, and few of the watched columns are read


def window_checksums(
    log: PredictionLog, windows: list[Window], now: datetime, columns: ChecksumColumns
) -> list[WindowChecksum]:
    """The checksums of adjacent windows, over their rows and the labels that had arrived by `now`."""
    return _ChecksumQuery(log, windows, now, columns).run()


def same_rows(stored: str, current: RowChecksum) -> bool:
    """Whether a log holds the window whose checksum was stored, even if it has moved to another format or engine.

    Both must be of the same `summed` columns. A window that was stored without a checksum matches nothing.
    """
    return RowChecksum.parse(stored).has_totals_of(current)


@dataclass
class _Sums:
    """One window's aggregates, added up over the query's groups."""

    totals: defaultdict[str, float] = field(default_factory=lambda: defaultdict(int))  # by the aggregate's name
    slots: Counter[int] = field(default_factory=Counter)
    classes: Counter[object] = field(default_factory=Counter)


class _ChecksumQuery:
    """Writes the query, and turns its result into checksums."""

    def __init__(self, log: PredictionLog, windows: list[Window], now: datetime, columns: ChecksumColumns) -> None:
        monitor = log.monitor
        self._log, self._windows, self._now, self._columns = log, windows, now, columns
        self._label = monitor.labels.column if monitor.labels else ""
        self._has_classes = bool(monitor.model and not task_spec(monitor.model.task).numeric)
        joined = self._joined_columns()
        names = [*columns.summed, *chain(*joined.values()), *({OFFLINE} & set(columns.watched))]
        if columns.hashes_rows:
            names += columns.watched
        if self._label:
            names += [*columns.with_label, self._label]
        self._query = WindowQuery(log, windows, names)
        self._aliases = self._query.aliases
        self._summed = [name for name in columns.summed if name in self._aliases]
        self._match_conditions = self._find_match_conditions(joined)
        self._row_settings, self._label_settings = self._digest_settings()

    def run(self) -> list[WindowChecksum]:
        aggregates = self._row_aggregates()
        label_class = "0"
        if self._label in self._aliases:
            aggregates |= self._label_aggregates()
            if self._has_classes:
                label_class = self._if_arrived(self._aliases[self._label])

        sums = [_Sums() for _ in self._windows]
        for row in self._query.run(list(aggregates.values()), [self._query.time_slot(), label_class]):
            (slot, class_name), window_sums = row.groups, sums[row.window_index]
            totals = dict(zip(aggregates, row.totals, strict=True))
            for name, total in totals.items():
                window_sums.totals[name] += total
            if totals["rows"]:
                window_sums.slots[int(slot)] += int(totals["rows"])
            if totals.get("labels"):
                window_sums.classes[class_name] += int(totals["labels"])
        return [WindowChecksum(self._row_checksum(each), self._label_checksum(each)) for each in sums]

    def _row_aggregates(self) -> dict[str, str]:
        """SQL for the rows' number and hashes, each summed column's total, and each joined table's matches."""
        # A row appears once for each delivery of its label, and must count once.
        once = f"COALESCE({self._aliases[DELIVERY]}, 1) = 1" if DELIVERY in self._aliases else _EVERY_ROW
        aggregates = {"rows": f"COUNT(CASE WHEN {once} THEN 1 END)"}
        if self._columns.hashes_rows:
            row_hash = self._query.checksum([TIME, *self._columns.watched])
            aggregates["row hashes"] = f"SUM(CASE WHEN {once} THEN {row_hash} END)"
        for name in self._summed:
            count = f"COUNT(CASE WHEN {once} THEN {self._aliases[name]} END)"
            aggregates[f"total of {name}"] = self._sum(name, once) or count
        for table, has_match in self._match_conditions.items():
            aggregates[f"matches in {table}"] = f"COUNT(CASE WHEN {once} AND ({has_match}) THEN 1 END)"
        return aggregates

    def _label_aggregates(self) -> dict[str, str]:
        """SQL for the number and the hashes of the labels that had arrived, and their sum unless they are classes."""
        label = self._aliases[self._label]
        label_hash = self._query.checksum([TIME, *self._columns.with_label, self._label, ARRIVED])
        aggregates = {
            "labels": f"COUNT({self._if_arrived(label)})",
            "label hashes": f"SUM(CASE WHEN {self._has_arrived} AND {label} IS NOT NULL THEN {label_hash} END)",
        }
        if not self._has_classes and (label_sum := self._sum(self._label, self._has_arrived)):
            aggregates["label sum"] = label_sum
        return aggregates

    @property
    def _has_arrived(self) -> str:
        arrived = self._log.arrived
        return f"{self._aliases[ARRIVED]} <= {self._log.literal(self._now, arrived)}" if arrived else _EVERY_ROW

    def _if_arrived(self, sql: str) -> str:
        return f"CASE WHEN {self._has_arrived} THEN {sql} END"

    def _sum(self, name: str, condition: str) -> str | None:
        """SQL for a column's sum over the rows that meet a condition, or None if it does not hold numbers."""
        number = self._query.number(name)
        if number is None:
            return None
        is_summed = self._log.engine.is_within(number, LARGEST_SUMMED)
        return f"SUM(CASE WHEN {condition} AND {is_summed} THEN {number} END)"

    def _joined_columns(self) -> dict[str, list[str]]:
        """For each joined table that has watched columns, those that show whether a row has a match in it."""
        names_by_table = defaultdict(list)
        for name in sorted(self._columns.watched):
            column = self._log.locate(name)
            if column and column.table in self._log.tables[1:]:
                names_by_table[column.table.title].append(name)
        return {table: names[:_COLUMNS_SHOWING_A_MATCH] for table, names in names_by_table.items()}

    def _find_match_conditions(self, joined: dict[str, list[str]]) -> dict[str, str]:
        """For each joined table, SQL that is true of the rows with a match in it."""
        conditions = {
            table: " OR ".join(f"{self._aliases[name]} IS NOT NULL" for name in names)
            for table, names in joined.items()
        }
        if OFFLINE in self._aliases:
            conditions["skew.offline"] = f"{self._aliases[OFFLINE]} = 1"
        return conditions

    def _digest_settings(self) -> tuple[str, str]:
        """Digests of the settings that say which rows are read, and which labels."""
        monitor, watched = self._log.monitor, self._columns.watched
        source, labels, business, skew = monitor.source, monitor.labels, monitor.business, monitor.skew
        row_settings: list[object] = [source.table, source.query, source.timestamp, source.id, monitor.timezone]
        if business and BUSINESS in watched:
            row_settings += [business.metric, business.control]
        if skew and skew.offline and OFFLINE in watched:
            row_settings += [skew.offline.table, skew.offline.query]
        label_settings = [labels.table, labels.query, labels.column, labels.id, labels.arrived_at] if labels else []
        return _digest(row_settings), _digest(label_settings)

    def _row_checksum(self, sums: _Sums) -> RowChecksum:
        totals = sums.totals
        return RowChecksum(
            totals=format_totals([totals["rows"], *(totals[f"total of {name}"] for name in self._summed)]),
            digest=_digest([int(totals["rows"]), int(totals["row hashes"])]) if self._columns.hashes_rows else None,
            settings=self._row_settings,
            counted=[position for position, name in enumerate(self._summed, 1) if not self._query.number(name)],
            sensitive=sorted(set(self._columns.watched) & set(self._log.sensitive)),
            slots=dict(sorted(sums.slots.items())),
            joined={table: int(totals[f"matches in {table}"]) for table in self._match_conditions},
        )

    def _label_checksum(self, sums: _Sums) -> LabelChecksum:
        totals = sums.totals
        label_sum = [totals["label sum"]] if "label sum" in totals else []
        parts = [f"{name}:{format_totals([count, *label_sum])}" for name, count in sums.classes.items()]
        return LabelChecksum(
            totals=hide_class_totals(";".join(sorted(parts))),
            digest=_digest([int(totals["labels"]), int(totals["label hashes"])]),
            settings=self._label_settings,
        )


def _digest(values: Sequence[object]) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:16]

"""Applies erasers to a monitor's rows. The tables are read from the database itself, so any schema will do."""

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from driftloop.core.privacy.hashing import new_salt
from driftloop.core.privacy.personal_values import hide_class_totals
from driftloop.store import codec
from driftloop.store.erasure.eraser import Eraser, Fields
from driftloop.store.tables import SCHEMA, Time

_BLOB_ROWS_PER_PAGE = 50
_TEXT_ROWS_PER_PAGE = 20_000
_TABLES_WITHOUT_VALUES = ("monitors", "baselines", "profiles")  # in their text columns
_COLUMNS_WITHOUT_VALUES = ("monitor", "incident_id", "actor", "subject", "column_name", "top_column", "columns")


def hide_stored_values(connection: sa.Connection) -> None:
    """Upgrade every blob of a store from before values were hidden. No view's rows change."""
    tables = _reflect(connection)
    monitors = tables["monitors"]
    for monitor in connection.scalars(sa.select(tables["baselines"].c.monitor).distinct()).all():
        own_row = monitors.c.monitor == monitor
        connection.execute(monitors.update().where(own_row, monitors.c.salt.is_(None)).values(salt=new_salt()))
        MonitorErasure(connection, monitor).erase_blobs()
    if "sample" in tables["profiles"].c:
        profiles = tables["profiles"]
        connection.execute(profiles.update().where(profiles.c.sample.is_not(None)).values(sample=None))


class MonitorErasure:
    """Erases one monitor's personal values or, if `forgotten` names a column, all the values of that one."""

    def __init__(self, connection: sa.Connection, monitor: str, forgotten: str | None = None) -> None:
        self._connection, self._monitor = connection, monitor
        self._tables = tables = _reflect(connection)
        monitors, profiles = tables["monitors"], tables["profiles"]
        salt = connection.scalar(sa.select(monitors.c.salt).where(monitors.c.monitor == monitor)) or new_salt()
        self._erasers: dict[int, Eraser] = {}
        for row in self._rows(tables["baselines"], ["payload", "label_payload"], 1):
            baseline, labels = _decode(row["payload"]), _decode(row["label_payload"])
            own_salt = baseline["reference"]["grid"]["columns"][0].get("salt") or salt
            self._erasers[row["baseline"]] = Eraser(baseline, labels, own_salt, forgotten)
        self._baseline_of_window: dict[datetime, int] = {
            row["window_start"]: row["baseline"] for row in self._rows(profiles, ["baseline"], _TEXT_ROWS_PER_PAGE)
        }

    @property
    def newest(self) -> Eraser:
        """The current baseline's eraser. After `erase_blobs`, it knows the values that any window had."""
        return self._erasers[max(self._erasers)]

    def erase_blobs(self) -> None:
        """The profiles come first, since they show which new values the sentences may name."""
        self._rewrite(self._tables["profiles"], ["profile"], self._erase_blobs, _BLOB_ROWS_PER_PAGE)
        self._rewrite(self._tables["profiles"], ["labels_census"], _erase_checksum, _TEXT_ROWS_PER_PAGE)
        for eraser in self._erasers.values():
            eraser.learn_from(self._erasers.values())
        for table in self._tables.values():
            names = [column.name for column in table.c if isinstance(column.type, sa.LargeBinary)]
            names = [name for name in names if name not in ("profile", "sample")]
            self._rewrite(table, names, self._erase_blobs, _BLOB_ROWS_PER_PAGE)

    def erase_views(self) -> None:
        """Rewrite the rows that the views show. Call `erase_blobs` first."""
        for table in self._tables.values():
            if table.name not in _TABLES_WITHOUT_VALUES:
                names = [column.name for column in table.c if isinstance(column.type, sa.String | sa.Float)]
                self._rewrite(table, names, self._erase_row, _TEXT_ROWS_PER_PAGE)

    def _erase_blobs(self, eraser: Eraser, row: Fields) -> Fields:
        erased = {}
        for name, blob in row.items():
            if isinstance(blob, bytes) and blob:
                erase = eraser.erase_labels if name == "label_payload" else eraser.erase
                erased[name] = codec.encode(erase(_decode(blob)))
        return erased

    def _erase_row(self, eraser: Eraser, row: Fields) -> Fields:
        structures = {name: parsed for name, cell in row.items() if (parsed := _parse_json(cell))}
        erased = eraser.erase({name: cell for name, cell in row.items() if name not in structures})
        for name, structure in structures.items():
            if (new := eraser.erase(json.loads(row[name]))) != structure:
                erased[name] = json.dumps(new)
        if "actor" in row and row["note"]:
            erased["note"] = eraser.erase_note(row["note"])
        if row.get("suite") == "user" and eraser.shows_hidden_number(row["column_name"], row["expectation"]):
            erased["observed"] = None
        return {name: cell for name, cell in erased.items() if name in row and name not in _COLUMNS_WITHOUT_VALUES}

    def _rewrite(
        self, table: sa.Table, names: list[str], erase: Callable[[Eraser, Fields], Fields], page_size: int
    ) -> None:
        """Update the cells that `erase` changes. A row whose key changes may be met again, and then stays as it is."""
        if not names:
            return
        for row in self._rows(table, names, page_size):
            changes = {name: cell for name, cell in erase(self._eraser_of(row), row).items() if cell != row[name]}
            if changes:
                is_this_row = [column == row[column.name] for column in table.primary_key]
                self._connection.execute(table.update().where(*is_this_row).values(changes))

    def _eraser_of(self, row: Fields) -> Eraser:
        window = row.get("window_start") or row.get("opened_window")
        number = row.get("baseline") or (window and self._baseline_of_window.get(window))
        return self._erasers.get(number or 0, self.newest)

    def _rows(self, table: sa.Table, names: list[str], page_size: int) -> Iterator[Fields]:
        """The monitor's rows with their keys, read a page at a time so that memory stays flat."""
        key = list(table.primary_key)
        wanted = {*names, "baseline", "opened_window"}
        query = sa.select(*(column for column in table.c if column.primary_key or column.name in wanted))
        query = query.where(table.c.monitor == self._monitor).order_by(*key).limit(page_size)
        page = self._connection.execute(query).mappings().all()
        while page:
            yield from map(dict, page)
            last_key = sa.tuple_(*(sa.literal(page[-1][column.name], column.type) for column in key))
            page = self._connection.execute(query.where(sa.tuple_(*key) > last_key)).mappings().all()


def _erase_checksum(_eraser: Eraser, row: Fields) -> Fields:
    """Earlier releases stored a checksum of labels as bare totals, which name each class, and then two flags."""
    totals, *flags = (row["labels_census"] or "").rsplit("|", 2)
    return (
        {"labels_census": "|".join([hide_class_totals(totals), *flags])} if totals and not _parse_json(totals) else {}
    )


def _reflect(connection: sa.Connection) -> dict[str, sa.Table]:
    """The tables that hold monitors' rows."""
    metadata = sa.MetaData()

    @sa.event.listens_for(metadata, "column_reflect")
    def _use_stored_times(_inspector: object, _table: sa.Table, column: dict[str, Any]) -> None:
        if isinstance(column["type"], sa.DateTime):
            column["type"] = Time()

    metadata.reflect(connection, schema=SCHEMA if connection.dialect.name == "postgresql" else None)
    return {table.name: table for table in metadata.tables.values() if "monitor" in table.primary_key.columns}


def _decode(blob: bytes | None) -> Any:
    return codec.decode_untyped(blob) if blob else None


def _parse_json(cell: object) -> Any:
    """A list or an object that is stored as text, or else None."""
    if isinstance(cell, str) and cell.startswith(("[", "{")):
        with suppress(ValueError):
            return json.loads(cell)
    return None

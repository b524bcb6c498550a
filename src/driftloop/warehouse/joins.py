"""SQL that joins tables of features to the prediction log, by the prediction's id."""

from typing import NamedTuple

from driftloop.config.sections import SourceConfig
from driftloop.core.data.system_columns import OFFLINE
from driftloop.warehouse.table import Table, TableColumn

LOG_ALIAS = "s"  # what every query, and the user's business metric, calls the log's own table

_MAX_ORDER_COLUMNS = 8  # that choose among the rows of a repeated id; more would slow the sort


class Join(NamedTuple):
    """A LEFT JOIN clause, and the SQL of each column that it adds, by name."""

    clause: str
    values: dict[str, str]


class JoinKeys(NamedTuple):
    """SQL for the id on each side of a join."""

    log_id: str
    other_id: str
    has_match: str  # true of the other table's rows that can match, so that no more are ranked


class LogRows(NamedTuple):
    """The left side of every join: the rows of the log's own table that meet a condition."""

    table: Table
    source: SourceConfig
    condition: str

    def join_keys(self, other: Table, alias: str, id_name: str | None = None) -> JoinKeys:
        """The keys for joining `other`, whose id has the same name as the log's unless `id_name` is given."""
        log_id_name = self.source.id or ""
        log_column = TableColumn(self.table, self.table.require(log_id_name, "source.id"))
        other_column = TableColumn(other, other.require(id_name or log_id_name, "the id"))
        log_id = self.table.qualify(LOG_ALIAS, log_column.name)
        other_id = other.qualify(alias, other_column.name)
        comparable = log_column.type == other_column.type or (log_column.is_numeric and other_column.is_numeric)
        if not comparable:
            log_id = self.table.engine.to_text(log_id)
            other_id = self.table.engine.to_text(other_id)
        has_match = f"{other_id} IN (SELECT {log_id} FROM {self.table.sql} AS {LOG_ALIAS} WHERE {self.condition})"
        return JoinKeys(log_id, other_id, has_match)


def join_features(log_rows: LogRows, table: Table, alias: str, columns: dict[str, str]) -> Join:
    """Join `columns`, which maps each name that was asked for to the table's own spelling of it.

    A repeated id must not multiply the log's rows, so one of its rows is taken: the latest, if the table has times.
    """
    keys = log_rows.join_keys(table, "f")
    values = [table.select_value("f", column) for column in columns.values()]
    if time_column := table.find(log_rows.source.timestamp):
        order = f"{table.qualify('f', time_column)} DESC"
    else:
        order = ", ".join(values[:_MAX_ORDER_COLUMNS])
    selected = ", ".join(f"{sql} AS dl_v{index}" for index, sql in enumerate(values))
    ranked = (
        f"SELECT {keys.other_id} AS dl_k, {selected}, "
        f"ROW_NUMBER() OVER (PARTITION BY {keys.other_id} ORDER BY {order}) AS dl_n "
        f"FROM {table.sql} AS f WHERE {keys.has_match}"
    )
    return Join(
        clause=f"LEFT JOIN ({ranked}) AS {alias} ON {alias}.dl_k = {keys.log_id} AND {alias}.dl_n = 1",
        values={name: f"{alias}.dl_v{index}" for index, name in enumerate(columns)},
    )


def join_offline_features(log_rows: LogRows, table: Table, names: list[str]) -> Join:
    """Join the offline values among `names`, and the column OFFLINE itself, which is 1 if the row was found."""
    columns = {}
    for name in names:
        if name.startswith(OFFLINE) and (column := table.find(name.removeprefix(OFFLINE))):
            columns[name] = column
    join = join_features(log_rows, table, "o", columns)
    return Join(join.clause, join.values | {OFFLINE: "CASE WHEN o.dl_k IS NULL THEN 0 ELSE 1 END"})

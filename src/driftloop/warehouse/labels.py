"""SQL that finds each prediction's label, and when it arrived."""

from driftloop.config.sections import LabelsConfig
from driftloop.core.data.system_columns import ARRIVED, DELIVERY, FIRST, REPLACED
from driftloop.warehouse.engines.base import TimeExpression
from driftloop.warehouse.joins import Join, LogRows
from driftloop.warehouse.table import Table

_ALIAS = "l"  # of the label table, inside the join


def arrival_time(table: Table, alias: str, labels: LabelsConfig, time_format: str | None) -> TimeExpression | None:
    """When each label in `table` arrived, ready to be selected; None if the monitor names no such column."""
    if not labels.arrived_at:
        return None
    column = table.require(labels.arrived_at, "labels.arrived_at")
    time = table.parse_time(alias, column, time_format)
    return TimeExpression(table.engine.select_time(time), time.has_zone)


class LabelTable:
    """Labels that are kept in a table of their own, in the same warehouse as the log."""

    def __init__(self, table: Table, labels: LabelsConfig, time_format: str | None) -> None:
        self.table = table
        self.name = labels.column  # as the monitor spells it
        self._column = table.require(labels.column, "labels.column")
        self._id_name = labels.id
        self.arrived = arrival_time(table, _ALIAS, labels, time_format)

    def join(self, log_rows: LogRows) -> Join:
        """Join the labels to the log's rows."""
        if self.arrived:
            return self._join_every_delivery(log_rows, self.arrived.sql)
        return self._join_one_label(log_rows)

    def _join_one_label(self, log_rows: LogRows) -> Join:
        """Without arrival times, a prediction with several labels gets the least."""
        keys = log_rows.join_keys(self.table, _ALIAS, self._id_name)
        label = self.table.select_value(_ALIAS, self._column)
        ranked = (
            f"SELECT {keys.other_id} AS dl_k, {label} AS dl_v, "
            f"ROW_NUMBER() OVER (PARTITION BY {keys.other_id} ORDER BY {label}) AS dl_n "
            f"FROM {self.table.sql} AS {_ALIAS} WHERE {label} IS NOT NULL AND {keys.has_match}"
        )
        return Join(f"LEFT JOIN ({ranked}) AS y ON y.dl_k = {keys.log_id} AND y.dl_n = 1", {self.name: "y.dl_v"})

    def _join_every_delivery(self, log_rows: LogRows, arrived: str) -> Join:
        """A prediction appears once for each delivery of its label, so that what was known at any time can be told."""
        keys = log_rows.join_keys(self.table, _ALIAS, self._id_name)
        label = self.table.select_value(_ALIAS, self._column)
        by_arrival = f"OVER (PARTITION BY {keys.other_id} ORDER BY {arrived}, {label})"
        deliveries = (
            f"SELECT {keys.other_id} AS dl_k, {label} AS dl_v, ROW_NUMBER() {by_arrival} AS dl_n, "
            f"{arrived} AS dl_a, LEAD({arrived}) {by_arrival} AS dl_r, FIRST_VALUE({arrived}) {by_arrival} AS dl_f "
            f"FROM {self.table.sql} AS {_ALIAS} "
            f"WHERE {label} IS NOT NULL AND {arrived} IS NOT NULL AND {keys.has_match}"
        )
        return Join(
            clause=f"LEFT JOIN ({deliveries}) AS y ON y.dl_k = {keys.log_id}",
            values={self.name: "y.dl_v", ARRIVED: "y.dl_a", REPLACED: "y.dl_r", FIRST: "y.dl_f", DELIVERY: "y.dl_n"},
        )

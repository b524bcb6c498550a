"""SQL for a monitor's `business` section, whose metric and control group the user writes on the log's columns."""

import re

from driftloop.config.sections import BusinessConfig
from driftloop.core.data.system_columns import BUSINESS, CONTROL
from driftloop.warehouse.joins import LOG_ALIAS
from driftloop.warehouse.table import Table


def columns_used(business: BusinessConfig, table: Table) -> list[str]:
    """The table's columns that the metric or the control group names, outside string literals."""
    sql = re.sub("'[^']*'", "", f"{business.metric} {business.control or ''}")
    return [name for name in table.names if re.search(rf"(?<!\w){re.escape(name)}(?!\w)", sql, re.IGNORECASE)]


def with_numeric_inputs(business: BusinessConfig, table: Table) -> Table:
    """The table, typed so that a metric that is an expression can do sums on it."""
    if table.find(business.metric):
        return table
    return table.with_numbers(columns_used(business, table))


def computed_columns(business: BusinessConfig, table: Table) -> dict[str, str]:
    """The SQL of the column BUSINESS, and of CONTROL if there is a control group."""
    # The user's SQL goes on its own lines, in case it ends in a comment.
    if column := table.find(business.metric):
        metric = table.engine.to_number(table.qualify(LOG_ALIAS, column), table.field(column)) or "NULL"
    else:
        metric = table.engine.to_double(f"(\n{business.metric}\n)")
    columns = {BUSINESS: metric}
    if business.control:
        columns[CONTROL] = f"CASE WHEN (\n{business.control}\n) THEN 1 ELSE 0 END"
    return columns

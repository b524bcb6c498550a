"""Snowflake, BigQuery, Redshift, Trino and Databricks, through their SQLAlchemy drivers."""

import sqlalchemy as sa

from driftloop.warehouse.dialects import ColumnStore
from driftloop.warehouse.engines.sqlalchemy import Alchemy


class Cloud(ColumnStore, Alchemy):
    def __init__(self, url: sa.URL) -> None:
        super().__init__(url)
        self.dialect = url.get_backend_name()

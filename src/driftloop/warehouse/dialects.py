"""OLD-API: the whole module."""

from driftloop.warehouse.engines import column_store, engine_class

HASHES = column_store.HASH_RANGE


def _engine(dialect: str) -> column_store.PushdownEngine:
    engine = object.__new__(engine_class("sc" if dialect == "spark" else dialect))
    assert isinstance(engine, column_store.PushdownEngine)
    return engine


def transpile(dialect: str, sql: str, **native: str) -> str:
    return _engine(dialect).transpile(sql, **native)


def row_hash(dialect: str, values: list[str]) -> str:
    return _engine(dialect).row_hash(values)

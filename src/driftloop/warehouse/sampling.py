"""A repeatable sample of a span's rows, taken in the warehouse by a hash of each row."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from driftloop.core.data import system_columns, values
from driftloop.core.data.arrivals import Arrivals
from driftloop.core.data.chunk import Chunk
from driftloop.core.data.system_columns import ROW_HASH, TIME
from driftloop.warehouse.aggregates import Aggregates
from driftloop.warehouse.engines.column_store import HASH_RANGE
from driftloop.warehouse.prediction_log import PredictionLog
from driftloop.warehouse.query import Query

_HASHED_COLUMNS = 16  # enough to tell rows apart; a warehouse bills for each column read
# Identical rows hash alike, and so enter a sample together. These say when that has spoilt it.
_MAX_OVERSHOOT = 10  # times the rows asked for, at which the query stops
_SIZE_TOLERANCE, _SIZE_TOLERANCE_SIGMAS = 0.05, 6
_MAX_DESIGN_EFFECT = 1.5  # how many times the variance of an independent sample its means may have


def fetch_sample(aggregates: Aggregates, columns: Sequence[str], rows: int) -> pa.Table | None:
    """About that many rows in time order, the same ones each time; or None if too many are identical."""
    log = aggregates.log
    hashed = _hashed_columns(log)
    relation = aggregates.relation([*columns, *hashed])
    fetched = [name for name in relation.aliases if name in columns or name.startswith(system_columns.PREFIX)]
    row_hash = log.pushdown_engine.row_hash([relation.aliases[name] for name in hashed if name in relation.aliases])
    share = rows / max(aggregates.count, rows)
    sql = (
        f"SELECT {', '.join(relation.aliases[name] for name in fetched)}, {row_hash} AS h FROM {relation.sql} AS scan "
        f"WHERE {row_hash} < {int(share * HASH_RANGE)} LIMIT {_MAX_OVERSHOOT * rows}"
    )
    tables = list(filter(len, log.read(Query(sql, [*fetched, ROW_HASH]))))
    if not tables:
        return None
    sample = values.concat(tables).sort_by([(TIME, "ascending"), (ROW_HASH, "ascending")])
    is_cut_short = len(sample) >= _MAX_OVERSHOOT * rows
    is_fair = share == 1 or _is_fair(sample, rows)
    return sample.drop_columns(ROW_HASH) if is_fair and not is_cut_short else None


def _hashed_columns(log: PredictionLog) -> list[str]:
    """The time, the id and other columns. Labels are left out, so that their arrival does not change the sample."""
    source, labels, table = log.monitor.source, log.monitor.labels, log.tables[0]
    label_columns = [table.find(name) for name in (labels.column, labels.arrived_at) if name] if labels else []
    others = [name for name in table.names if name not in label_columns and _is_hashable(table.field(name).type)]
    identifying = [TIME, source.id] if source.id else [TIME]
    return list(dict.fromkeys(identifying + others[:_HASHED_COLUMNS]))


def _is_hashable(data_type: pa.DataType) -> bool:
    """Redshift cannot make text of a boolean."""
    return values.is_scalar(data_type) and not pa.types.is_boolean(data_type)


def _is_fair(sample: pa.Table, wanted_rows: int) -> bool:
    """Is it about the size asked for, and made mostly of rows that were drawn on their own?"""
    hashes = values.numbers(sample[ROW_HASH])[0][Arrivals.of(Chunk(sample)).original]
    repeats = np.unique(hashes, return_counts=True)[1]
    tolerance = _SIZE_TOLERANCE + _SIZE_TOLERANCE_SIGMAS / wanted_rows**0.5
    right_size = abs(repeats.sum() / wanted_rows - 1) < tolerance
    return bool(right_size and repeats @ repeats < _MAX_DESIGN_EFFECT * wanted_rows)

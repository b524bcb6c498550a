"""Between a warehouse's times, with or without a zone, and UTC."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.compute as pc

_TICK = timedelta(microseconds=1)


def to_micros(column: pa.ChunkedArray, zoned: bool, zone: ZoneInfo) -> pa.ChunkedArray:
    """A wall time that came twice is taken as the later; one that never came, as the end of the gap."""
    if not pa.types.is_timestamp(column.type):
        column = column.cast(pa.timestamp("us"))
    if not zoned and zone.key != "UTC":
        column = pc.assume_timezone(column, zone.key, ambiguous="latest", nonexistent="latest")
    return column.cast(pa.timestamp("us", column.type.tz), safe=False).cast(pa.int64())


def wall(moment: datetime, zone: ZoneInfo) -> datetime:
    """The earliest wall time that `to_micros` puts at or after this moment."""
    local, before = moment.astimezone(zone), (moment - _TICK).astimezone(zone)
    if local.utcoffset() != local.replace(fold=1).utcoffset():
        local = local.replace(minute=0, second=0, microsecond=0)
    return min(local.replace(tzinfo=None), before.replace(tzinfo=None) + _TICK)

"""Conversions between UTC and a warehouse's times, which may be wall times with no zone."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.compute as pc

_MICROSECOND = timedelta(microseconds=1)


def to_micros(column: pa.ChunkedArray, zone: ZoneInfo, *, has_zone: bool) -> pa.ChunkedArray:
    """Times as microseconds since 1970 in UTC. Times without a zone are wall times in `zone`.

    When the clocks change, a wall time that came twice is taken as the later, and one that was skipped as the end of
    the gap.
    """
    if not pa.types.is_timestamp(column.type):
        column = column.cast(pa.timestamp("us"))
    if not has_zone and zone.key != "UTC":
        column = pc.assume_timezone(column, zone.key, ambiguous="latest", nonexistent="latest")
    return column.cast(pa.timestamp("us", column.type.tz), safe=False).cast(pa.int64())


def to_wall_time(moment: datetime, zone: ZoneInfo) -> datetime:
    """The earliest wall time that `to_micros` puts at or after this moment."""
    local = moment.astimezone(zone)
    will_be_repeated = local.utcoffset() != local.replace(fold=1).utcoffset()
    if will_be_repeated:
        # All of this hour's wall times are read as its second pass, which is after the moment.
        local = local.replace(minute=0, second=0, microsecond=0)
    # If the clocks have just gone forward, this is the start of the skipped hour.
    from_just_before = (moment - _MICROSECOND).astimezone(zone).replace(tzinfo=None) + _MICROSECOND
    return min(local.replace(tzinfo=None), from_just_before)

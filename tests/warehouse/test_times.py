from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from driftloop.warehouse.times import to_wall_time


@pytest.mark.parametrize(
    ("utc", "wall"),
    [
        pytest.param("2025-01-06 12:00", "2025-01-06 13:00", id="an ordinary day"),
        pytest.param("2025-03-30 01:00", "2025-03-30 02:00", id="the skipped hour counts as after the change"),
        pytest.param("2025-10-26 00:30", "2025-10-26 02:00", id="the repeated hour counts as its second pass"),
    ],
)
def test_a_moment_becomes_the_earliest_wall_time_that_is_not_before_it(utc, wall):
    moment = datetime.fromisoformat(utc).replace(tzinfo=UTC)
    assert to_wall_time(moment, ZoneInfo("Europe/Berlin")) == datetime.fromisoformat(wall)

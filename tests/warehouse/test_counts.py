from itertools import pairwise

import pandas as pd
import pytest

from driftloop.core.data.windows import Window
from driftloop.warehouse.counts import count_levels, count_rows
from tests.support import day
from tests.warehouse.support import open_log

LOG = pd.DataFrame({"ts": [day(0), day(0), day(1), day(5)], "plan": ["free", None, "free", "pro"]})


@pytest.mark.parametrize(
    ("edges", "counts"), [([0, 2, 4, 6], [3, 0, 1]), ([0, 1, 3, 5], [2, 1, 0])], ids=["equal windows", "unequal"]
)
def test_rows_are_counted_in_half_open_windows(edges, counts, tmp_path):
    windows = [Window(day(start), day(end)) for start, end in pairwise(edges)]
    with open_log(tmp_path, {"log": LOG}) as log:
        assert count_rows(log, windows) == counts


def test_levels_are_counted_with_none_for_missing(tmp_path):
    with open_log(tmp_path, {"log": LOG}) as log:
        counts = count_levels(log, [Window(day(0), day(2)), Window(day(2), day(6))], "plan")
    assert counts == [{"free": 2, None: 1}, {"pro": 1}]

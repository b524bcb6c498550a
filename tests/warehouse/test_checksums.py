"""Checksums are stored, so these tests pin their text."""

import pandas as pd
import pytest

from driftloop.core.data.windows import Window
from driftloop.warehouse.checksums import window_checksums
from tests.support import LABELS, day
from tests.warehouse.support import open_log

LOG = pd.DataFrame({"key": [1, 2, 3], "ts": day(0), "x": [0.1, 0.2, None], "prediction": 1})
# The second prediction's label is delivered twice, and the third's comes after day 5.
OUTCOMES = pd.DataFrame({"key": [1, 2, 2, 3], "label": [1, 0, 1, 1], "label_ts": [day(1), day(1), day(2), day(9)]})


@pytest.mark.parametrize(("task", "labels_checksum"), [("binary", "0:1;1:2"), ("regression", "0:3,2")])
def test_rows_count_once_and_labels_count_once_they_have_arrived(task, labels_checksum, tmp_path):
    settings = {"model": {"task": task, "prediction": "prediction"}, "labels": LABELS | {"path": "outcomes.parquet"}}
    with open_log(tmp_path, {"log": LOG, "outcomes": OUTCOMES}, {"id": "key"}, **settings) as log:
        checksums = window_checksums(log, [Window(day(0), day(1)), Window(day(1), day(2))], day(5), ["x", "absent"])
    assert checksums == [("3,0.3", labels_checksum), ("0,0", "")]

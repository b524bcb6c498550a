import subprocess
import sys

import numpy as np

from tests.support import Views, between, day, features, logs, write

PROFILE_AND_VALIDATE = """
import sys
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from driftloop.config import load_monitor
from driftloop.pipeline.context import open_context
from driftloop.pipeline.steps.profile import profile
from driftloop.pipeline.steps.validate import validate

with open_context(load_monitor(Path(sys.argv[1]))) as context:
    profile(replace(context, validates=False), datetime.fromisoformat(sys.argv[2]))
    validate(context)
assert "great_expectations" not in sys.modules
"""


def test_every_window_is_checked_on_its_exact_counts_without_great_expectations(tmp_path):
    frame = features(logs(31, 200))
    frame.loc[between(frame, 29, 30) & (frame.index % 4 == 0), "heat"] = np.nan
    path = write(tmp_path, frame[~between(frame, 30)])
    subprocess.run([sys.executable, "-c", PROFILE_AND_VALIDATE, path, day(31).isoformat()], check=True)
    rows = Views(path).validations
    assert rows.groupby("window_start").size().to_dict() == {day(28): 18, day(29): 18}
    failed = rows.loc[~rows["success"], ["window_start", "column_name", "expectation", "observed"]]
    assert failed.to_numpy().tolist() == [[day(29), "heat", "nulls", 0.25]]
    assert rows["reason"].isna().all()

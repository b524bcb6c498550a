import pandas as pd

from driftloop.pipeline.compare import comparison
from driftloop.report.distribution import distribution_bars


def test_bars_are_shares_of_all_rows_and_empty_catch_all_bars_are_left_out():
    reference = pd.DataFrame({"plan": ["free", "free", "free", "pro"] * 25})
    current = pd.DataFrame({"plan": ["free", "free", "trial", None] * 25})
    result = comparison(reference, current, categorical=(), bins=10, decimal=None, checks=())
    assert distribution_bars(result.reference, result.profile, "plan") == [
        ("free", 0.75, 0.5),
        ("pro", 0.25, 0),
        ("(new)", 0, 0.25),
        ("(missing)", 0, 0.25),
    ]
    assert distribution_bars(result.reference, result.profile, "absent") == []

import pandas as pd
import pytest
import yaml

from driftloop.errors import InputError


def user_suite(path, *expectations):
    from driftloop.quality.custom import UserSuite

    path.write_text(yaml.safe_dump({"expectations": list(expectations)}))
    return UserSuite(path)


def test_results_hold_shares_and_aggregates_but_no_values(tmp_path):
    in_set = "expect_column_values_to_be_in_set"
    suite = user_suite(
        tmp_path / "suite.yaml",
        {"type": in_set, "kwargs": {"column": "note", "value_set": ["fine"]}, "id": "from-another-project"},
        {"type": in_set, "kwargs": {"column": "note", "value_set": ["fine", "private"]}},
        {"type": "expect_column_mean_to_be_between", "kwargs": {"column": "x", "max_value": 3}},
        {"type": "expect_column_to_exist", "kwargs": {"column": "gone"}},
    )
    rows = suite.validate(pd.DataFrame({"note": ["fine"] * 3 + ["private"], "x": [1, 2, 3, 4]}))
    assert {(row.expectation, row.success, row.observed, row.reason) for row in rows} == {
        (in_set, False, 0.25, f"note failed {in_set} in 25% of sampled rows"),
        (f"{in_set}#2", True, 0.0, None),
        ("expect_column_mean_to_be_between", True, 2.5, None),
        ("expect_column_to_exist", False, None, "gone failed expect_column_to_exist; the column is absent"),
    }


def test_a_suite_in_an_older_format_is_bad_input(tmp_path):
    with pytest.raises(InputError, match=r"cannot load the suite .*suite\.yaml"):
        user_suite(tmp_path / "suite.yaml", {"expectation_type": "expect_column_to_exist", "kwargs": {}})

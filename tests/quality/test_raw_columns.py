import json

import pytest

from driftloop.quality.raw_columns import RawColumn, RawType


@pytest.mark.parametrize(
    ("raw_type", "examples", "levels", "expected"),
    [
        (RawType.TEXT, ["1"], ["1", "2"], ["1", "2"]),
        (RawType.TEXT, ["True"], ["true"], ["true", "True", "TRUE"]),
        (RawType.TEXT, ["a", ""], ["a"], ["a", ""]),
        (RawType.TEXT, ["a  "], ["a", "b"], []),
        (RawType.INTEGER, [], ["-1", str(2**60 + 1)], [-1, 2**60 + 1]),
        (RawType.INTEGER, [], ["free", "pro"], ["free", "pro"]),
        (RawType.FLOAT, [], ["1", "2.5"], [1.0, 2.5]),
        (RawType.BOOLEAN, [], ["false"], [False]),
        (RawType.UNTYPED, ["1.0"], ["1", "NA"], [1]),
        (RawType.UNTYPED, ["007"], ["007"], ["007", 7]),
        (RawType.UNTYPED, ["true"], ["true"], ["true", "True", "TRUE", True]),
        (RawType.OTHER, [], ["2025-01-06"], []),
    ],
)
def test_levels_become_the_values_that_the_table_holds(raw_type, examples, levels, expected):
    # As JSON, since in Python 1, 1.0 and True are equal.
    assert json.dumps(RawColumn("x", raw_type, examples).values_of(levels)) == json.dumps(expected)

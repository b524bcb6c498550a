import numpy as np
import pytest

from driftloop.core.privacy.personal_columns import levels_are_personal, numbers_are_personal

FULL_NAMES = [f"{first}a {last}o" for first in "ABCDEFGHIJKL" for last in "MNOPQRSTUVWX"]
CODES = [f"C{number}" for number in range(300)]


@pytest.mark.parametrize(
    ("name", "levels", "personal"),
    [
        ("LastName", ["Okafor", "Smith"], True),
        ("billing_address_2", ["Flat B"], True),
        ("customer_id", ["c1", "c2"], True),
        ("sold_to", FULL_NAMES, True),
        ("order_id", CODES, True),
        ("notes", ["rang about the bill"], True),
        ("contact", ["a@b.example", "c@d.example", "none"], True),
        ("city", FULL_NAMES, False),
        ("product_id", CODES, False),
        ("customer", ["Guest", "Account"], False),
        ("phone", ["iPhone 15", "Pixel 8"], False),
        ("email_domain", ["gmail.com"], False),
        ("has_address", ["true", "false"], False),
    ],
)
def test_levels_are_judged_by_the_columns_name_and_what_it_holds(name, levels, personal):
    assert levels_are_personal(name, levels, rows=10_000) == personal


def test_any_column_whose_values_hardly_repeat_is_personal():
    assert [levels_are_personal("x", CODES, rows) for rows in (310, 3_100)] == [True, False]


@pytest.mark.parametrize(
    ("name", "first", "personal"),
    [
        ("user_id", 1, True),
        ("ssn", 78_051_120, True),
        ("x", 4_155_550_134, True),
        ("store_id", 1, False),
        ("minutes_on_phone", 1, False),
        ("revenue", 4_155_550_134, False),
        ("signed_up", 1_736_121_601, False),
    ],
)
def test_numbers_are_judged_likewise(name, first, personal):
    assert numbers_are_personal(name, first + 7.0 * np.arange(200), distinct=200) == personal

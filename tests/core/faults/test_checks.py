"""For each rule, a broken feed that it names, and then the changes of the world that none may."""

import re

import numpy as np
import pandas as pd
import pytest

from driftloop.core.data.formatting import format_share
from tests.core.faults.support import Feed, both, change, overwrite, scored, shuffle, some


def swap(first, second):
    return lambda frame: scored(frame.assign(**{first: frame[second], second: frame[first]}))


def null_in_isles(frame):
    return frame.assign(age=frame["age"].mask(frame["region"] == "isles"))


def lower_threshold(frame):
    return frame.assign(prediction=(frame["score"] > 0.4).astype(int))


# The damage, its check and column, and words of its sentence.
FAULTS = {
    "nulls": (overwrite("heat", np.nan, 0.3), "nulls", "heat", "missing in 30% of rows on 3 February 2025, against 0%"),
    "infinities": (overwrite("age", np.inf, 0.2), "nulls", "age", "infinite in 20%"),
    "text": (change("age", lambda ages: ages.astype(str).mask(some(ages, 0.2), "ERR")), "nulls", "age", "not a number"),
    "segment's nulls": (null_in_isles, "nulls", "age", "100% of rows with region=isles"),
    "frozen": (overwrite("price", 19.99, 1), "stuck", "price", "stuck at 19.99 in 100%"),
    "default": (overwrite("price", -1, 0.3), "stuck", "price", "stuck at -1 in 30%"),
    "zeros": (overwrite("age", 0, 0.15), "stuck", "age", "stuck at 0 in 15%"),
    "imputed mean": (overwrite("heat", 60.02, 0.3), "stuck", "heat", "stuck at 60.02 in 30%"),
    "clipped": (change("age", lambda ages: ages.clip(upper=48)), "stuck", "age", "No value was higher"),
    "stuck level": (overwrite("plan", "Free", 1), "stuck", "plan", "stuck at Free in 100%"),
    "known placeholder": (overwrite("plan", "unknown", 0.4), "stuck", "plan", "stuck at unknown in 4"),
    "stuck score": (lambda frame: frame.assign(score=0.7, prediction=1), "stuck", "score", "stuck at 0.7"),
    "lower case": (change("city", lambda names: names.str.lower()), "recoded", "city", "lacks .* in 100% of rows"),
    "padded": (change("city", lambda names: names + " "), "padded", "city", "ended with a space in about 100%"),
    "new placeholder": (overwrite("weather", "N/A", 0.1), "recoded", "weather", r"\(N/A\) in 10%"),
    "new codes": (change("plan", lambda names: "p_" + names), "recoded", "plan", r"\(p_Free, p_Basic, p_Pro\)"),
    "new numbers": (change("age", lambda ages: ages + 100), "recoded", "age", "were new"),
    "no longer whole": (change("age", lambda ages: ages + 0.37), "precision", "age", "no longer rounded to whole"),
    "rounded": (change("price", np.round), "precision", "price", "was rounded to whole numbers"),
    "rounded to tens": (change("heat", lambda heat: heat.round(-1)), "precision", "heat", "to multiples of 10 "),
    "one wild value": (change("price", lambda each: each.mask(each.index == 7, 1e6)), "impossible", "price", "1000000"),
    "one far value": (change("heat", lambda each: each.mask(each.index == 7, -460)), "impossible", "heat", "as -460"),
    "rare placeholder": (overwrite("items", -1, 0.03), "impossible", "items", "as low as -1 in 3.0% of rows"),
    "some in cents": (change("price", lambda x: x.mask(some(x, 0.2), x * 100)), "impossible", "price", "as high as"),
    "cents": (change("price", lambda prices: prices * 100), "units", "price", "fits values multiplied by 100"),
    "kilometres": (change("age", lambda ages: ages * 1.60934), "units", "age", "fits miles to kilometres"),
    "celsius": (change("heat", lambda heat: (heat - 32) / 1.8), "units", "heat", "fits Fahrenheit to Celsius"),
    "thousandths": (change("heat", lambda heat: heat / 1000), "units", "heat", "fits values divided by 1,000"),
    "halved": (change("heat", lambda heat: heat / 2), "units", "heat", "its scale has changed"),
    "negated": (change("price", np.negative), "units", "price", "fits a flipped sign"),
    "shuffled feature": (shuffle("country"), "shuffled", "country", "stopped following city"),
    "wrong rows": (shuffle("score", "prediction"), "shuffled", "score", "stopped following the features"),
    "threshold": (lower_threshold, "threshold", "prediction", "follows a threshold of about 0.5"),
    "wrong weekday": (overwrite("weekday", "Sunday", 1), "calendar", "weekday", "did not match the weekday"),
    "year 1970": (overwrite("year", 1970, 0.5), "calendar", "year", "did not match the year .* about 50%"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_breakage_is_one_fault_from_its_first_day_to_its_last(name):
    damage, check, column, words = FAULTS[name]
    feed = Feed()
    (first,) = feed.day(damage)
    assert (first.kind, first.check, first.column) == ("fault", check, column)
    assert re.search(words, first.sentence), first.sentence
    assert "on 3 February 2025" in first.sentence
    assert feed.found(damage, days=2) == [[(check, column)]] * 2
    assert feed.found() == [[]]


@pytest.mark.parametrize("columns", [("price", "age"), ("plan", "weather")])
def test_swapped_columns_are_a_fault_in_each(columns):
    feed = Feed()
    assert feed.found(swap(*columns), days=2) == [[("swapped", name) for name in columns]] * 2
    assert feed.found() == [[]]


def test_a_small_pile_counts_once_it_has_lasted_and_is_dated_from_its_start():
    feed = Feed()
    assert feed.found(overwrite("age", 40, 0.14)) == [[]]
    assert feed.found(overwrite("age", 55, 0.14)) == [[]]
    (fault,) = feed.day(overwrite("age", 55, 0.14))
    assert (fault.check, fault.rows.hours) == ("stuck", 48)


def test_a_weekend_flag_that_stops_moving_is_stuck_within_a_week():
    found = Feed().found(overwrite("is_weekend", 0, 1), days=9)
    assert found == [[]] * 7 + [[("stuck", "is_weekend")]] * 2


def test_scores_on_the_wrong_rows_are_found_in_24_rows_a_day():
    feed = Feed(rows=24)
    assert feed.found(days=5) == [[]] * 5
    assert feed.found(shuffle("score", "prediction")) == [[("shuffled", "score")]]


def group_booking(frame):
    return pd.concat([frame, frame.iloc[[0] * 50]]).iloc[50:]


def everything_moves(frame):
    return scored(frame.assign(heat=frame["heat"] + 12, price=(frame["price"] * 1.61).round(2), age=frame["age"] + 15))


CHANGES = {
    "shift": change("heat", lambda heat: heat + 25),
    "spread": change("heat", lambda heat: 60 + 2 * (heat - 60)),
    "high season": change("price", lambda prices: (prices * 2.2).round(2)),
    "everything moves": everything_moves,
    "fewer items": change("items", lambda items: np.maximum(items - 1, 0)),
    "new mix": overwrite("plan", "Pro", 0.5),
    "new product": overwrite("plan", "Gold", 0.2),
    "long tail": change("plan", lambda names: names.mask(some(names, 0.1), [f"p{row}" for row in names.index])),
    "first snow": overwrite("weather", "Snow", 1),
    "downpour": change("rain", lambda rain: (rain + np.arange(len(rain)) / 7).round(1)),
    "one more decimal": change("price", lambda prices: prices + prices.index % 10 / 1000),
    "a few nulls": overwrite("age", np.nan, 0.04),
    "group booking": group_booking,
    "new version": both(shuffle("score"), lambda frame: frame.assign(version="2", score=frame["score"].round(1))),
    "half the traffic": lambda frame: frame[::2],
}


@pytest.mark.parametrize("name", CHANGES)
def test_a_change_in_the_world_is_no_fault(name):
    assert Feed().found(CHANGES[name], days=2) == [[]] * 2


def test_new_months_and_years_are_no_fault():
    feed = Feed()
    feed.today = 358  # 30 December
    assert feed.found(days=4) == [[]] * 4


def test_the_figures_in_sentences_are_those_of_the_rows():
    feed = Feed(rows=3000)
    feed.day()
    before = feed.frame["price"].mean()
    clip_age, cents = change("age", lambda ages: ages.clip(lower=40)), change("price", lambda prices: prices * 100)
    units, stuck = feed.day(both(clip_age, cents))
    means = re.match(r"price averaged (\S+) on 4 February 2025, against (\S+) on 3 February 2025", units.sentence)
    quoted = [float(mean.replace(",", "")) for mean in means.groups()]
    assert quoted == pytest.approx([feed.frame["price"].mean(), before], abs=0.5)
    assert f"at 40 in {format_share((feed.frame['age'] == 40).mean())} of rows on 4 February 2025" in stuck.sentence


@pytest.mark.parametrize("damage", [overwrite("plan", "Free", 1), change("plan", lambda names: names.str.upper())])
def test_a_sensitive_columns_values_are_not_shown(damage):
    (fault,) = Feed(sensitive=["Plan"]).day(damage)
    assert "free" not in fault.sentence.lower()

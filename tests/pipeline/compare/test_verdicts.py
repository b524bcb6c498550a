"""What `compare` says of many-levelled columns, ids and calendar columns. Its sentences are checked on the rows."""

import re

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import driftloop

NUMBER = r"-?\d[\d,]*\.?\d*"


def verdicts(before, after, **options):
    found = driftloop.compare(pd.DataFrame(before), pd.DataFrame(after), **options)
    return found.query("metric == 'verdict'").set_index("column_name")


def alert(before, after):
    """The reason for the alert on one column."""
    verdict = verdicts({"x": before}, {"x": after}).loc["x"]
    assert verdict["status"] == "alert"
    return verdict["reason"]


def numbers_in(pattern, sentence):
    """The numbers that stand where the pattern has #."""
    match = re.fullmatch(pattern.replace("#", f"({NUMBER})"), sentence)
    assert match, sentence
    return [float(number.replace(",", "")) for number in match.groups()]


def levels(rng, weights, rows):
    codes = rng.choice(len(weights), rows, p=weights / weights.sum())
    return pd.Series(codes).astype(str).radd("s")


def percent(*masks):
    return approx([100 * np.mean(mask) for mask in masks], abs=0.51)


@pytest.mark.parametrize(("reference_rows", "rows"), [(1000, 500), (300, 3000), (3000, 100)])
def test_two_samples_of_a_long_tail_are_alike(reference_rows, rows):
    rng = np.random.default_rng(0)
    tails = [1 / np.arange(1, count + 1) ** exponent for count in (60, 300, 2000) for exponent in (0, 1, 1.5)]

    def draw(count):
        return {f"x{number}": levels(rng, weights, count) for number, weights in enumerate(tails)}

    assert sum("alert" in set(verdicts(draw(reference_rows), draw(rows))["status"]) for _ in range(6)) <= 1


def test_a_burst_of_new_levels_in_a_long_tail_is_found():
    rng = np.random.default_rng(0)
    weights = 1 / np.arange(1, 301)
    before, after = levels(rng, weights, 3000), levels(rng, weights, 1500)
    after[:300] = [f"new{number % 100}" for number in range(300)]
    pattern = r"the share of new levels in x, such as \w+, rose from #% to #%, where chance would give about #%"
    has_one_row = before.map(before.value_counts()) == 1
    assert numbers_in(pattern, alert(before, after)) == percent([False], ~after.isin(before), has_one_row)


@pytest.mark.parametrize("stores", [120, 1000])
def test_a_shift_spread_over_many_levels_is_found_and_sized(stores):
    rng = np.random.default_rng(0)
    before, after = levels(rng, np.ones(stores), 20_000), levels(rng, np.tile([1.0, 3.0], stores // 2), 20_000)
    pattern = r"the share of s# in x \w+ from #% to #%, and in all #% of rows moved between its levels"
    store, *shares, moved = numbers_in(pattern, alert(before, after))
    assert shares == approx([100 * (side == f"s{store:.0f}").mean() for side in (before, after)], abs=0.051)
    gaps = before.value_counts(normalize=True).sub(after.value_counts(normalize=True), fill_value=0)
    assert moved == approx(100 * gaps.abs().sum() / 2, abs=0.51)


@pytest.mark.parametrize(
    ("count", "level", "factor", "moved"), [(120, 70, 0, "fell"), (120, 70, 4, "rose"), (3000, 2500, 300, "rose")]
)
def test_one_small_level_that_surges_or_vanishes_is_named(count, level, factor, moved):
    rng = np.random.default_rng(0)
    weights = 1 / np.arange(50, 50 + count) ** (0.3 if count == 120 else 1)
    changed = weights.copy()
    changed[level] *= factor
    sentence = alert(levels(rng, weights, 30_000), levels(rng, changed, 10_000))
    assert sentence.startswith(f"the share of s{level} in x {moved} from")


def test_of_a_few_levels_the_one_that_moved_most_is_named():
    before, after = (np.repeat(["free", "basic", "pro"], rows) for rows in ([600, 300, 100], [500, 250, 250]))
    assert alert(before, after) == "the share of pro in x rose from 10% to 25%"
    before, after = (np.repeat(["free", "basic", "pro"], rows) for rows in ([4500, 250, 250], [4250, 450, 300]))
    assert alert(before, after) == "the share of free in x fell from 90% to 85%"


def test_a_new_level_is_named():
    assert alert(["a", "b"] * 200, ["a", "b", "a", "b", "c"] * 80) == (
        "the share of the new level c in x rose from 0% to 20%"
    )


def test_a_shift_is_told_by_the_median_and_a_new_spread_by_the_standard_deviation():
    before, noise = np.random.default_rng(0).normal(size=(2, 4000))
    medians = numbers_in("the median of x fell from # to #", alert(41 + 8 * before, 37 + 8 * noise))
    assert medians == approx([41 + 8 * np.median(before), 37 + 8 * np.median(noise)], abs=0.051)
    sds = numbers_in("the standard deviation of x rose from # to #", alert(before, 1.5 * noise))
    assert sds == approx([before.std(), 1.5 * noise.std()], abs=0.0051)


def test_values_that_leave_the_range_altogether_are_told_by_the_median():
    assert alert([5.0] * 100, [600.0] * 100) == "the median of x rose from 5 to 600"


def test_where_the_median_stays_put_the_share_beyond_a_value_is_given():
    rng = np.random.default_rng(0)
    before, after = (rng.lognormal(size=4000) * (rng.random(4000) < chance) for chance in (0.1, 0.3))
    cut, *shares = numbers_in("the share of x above # rose from #% to #%", alert(before, after))
    assert shares == percent(before > cut, after > cut)


def test_missing_and_wild_values_are_told_as_such():
    before, after = np.random.default_rng(0).normal(size=(2, 4000))
    is_hit = np.arange(4000) < 1000
    assert alert(before, np.where(is_hit, np.nan, after)) == "the share of x that is missing rose from 0% to 25%"
    after[:28] = 9999
    assert re.fullmatch(r"the maximum of x rose from \d\.?\d* to 9,999(\.0)?", alert(before, after))


@pytest.mark.parametrize("discrete", [False, True])
def test_a_new_association_names_the_level_and_its_shares(discrete):
    rng = np.random.default_rng(0)

    def draw(lift):
        carrier = rng.choice(["AA", "BA", "DL", "UA"], 2000)
        load = rng.normal(size=2000) + lift * ((carrier == "AA") - 0.25)
        return pd.DataFrame({"carrier": carrier, "load": np.round(load) if discrete else load})

    before, after = draw(0), draw(0.8)
    sentence = verdicts(before, after, checks=["associations"])["reason"]["carrier"]
    pattern = (
        "load was (?:above|at least) # in #% of rows with carrier=AA and #% of the others, "
        "against #% and #% in the reference"
    )
    cut, *shares = numbers_in(pattern, sentence)
    loads = [side["load"][(side["carrier"] == "AA") == is_aa] for side in (after, before) for is_aa in (True, False)]
    assert shares == percent(*(load >= cut if "at least" in sentence else load > cut for load in loads))


def test_ids_and_calendar_columns_are_checked_only_for_missing_values():
    rng = np.random.default_rng(0)
    times = pd.Series(pd.date_range("2024-11-01", periods=4000, freq="h"))
    rows = pd.DataFrame(
        {"id": np.arange(4000), "yr": times.dt.year - 2024, "mnth": times.dt.month, "name": times.dt.month_name()}
    )
    rows = rows.assign(x=rng.normal(size=4000), kind=rng.choice(["a", "b"], 4000))
    before, after = rows[:1400], rows[1400:]
    found = verdicts(before, after, checks=["associations", "correlations", "hdddm"])["status"]
    assert found.to_dict() == dict.fromkeys(["id", "yr", "mnth", "name"], "not_evaluated") | {"x": "ok", "kind": "ok"}
    broken = after.assign(mnth=after["mnth"].mask(after["x"] > 0))
    assert verdicts(before, broken)["status"]["mnth"] == "alert"

"""Sentences are checked against the raw rows of the periods that they name."""

import re

import pandas as pd
import pytest

from driftloop.core.incidents.sentences import describe
from tests.core.incidents.support import finding
from tests.support import between, evaluate_until, features, logs, write

DATE = r"\d+ \w+ \d{4}"
CHANGE = re.compile(
    rf"(?P<verb>rose|fell): it was (?P<after>\S+) (?:on|from (?P<first>{DATE}) to) (?P<last>{DATE}), "
    r"against (?P<before>\S+) in the (?P<days>\d+) days before"
)


def assert_quotes(shown, value):
    """The number is the value, rounded to the digits that are shown."""
    digits = shown.rstrip("%").replace(",", "")
    scaled = value * 100 if shown.endswith("%") else value
    assert float(digits) == pytest.approx(scaled, abs=0.51 * 10 ** -len(digits.partition(".")[2]))


def rows_from(frame, first, last):
    return frame[frame["ts"].dt.tz_localize(None).dt.floor("D").between(first, last)]


CHANGES = {
    "a jump": (lambda rows: rows.assign(heat=rows["heat"] - 9), "mean of heat", lambda rows: rows["heat"].mean()),
    "a small step": (lambda rows: rows.assign(a=rows["a"] + 0.17), "mean of a", lambda rows: rows["a"].mean()),
    "spread": (lambda rows: rows.assign(b=rows["b"] * 1.4), "deviation of b", lambda rows: rows["b"].std()),
    "mix": (
        lambda rows: rows.assign(plan=rows["plan"].mask(rows.index % 4 == 0, "pro")),
        "rows with plan=pro",
        lambda rows: (rows["plan"] == "pro").mean(),
    ),
    "one segment": (
        lambda rows: rows.assign(heat=rows["heat"] + 12 * (rows["region"] == "north")),
        "mean of heat in region=north",
        lambda rows: rows.loc[rows["region"] == "north", "heat"].mean(),
    ),
}


@pytest.mark.parametrize(("change", "subject", "statistic"), CHANGES.values(), ids=CHANGES)
def test_both_figures_are_those_of_the_rows_of_their_periods(tmp_path, change, subject, statistic):
    frame = features(logs(46, 400))
    frame = pd.concat([frame[~between(frame, 36)], change(frame[between(frame, 36)])])
    (summary,) = evaluate_until(write(tmp_path, frame, segments=["region"]), 46).incidents["summary"]
    said = CHANGE.search(summary)
    assert summary[: said.start()].endswith(f"{subject} ")
    last = pd.Timestamp(said["last"])
    first, one_day = pd.Timestamp(said["first"] or last), pd.Timedelta(days=1)
    after = statistic(rows_from(frame, first, last))
    before = statistic(rows_from(frame, first - int(said["days"]) * one_day, first - one_day))
    assert_quotes(said["after"], after)
    assert_quotes(said["before"], before)
    assert said["verb"] == ("rose" if after > before else "fell")


def test_a_further_jump_gets_its_own_date_and_leaves_the_first_as_it_was_told(tmp_path):
    frame = features(logs(36, 400))
    frame["heat"] += 8 * between(frame, 31) + 8 * between(frame, 33)
    path = write(tmp_path, frame)
    (first_told,) = evaluate_until(path, 33).incidents["summary"]
    (summary,) = evaluate_until(path, 36).incidents["summary"]
    assert summary.startswith(first_told)
    further = re.search(r"It then rose further, to (\S+) on 8 February 2025", summary)
    assert_quotes(further[1], frame.loc[between(frame, 33, 34), "heat"].mean())


@pytest.mark.parametrize(
    ("scenario", "alarm", "words"),
    [
        ("doubled", finding("", "count"), "The number of rows in a window rose: it was 400 on .* about 200 was"),
        ("shifted", finding("heat", "rank_spread"), "The mean of heat rose"),
        ("shifted", finding("heat", "rank_tails"), r"On .*, against the reference, the \w+ of heat rose from"),
        ("nulls", finding("a", "missing_rate"), "The share of rows in which a was missing rose: it was 25% on"),
        ("new level", finding("plan", "unseen_rate"), r".* plan was a value .* \(such as gold\) rose: it was 20% on"),
    ],
)
def test_other_metrics_are_told_in_the_columns_own_terms(context_of, scenario, alarm, words):
    assert re.match(words, describe(alarm, context_of(scenario), 0))


@pytest.mark.parametrize(("confined_to", "name"), [("region=north", "heat in region=north"), ("", "heat")])
def test_a_segment_is_named_only_if_the_change_is_confined_to_it(context_of, confined_to, name):
    alarm = finding("heat", in_segment="region=north", segment=confined_to)
    assert describe(alarm, context_of("shifted"), 0).startswith(f"The mean of {name} rose")

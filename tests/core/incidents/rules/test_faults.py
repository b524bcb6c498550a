"""One test for each fault rule: a broken feed that it names, and a real change that it leaves alone."""

import pytest

from driftloop.core.incidents.findings import collect_findings
from driftloop.core.incidents.rules import faults
from driftloop.core.incidents.rules.unit_changes import find_conversion
from tests.core.incidents.support import finding


@pytest.fixture
def applies(context_of):
    """Says whether a rule applies to an alarm on that series in that scenario."""

    def apply_rule(rule, scenario, *series, broad_change=False):
        return rule(faults.AlarmEvidence(finding(*series), context_of(scenario), broad_change))

    return apply_rule


def test_rows_lost_or_added(applies):
    assert applies(faults.rows_lost_or_added, "half lost", "", "count")
    assert applies(faults.rows_lost_or_added, "doubled", "", "count")
    assert not applies(faults.rows_lost_or_added, "unchanged", "", "count")


def test_nulls_rose(applies):
    assert applies(faults.nulls_rose, "nulls", "a", "missing_rate")
    assert not applies(faults.nulls_rose, "few nulls", "a", "missing_rate")


def test_number_is_stuck(applies):
    assert applies(faults.number_is_stuck, "stuck number", "heat", "repeat_rate")
    assert not applies(faults.number_is_stuck, "shifted", "heat", "repeat_rate")


def test_level_or_score_is_stuck(applies):
    rule = faults.level_or_score_is_stuck
    assert applies(rule, "stuck level", "plan", "repeat_rate")
    assert applies(rule, "stuck score", "score", "repeat_rate", "output")
    assert not applies(rule, "stuck score", "prediction", "repeat_rate", "output")
    assert not applies(rule, "stuck level", "plan", "repeat_rate", broad_change=True)
    assert not applies(rule, "new mix", "plan", "repeat_rate")


def test_levels_were_recoded(applies):
    assert applies(faults.levels_were_recoded, "recoded", "plan", "unseen_rate")
    assert not applies(faults.levels_were_recoded, "new level", "plan", "unseen_rate")


def test_unit_changed(applies):
    assert applies(faults.unit_changed, "celsius", "heat", "rank_mean")
    assert applies(faults.unit_changed, "thousands", "heat", "rank_mean", broad_change=True)
    assert not applies(faults.unit_changed, "celsius", "heat", "rank_mean", broad_change=True)
    assert not applies(faults.unit_changed, "shifted", "heat", "rank_mean")


def test_values_are_impossible(applies):
    assert applies(faults.values_are_impossible, "sentinel", "heat", "extreme_rate")
    assert not applies(faults.values_are_impossible, "shifted", "heat", "out_of_range_rate")


@pytest.mark.parametrize(
    ("scenario", "name"), [("celsius", "Fahrenheit to Celsius"), ("thousands", "values multiplied by 1,000")]
)
def test_a_conversion_is_named(context_of, scenario, name):
    assert find_conversion("heat", context_of(scenario)).name == name


@pytest.mark.parametrize(
    ("scenario", "expected"),
    [
        ("half lost", {"volume"}),
        ("nulls", {"nulls"}),
        ("stuck number", {"stuck"}),
        ("stuck level", {"stuck"}),
        ("recoded", {"recoded"}),
        ("thousands", {"units"}),
        ("sentinel", {"impossible"}),
        ("shifted", set()),
        ("spread", set()),
        ("new mix", set()),
    ],
)
def test_a_windows_alarms_get_the_fault_of_the_first_rule_that_applies(context_of, scenario, expected):
    findings = collect_findings(context_of(scenario))
    assert findings
    assert {each.fault for each in findings if each.fault} == expected

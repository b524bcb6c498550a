"""When probes show a lasting gain, and when they clearly show none."""

from datetime import UTC
from types import SimpleNamespace

import pytest
from msgspec import structs

from driftloop.core.data.settings import AlarmSettings
from driftloop.core.data.windows import DAY, Calendar
from driftloop.core.retraining.evidence import GainEvidence
from driftloop.core.retraining.probe import RetrainProbe
from tests.core.retraining.support import days, evidence_of, weekly_probe
from tests.support import day

FOUR_GOOD_DAYS = [0, 0, 0, 0.9, 0.9, 0.9, 0.9]


def is_due(evidence):
    return evidence.gain_worth_retraining() is not None


def incident(first, end, kind="data_fault", resolution=None):
    return SimpleNamespace(
        name="one", kind=kind, is_fault=kind == "data_fault", rows=days(first, end), resolution=resolution
    )


@pytest.mark.parametrize(
    ("weeks", "expected"),
    [
        pytest.param([0.09] * 4, True, id="a steady gain"),
        pytest.param([0.03] * 4, False, id="too small"),
        pytest.param([0, [0, 0, 0.9, 0.9, 0.9, 0, 0]], False, id="a storm"),
        pytest.param([FOUR_GOOD_DAYS], True, id="longer than a storm"),
        pytest.param([-0.5, -0.5, 0.2, 0.2], True, id="large, after losses"),
        pytest.param([-0.5, -0.5, 0.1, 0.1], False, id="modest, after losses"),
        pytest.param([0.4, 0.4, 0.4, 0], True, id="one poor week"),
        pytest.param([0.4, 0.4, 0, 0], False, id="gone"),
    ],
)
def test_a_gain_must_last(weeks, expected):
    assert is_due(evidence_of(*weeks)) is expected


def test_a_small_steady_gain_is_worth_a_gated_retrain_but_is_no_advice():
    evidence = evidence_of(*[0.06] * 4)
    assert evidence.gain_worth_trying() is not None
    assert evidence.gain_worth_retraining() is None


def test_a_gain_must_be_beyond_chance():
    assert not is_due(evidence_of(0.1, 0.1, noise=0.3))


def test_a_gain_expires_when_labels_stop():
    evidence, due = evidence_of(0.3), []
    for week in range(1, 5):
        evidence.update(RetrainProbe(days(7 * week, 7 * week + 7)), [], AlarmSettings())
        due.append(is_due(evidence))
    assert due == [True, True, True, False]


@pytest.mark.parametrize(
    ("kind", "resolution", "expected"),
    [
        ("data_fault", None, False),
        ("release", "recovered", False),
        ("data_fault", "dismissed", True),
        ("feature", None, True),
    ],
)
def test_rows_of_a_fault_or_a_bad_release_do_not_count_even_if_it_is_found_late(kind, resolution, expected):
    evidence = evidence_of(FOUR_GOOD_DAYS)
    evidence.update(None, [incident(3, 7, kind)], AlarmSettings())
    evidence.update(None, [incident(3, 7, kind, resolution)], AlarmSettings())
    evidence.update(None, [], AlarmSettings())
    assert is_due(evidence) is expected


def test_a_fault_is_remembered_only_while_a_probe_has_used_its_rows():
    evidence = evidence_of(0, incidents=[incident(3, 7)])
    assert evidence_of(*[0] * 11, evidence=evidence, first_week=1).unfit
    assert not evidence_of(0, evidence=evidence, first_week=12).unfit


def test_muted_days_do_not_count():
    evidence = GainEvidence()
    evidence.update(weekly_probe(0, FOUR_GOOD_DAYS), [], AlarmSettings(mutes=((days(3, 7), "a trial"),)))
    assert not is_due(evidence)


def test_different_losses_are_not_added_up():
    evidence = evidence_of(0.5)
    evidence.update(structs.replace(weekly_probe(1, 0), loss="error"), [], AlarmSettings())
    assert (evidence.overall.loss, evidence.overall.gain) == ("error", 0)


def test_the_figures_come_with_their_loss_rows_and_period():
    assert evidence_of(0.2, 0.3).overall.describe(Calendar(DAY, UTC)) == (
        "on 1,400 of the rows logged from 6 January 2025 to 19 January 2025, the Brier score was 0.150 "
        "for quick models trained on earlier rows, against 0.200 for the logged outputs"
    )


@pytest.mark.parametrize("rejected", [False, True])
def test_after_a_rejection_the_same_gain_is_no_reason_to_try_again(rejected):
    evidence = evidence_of(0.3)
    evidence.reset_after(day(7), rejected=rejected)
    assert not is_due(evidence)
    evidence_of(0.3, evidence=evidence, first_week=1)
    evidence.reset_after(day(7), rejected=rejected)  # each retrain resets it only once
    assert is_due(evidence) is not rejected


def test_no_gain_is_shown_only_by_models_that_had_time_to_learn_the_change():
    evidence = evidence_of(-0.05, -0.05)
    assert evidence.shows_no_gain_since(day(-28))
    assert not evidence.shows_no_gain_since(day(-27))


@pytest.mark.parametrize(
    "options", [{"noise": 0.3}, {"incidents": [incident(-20, -10)]}], ids=["uncertain", "trained on a fault"]
)
def test_no_gain_must_be_clear(options):
    assert not evidence_of(-0.05, -0.05, **options).shows_no_gain_since(day(-100))


def test_no_gain_stands_until_there_is_a_worthwhile_one():
    assert evidence_of(-0.05, -0.05, 0.03, 0.03).shows_no_gain_since(day(-100))
    assert not evidence_of(-0.05, -0.05, 0.08, 0.08).shows_no_gain_since(day(-100))


def test_a_gain_is_overwhelming_once_it_has_been_large_for_three_weeks():
    assert [evidence_of(*[0.3] * weeks).is_overwhelming for weeks in (2, 3)] == [False, True]

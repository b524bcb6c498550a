"""Rounds, probes, and the regret that they add up to."""

from datetime import UTC, timedelta

import pytest

from driftloop.core.data.windows import DAY, Calendar
from driftloop.core.retraining import probe
from driftloop.core.retraining.probe import Regret, RetrainProbe
from tests.core.retraining.support import days, sample_of
from tests.support import day, logs


@pytest.mark.parametrize(
    ("hours", "rows", "round_days"), [(1, 1000, 1), (24, 120, 1), (24, 100, 7), (24, 0, 28), (168, 50, 21)]
)
def test_a_round_is_a_day_or_whole_weeks_with_enough_rows(hours, rows, round_days):
    assert probe.round_calendar(Calendar(timedelta(hours=hours), UTC), rows).size == round_days * DAY


def test_the_tested_round_is_the_newest_whose_labels_are_in():
    assert probe.tested_round(Calendar(DAY, UTC), day(10), delay=2 * DAY) == days(7, 8)


def test_a_probe_gains_only_after_the_label_has_changed():
    sample = sample_of(logs(11, 200, flip_from=5, delay=0))
    assert probe.run_probe(sample, days(4, 5), now=day(11)).gain < 0
    assert probe.run_probe(sample, days(10, 11), now=day(11)).gain > 0.4
    assert probe.run_probe(sample, days(10, 11), now=day(9)) is None


def add_rounds(regret, gains):
    """Whether retraining is justified after each."""
    justified = []
    for gain in gains:
        regret.add(RetrainProbe(days(0, 1), gain, z=3.0))
        justified.append(regret.justifies_retraining)
    return justified


def test_small_gains_add_up_and_earlier_losses_do_not_delay_them():
    assert add_rounds(Regret(), [-0.5, 0.09, 0.09, 0.09]) == [False, False, False, True]


@pytest.mark.parametrize("rejected", [False, True])
def test_after_a_rejection_the_same_gain_is_no_reason_to_try_again(rejected):
    regret = Regret()
    add_rounds(regret, [0.3])
    regret.reset_after(day(1), rejected=rejected)
    assert not regret.justifies_retraining
    add_rounds(regret, [0.3])
    regret.reset_after(day(1), rejected=rejected)  # each retrain resets it only once
    assert regret.justifies_retraining is not rejected

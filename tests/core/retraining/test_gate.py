"""What a challenger must show."""

import numpy as np

from driftloop.core.retraining import gate

CHAMPION = np.random.default_rng(0).exponential(size=2000)
LABELS = np.arange(2000) % 2


def test_a_gain_overall_does_not_excuse_harm_to_a_segment():
    challenger, few = 0.5 * CHAMPION, np.arange(200)
    assert gate.evaluate(CHAMPION, challenger, LABELS, {"region=x": few}, "mae").passed
    challenger[few] = 2 * CHAMPION[few]
    result = gate.evaluate(CHAMPION, challenger, LABELS, {"region=x": few}, "mae")
    assert not result.passed
    assert "worse in region=x" in result.reason


def test_a_gain_must_be_both_certain_and_worth_having():
    certain_but_tiny, large_but_uncertain = 0.995 * CHAMPION, 0.98 * CHAMPION[::-1]
    for challenger in (certain_but_tiny, large_but_uncertain):
        result = gate.evaluate(CHAMPION, challenger, LABELS, {}, "mae")
        assert not result.passed
        assert result.reason.startswith("no real gain")


def test_too_few_rows_prove_nothing():
    assert gate.evaluate(CHAMPION[:20], np.zeros(20), LABELS[:20], {}, "mae").passed
    assert not gate.evaluate(CHAMPION[:19], np.zeros(19), LABELS[:19], {}, "mae").passed


def test_a_perfect_score_on_labels_that_do_not_vary_proves_nothing():
    result = gate.evaluate(CHAMPION, np.zeros(2000), np.zeros(2000), {}, "brier")
    assert (result.passed, result.reason) == (False, "all 2,000 held-out rows have the same label")

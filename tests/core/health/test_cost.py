"""What a change cost the model, in one sentence."""

import numpy as np

from driftloop.core.data.windows import Window
from tests.core.health.support import brier, episodes, measure, rare_logs, reverse
from tests.support import between, day, logs


def cost(frame, first, end):
    measured = measure(frame)
    checker = measured.checker()
    episodes(measured, checker)
    return checker.cost(Window(day(first), day(end)))


def test_a_harmless_period_gives_its_loss_beside_the_standard():
    frame = logs(20, 400, delay=0)
    assert cost(frame, 16, 19) == (
        f"From 22 January 2025 to 24 January 2025 the Brier score was {brier(frame[between(frame, 16, 19)]):.3f}, "
        f"against {brier(frame[between(frame, 0, 14)]):.3f} from 6 January 2025 to 19 January 2025: no sign of harm."
    )


def test_nothing_is_said_before_labels_come():
    assert cost(logs(20, 100, delay=3), 18, 20) is None


def test_few_labels_are_said_to_be_too_few():
    assert "too few labels" in cost(logs(20, 10, delay=0), 19, 20)


def test_a_bad_day_is_called_worse():
    frame = logs(20, 400, delay=0)
    assert cost(reverse(frame, between(frame, 17, 18)), 17, 18).endswith("the model did worse.")


def test_collapsed_ranking_is_told_though_the_loss_is_as_before():
    frame = rare_logs(18, 4_000)
    later = between(frame, 15)
    frame.loc[later, "label"] = np.random.default_rng(0).permutation(frame.loc[later, "label"])
    assert "the ROC AUC was" in cost(frame, 15, 18)


def test_no_period_is_called_harmless_while_harm_stands():
    assert "no sign" not in cost(logs(24, 400, flip_from=18, delay=0), 15, 17)


def test_a_model_that_was_already_poor_is_compared_with_the_days_before():
    sentence = cost(logs(26, 400, flip_from=14, delay=0), 22, 26)
    assert sentence.endswith("from 20 January 2025 to 27 January 2025: no worse than it already was.")

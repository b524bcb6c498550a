"""The standard outlives baselines."""

import pytest
from msgspec import structs
from scipy.special import expit

from tests.core.health.support import brier, episodes, measure, names
from tests.support import between, logs

HARM = [("harm", "loss", "")]


def promoted(frame):
    """A checker that has seen days 14 to 19, and then a new model whose label baseline is fitted on days 20 to 26."""
    before, after = measure(frame), measure(frame, reference=(20, 27))
    old_checker, checker = before.checker(), after.checker()
    episodes(before, old_checker, end=20)
    checker.resume(old_checker.state, [])
    checker.change_model()
    return after, checker


def test_a_poor_model_does_not_become_normal_with_a_new_baseline():
    measured, checker = promoted(logs(33, 300, flip_from=15, delay=0))
    assert not checker.state.harm.conditions
    (found,) = episodes(measured, checker)
    assert found.first.sentence.endswith("from 6 January 2025 to 19 January 2025.")
    assert not episodes(measured)


def test_a_better_model_raises_the_standard():
    frame = logs(36, 600, delay=0)
    frame.loc[~between(frame, 20, 30), "score"] = expit(1.1 * frame["a"])
    frame.loc[between(frame, 30), "score"] = expit(1.5 * frame["a"] + 1.5 * frame["heat"] / 10 - 9)
    measured, checker = promoted(frame)
    assert names(episodes(measured, checker)) == HARM
    assert checker.state.standard.overall.loss == pytest.approx(brier(frame[between(frame, 20, 27)]))


def test_a_reference_that_gives_no_standard_leaves_it_to_the_first_week():
    frame = logs(30, 300, flip_from=24, delay=0)
    measured = measure(frame)
    measured = measured._replace(labels=structs.replace(measured.labels, totals=None, window_totals=[]))
    (found,) = episodes(measured)
    assert found.first.sentence.endswith(
        f"against {brier(frame[between(frame, 14, 21)]):.3f} from 20 January 2025 to 26 January 2025."
    )

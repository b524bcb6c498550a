"""A new version is named if it is worse than the others, and only then."""

import numpy as np
import pytest
from msgspec import structs
from scipy.special import expit

from driftloop.pipeline.scanning import pushdown
from tests.core.health.support import BINARY, REGRESSION, brier, episodes, measure, names, regression_logs, reverse
from tests.support import MODEL, between, day, evaluate_until, logs, write

VERSIONED = structs.replace(BINARY, version="version")
RELEASE = ("release", "version", "version=2")


def released(frame, rows, score=None):
    """Version 2 serves these rows, with those scores."""
    frame["version"] = np.where(rows, "2", "1")
    if score is not None:
        frame.loc[rows, "score"] = score
    return frame


def share_of(frame, share):
    return np.random.default_rng(1).random(len(frame)) < share


@pytest.mark.parametrize("segments", [[], ["version"]])
def test_a_bad_canary_is_named_while_it_serves_and_is_not_harm(segments):
    frame = logs(28, 600, delay=0)
    frame = released(frame, between(frame, 16, 23) & share_of(frame, 0.2), 1 - frame["score"])
    (found,) = episodes(measure(frame, VERSIONED, segments=segments))
    assert (found.name, found.first.column, found.opened, found.closed) == (RELEASE, "version", 17, 23)
    old, new = (brier(rows) for _, rows in frame[between(frame, 16, 18)].groupby("version"))
    assert found.first.sentence == (
        f"From 22 January 2025 to 23 January 2025 the Brier score of version 2 was {new:.3f}, "
        f"against {old:.3f} for version 1."
    )


def test_a_version_that_lost_a_feature_is_worse_though_it_is_calibrated():
    frame = logs(22, 1000, delay=0)
    frame = released(frame, between(frame, 16) & share_of(frame, 0.3), expit(1.1 * frame["a"]))
    assert names(episodes(measure(frame, VERSIONED))) == [RELEASE]


def test_a_version_that_takes_all_the_traffic_is_compared_with_its_predecessor():
    frame = logs(28, 300, delay=0)
    frame = released(frame, between(frame, 20), 1 - frame["score"])
    (found,) = episodes(measure(frame, VERSIONED))
    assert (found.name, found.opened) == (RELEASE, 23)
    old = brier(frame[between(frame, 14, 20)])
    assert found.first.sentence.endswith(f"against {old:.3f} for version 1 from 20 January 2025 to 25 January 2025.")


@pytest.mark.parametrize("changed", [17, 23], ids=["before it", "after it"])
def test_concept_drift_is_not_blamed_on_a_release(changed):
    frame = logs(30, 300, flip_from=changed, delay=0)
    assert names(episodes(measure(released(frame, between(frame, 20)), VERSIONED))) == [("harm", "loss", "")]


def test_a_version_that_is_as_good_raises_nothing_though_it_ramps_up_in_a_storm():
    frame = logs(26, 1000, delay=0)
    storm = between(frame, 19, 21)
    frame = released(reverse(frame, storm), between(frame, 16) & share_of(frame, np.where(storm, 0.7, 0.05)))
    assert not episodes(measure(frame, VERSIONED))


def test_a_version_that_is_given_uncertain_rows_raises_nothing():
    frame = logs(24, 1000, delay=0)
    assert not episodes(measure(released(frame, between(frame, 16) & frame["score"].between(0.3, 0.7)), VERSIONED))


def test_a_version_that_is_given_a_hard_segment_raises_nothing():
    frame = logs(24, 600, delay=0)
    hard = frame["plan"] == "pro"
    assert not episodes(measure(released(reverse(frame, hard), between(frame, 16) & hard), VERSIONED))


def test_a_bad_regression_is_named():
    frame = regression_logs()
    frame = released(frame, between(frame, 16) & share_of(frame, 0.3))
    frame.loc[frame["version"] == "2", "prediction"] += 5
    (found,) = episodes(measure(frame, structs.replace(REGRESSION, version="version")))
    assert "the mean absolute error of version 2 was" in found.first.sentence


def test_a_bad_canary_does_not_hide_a_change_that_hurts_the_other_version():
    frame = logs(28, 600, flip_from=21, delay=0)
    frame = released(frame, between(frame, 16) & share_of(frame, 0.1), 1 - frame["score"])
    assert names(episodes(measure(frame, VERSIONED))) == [RELEASE, ("harm", "loss", "")]


def test_an_accepted_version_is_not_raised_again_even_as_harm():
    frame = logs(30, 400, delay=0)
    measured = measure(released(frame, between(frame, 16) & share_of(frame, 0.5), 1 - frame["score"]), VERSIONED)
    checker = measured.checker()
    (found,) = episodes(measured, checker, end=20)
    checker.accept(found.last)
    assert not episodes(measured, checker, first=20)


def test_a_bad_release_is_named_under_push_down(tmp_path, monkeypatch):
    monkeypatch.setattr(pushdown, "MAX_STREAMED_ROWS", 100)
    frame = logs(8, 1000, delay=0).drop(columns=["heat", "plan", "region"])
    frame = released(frame, between(frame, 5) & share_of(frame, 0.2), 1 - frame["score"])
    frame["prediction"] = (frame["score"] >= 0.5).astype(int)
    settings = {
        "source": {"path": "log.parquet", "timestamp": "ts", "pushdown": True},
        "reference": {"start": f"{day(0):%F}", "end": f"{day(5):%F}"},
        "model": MODEL | {"version": "version"},
    }
    views = evaluate_until(write(tmp_path, frame, segments=["version"], **settings), 8)
    assert views.incidents.query("severity == 'page'")[["kind", "segment"]].to_numpy().tolist() == [
        ["release", "version=2"]
    ]
    new_rows = frame[between(frame, 7) & (frame["version"] == "2")]
    assert views.metric("brier", segment="version=2")["value"][day(7)] == pytest.approx(brier(new_rows), rel=0.01)

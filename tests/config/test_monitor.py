import pytest

from driftloop.errors import InputError
from tests.config.support import GOOD, load

LABELLED = GOOD + "labels: {column: y}\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (GOOD + "retrain: {trainer: 'a.py:f'}", "needs the labels and model"),
        (GOOD + "model: {task: regression, prediction: p}\nfairness: {groups: g}", "needs a binary model"),
        (GOOD + "skew: {offline: t}", "needs source.id"),
        (GOOD + "skew: {max_linf: 0.2}", "skew needs offline"),
        (LABELLED + "model: {task: multiclass, prediction: p}\nchecks: [lfr]", "lfr is for binary"),
        (GOOD + "comparisons: [{lag: 36h}]", "whole windows"),
        (GOOD + "comparisons: [{rolling: 0}]", "whole windows"),
        (GOOD + "model: {task: binary}\nretrain: {dag_id: d, loss: mae}", "are for regression"),
        (GOOD + "model: {task: regression}\nretrain: {dag_id: d, loss: brier}", "are for regression"),
        (GOOD + "model: {task: multiclass, score: {a: p}}\nsensitive: [P]", "results show those"),
        (GOOD + "sensitive: [a]\nchecks: [robustness]", "hold no sensitive values"),
        (GOOD + "alarms: {mute: [{start: 2025-01-02, end: 2025-01-01}]}", "alarms.mute: end must be after"),
    ],
    ids=lambda value: value[-30:],
)
def test_sections_must_agree(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, text)


def test_only_what_is_measured_changes_the_fingerprint(tmp_path):
    same = [GOOD + "alarms: {false_per_year: 1}\nlateness: 1h", GOOD.replace("log.csv", "moved.csv"), GOOD + "bins: 10"]
    different = [GOOD + "segments: [a]", GOOD + "bins: 5", GOOD + "checks: [hdddm]"]
    assert len({load(tmp_path, text).fingerprint for text in [GOOD, *same]}) == 1
    assert len({load(tmp_path, text).fingerprint for text in [GOOD, *different]}) == 4


def test_the_fingerprint_is_the_one_that_stores_hold(tmp_path):
    """If it changed, an upgrade would give every monitor a new baseline."""
    assert load(tmp_path, LABELLED + "model: {task: binary, score: p}\nchecks: [ddm]").fingerprint == "50aa86a802aa379f"

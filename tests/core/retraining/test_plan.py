"""Which rows a retrain uses."""

from driftloop.core.data.windows import DAY
from driftloop.core.retraining.plan import make_plan
from tests.core.retraining.support import days, sample_of
from tests.support import day, logs


def plan_for(frame, end, change=None, excluded=()):
    return make_plan(sample_of(frame), DAY, end=day(end), as_of=day(end), change=change, excluded=list(excluded))


def test_after_a_change_training_starts_afresh_from_it():
    excluded = [days(1, 2), days(8.5, 8.75)]
    plan = plan_for(logs(9, 200, flip_from=7, delay=0), end=9, change=day(7), excluded=excluded)
    assert (plan.start, plan.mode, plan.excluded) == (day(7), "from_scratch", excluded[1:])
    assert plan.holdout == day(7 + 210 / 200)  # after 60% of the 350 rows since the change
    assert plan.reason.startswith("the rows before the change no longer help")


def test_with_nothing_changed_all_the_history_is_used_to_fine_tune():
    plan = plan_for(logs(24, 100, delay=0), end=24)
    assert (plan.start, plan.holdout, plan.mode) == (day(0), day(23), "fine_tune")
    assert plan.reason.startswith("older rows still help")


def test_too_few_labels_make_no_plan():
    assert plan_for(logs(4, 50, delay=3), end=4) is None

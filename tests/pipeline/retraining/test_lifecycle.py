"""The moves that a retrain may make, and that nothing else makes them."""

import re
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import get_args

import pytest

import driftloop
from driftloop.core.retraining.feedback import Outcome, RetrainMeasures
from driftloop.core.retraining.gate import GateResult
from driftloop.core.tasks.losses import Gain
from driftloop.pipeline import environment
from driftloop.pipeline.retraining import lifecycle
from driftloop.pipeline.retraining.request import record_trigger_failure
from driftloop.store.database import Database
from driftloop.store.store import Store
from tests.pipeline.retraining.support import PLAN
from tests.support import day

WINDOW = day(30)


def assess(store, *, passed):
    result = GateResult(passed, Gain(first=0.2, second=0.1, z=3.0, rows=500), "the gate's reason")
    assessment = lifecycle.Assessment(result, "brier", RetrainMeasures(gain=0.5))
    return lifecycle.record_assessment(store, WINDOW, assessment, champion="1", challenger="2")


MOVES = {
    "requested": lambda store: lifecycle.request(store, WINDOW, PLAN, "drift"),
    "triggered": lambda store: lifecycle.request_ungated(store, WINDOW, "drift"),
    "failed": lambda store: lifecycle.fail(store, WINDOW, "no model came"),
    "awaiting_approval": lambda store: assess(store, passed=True),
    "rejected": lambda store: assess(store, passed=False),
    "declined": lambda store: lifecycle.decline(store, WINDOW, "not now"),
    "promoting": lambda store: lifecycle.answer(store, WINDOW, approved=True),
    "promoted": lambda store: lifecycle.finish_promotion(store, WINDOW, effective_at=day(32), newest_window=day(31)),
    "rolling_back": lambda store: lifecycle.begin_rollback(store, WINDOW, "worse live"),
    "rolled_back": lambda store: lifecycle.finish_rollback(store, WINDOW, effective_at=day(35)),
}
PROMOTED = ["requested", "awaiting_approval", "promoting", "promoted"]


@pytest.fixture
def empty_store():
    with closing(Database(environment.store_url())) as database:
        yield Store(database, "demo")


def move_through(store, outcomes):
    for outcome in outcomes:
        assert MOVES[outcome](store).outcome == outcome


def test_every_outcome_has_its_row_in_the_table_and_can_be_reached():
    outcomes = set(get_args(Outcome))
    assert set(lifecycle.TRANSITIONS) == {None, *outcomes}
    assert set().union(*lifecycle.TRANSITIONS.values()) == outcomes


@pytest.mark.parametrize(
    "outcomes",
    [
        ["requested", "rejected"],
        ["requested", "awaiting_approval", "declined"],
        ["requested", "failed", "failed", "awaiting_approval"],
        ["requested", "failed", "rejected"],
        ["triggered", "failed"],
        [*PROMOTED, "rolling_back", "promoted", "rolling_back", "rolled_back"],
        ["requested", "failed", "requested", "awaiting_approval", "promoting", "declined"],
    ],
    ids="-".join,
)
def test_the_ways_that_a_retrain_can_go(empty_store, outcomes):
    move_through(empty_store, outcomes)
    assert empty_store.retrains.outcomes() == {WINDOW: outcomes[-1]}


@pytest.mark.parametrize(
    ("history", "illegal"),
    [
        ([], "promoted"),
        (["requested"], "requested"),
        (["requested"], "declined"),
        (["requested", "rejected"], "promoted"),
        (["requested", "awaiting_approval"], "promoted"),
        (PROMOTED, "declined"),
        ([*PROMOTED, "rolling_back", "rolled_back"], "rolling_back"),
    ],
)
def test_an_illegal_move_raises_and_writes_nothing(empty_store, history, illegal):
    move_through(empty_store, history)
    before = empty_store.retrains.all()
    with pytest.raises(lifecycle.IllegalTransitionError, match=f"cannot become {illegal}"):
        MOVES[illegal](empty_store)
    assert empty_store.retrains.all() == before


@pytest.mark.parametrize(
    ("history", "late"),
    [(PROMOTED, "failed"), (["requested", "rejected"], "promoting"), ([*PROMOTED[:2], "declined"], "promoting")],
)
def test_an_answer_or_a_failure_that_comes_too_late_changes_nothing(empty_store, history, late):
    move_through(empty_store, history)
    before = empty_store.retrains.get(WINDOW)
    assert MOVES[late](empty_store) == before


def test_a_move_keeps_what_earlier_ones_recorded_and_is_published_anew(empty_store):
    move_through(empty_store, PROMOTED[:-1])
    empty_store.retrains.mark_published(WINDOW, "promoting")
    record = MOVES["promoted"](empty_store)
    assert replace(record.training_plan(), requested_at=None) == PLAN
    assert (record.champion_score, record.challenger_score, record.challenger_version) == (0.2, 0.1, "2")
    assert (record.effective_at, record.settled_window, record.published) == (day(32), day(31), False)


@pytest.mark.parametrize(("history", "expected"), [(["requested"], "failed"), (PROMOTED, "promoted")])
def test_a_failed_trigger_fails_only_a_retrain_that_has_not_begun(empty_store, history, expected):
    move_through(empty_store, history)
    record_trigger_failure(empty_store, WINDOW, "mine")
    assert empty_store.retrains.outcomes() == {WINDOW: expected}


def test_nothing_else_writes_a_retrains_state():
    package = Path(driftloop.__file__).parent
    sources = {path.relative_to(package).as_posix(): path.read_text() for path in package.rglob("*.py")}

    def files_with(pattern):
        return {name for name, text in sources.items() if re.search(pattern, text)}

    assert files_with(r"\.write_outcome\b") == {"pipeline/retraining/lifecycle.py"}
    imports_the_table = r"store\.tables import (\([^)]*|.*)\bretrains\b|\btables\.retrains\b"
    assert files_with(imports_the_table) == {"store/retrains.py"}

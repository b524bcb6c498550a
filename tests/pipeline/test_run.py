"""The order of steps in one process, what a failure stops, and repeated runs."""

import threading

import pytest

from driftloop.config import load_monitor
from driftloop.errors import InputError, NotReadyError, ServiceError
from driftloop.pipeline.context import open_context
from driftloop.pipeline.retraining import lifecycle
from driftloop.pipeline.run import MONITORING_STEPS, RETRAINING_STEPS, Step
from driftloop.pipeline.run import run as run_all_steps
from tests import postgres as pg
from tests.pipeline.retraining.support import AUTO, PLAN
from tests.support import LABELS, MODEL, Views, day, evaluate_until, features, logs, run, troubled_logs, write

MONITORING = ["profile", "validate", "evaluate", "publish", "review", "decide"]


class StandIns:
    """Takes the place of every step's function. It lists the calls, and does for each step what `effects` says."""

    def __init__(self):
        self.called = []
        self.effects = {}

    def function_of(self, step):
        def function(context, **_arguments):
            self.called.append(step.name)
            effect = self.effects.get(step.name)
            if isinstance(effect, Exception):
                raise effect
            if effect:
                effect(context)

        return function


@pytest.fixture
def steps(monkeypatch):
    stand_ins = StandIns()
    monkeypatch.setattr(Step, "load", lambda step: stand_ins.function_of(step))
    return stand_ins


@pytest.fixture
def context(tmp_path):
    with open_context(load_monitor(write(tmp_path, model=MODEL, labels=LABELS, retrain=AUTO))) as opened:
        yield opened


def request_retrain(context):
    lifecycle.request(context.store, day(30), PLAN, "drift")


def test_every_declared_function_exists_and_each_step_comes_after_the_one_it_follows():
    declared = [*MONITORING_STEPS, *RETRAINING_STEPS]
    for position, step in enumerate(declared):
        assert callable(step.load())
        assert step.follows is None or step.follows in declared[:position]


def test_the_steps_are_called_in_the_declared_order(steps, context):
    steps.effects["decide"] = request_retrain
    run_all_steps(context)
    assert steps.called == [step.name for step in (*MONITORING_STEPS, *RETRAINING_STEPS)]
    assert steps.called == [*MONITORING, "challenge", "report"]


def test_a_monitor_with_no_gate_is_neither_reviewed_nor_retrained(steps, tmp_path):
    run(write(tmp_path), 30)
    assert steps.called == ["profile", "validate", "evaluate", "publish", "decide"]


@pytest.mark.parametrize(
    ("failing", "expected"),
    [
        ("profile", ["profile"]),
        ("evaluate", ["profile", "validate", "evaluate"]),
        ("publish", [*MONITORING, "challenge", "report"]),
        ("review", [*MONITORING, "challenge", "report"]),
        ("decide", MONITORING),
        ("challenge", [*MONITORING, "challenge", "report"]),
    ],
)
def test_a_failure_stops_only_what_follows_it_and_is_raised_at_the_end(steps, context, failing, expected):
    request_retrain(context)  # as a crash would have left it
    steps.effects[failing] = ServiceError("it is down")
    with pytest.raises(ServiceError, match="it is down"):
        run_all_steps(context)
    assert steps.called == expected


def test_of_several_failures_the_first_is_raised_and_the_others_are_logged(steps, context, caplog):
    request_retrain(context)
    steps.effects = {"publish": ServiceError("MLflow is down"), "challenge": InputError("the trainer raised")}
    with pytest.raises(ServiceError, match="MLflow is down"):
        run_all_steps(context)
    assert caplog.messages == ["demo: challenge failed too: the trainer raised"]


def test_an_unfinished_reference_is_only_a_warning(steps, context, caplog):
    steps.effects["profile"] = NotReadyError("nothing is due")
    run_all_steps(context)
    assert (steps.called, caplog.messages) == (["profile"], ["demo: nothing is due"])


def test_a_retrain_that_review_settles_is_reported_in_the_same_run(steps, context):
    request_retrain(context)
    steps.effects["review"] = lambda context: lifecycle.fail(context.store, day(30), "no model came")
    run_all_steps(context)
    assert steps.called == [*MONITORING, "report"]


def test_a_rerun_changes_nothing_and_both_stores_agree(tmp_path, postgres, mlflow, monkeypatch):
    path = write(tmp_path, troubled_logs())
    on_sqlite = run(path, 44)
    monkeypatch.setenv("DRIFTLOOP_STORE_URL", postgres)
    run(path, 44).assert_same(on_sqlite, Views.NAMES)
    versions = "SELECT xmin::text FROM driftloop.windows UNION ALL SELECT xmin::text FROM driftloop.metrics ORDER BY 1"
    before = pg.execute(postgres, versions)
    run(path, 44)
    run(path, 30)
    assert pg.execute(postgres, versions) == before
    assert pg.execute(
        postgres, "SELECT COUNT(*) FROM driftloop.v_metrics WHERE value = 'NaN' OR (value IS NULL AND reason IS NULL)"
    ) == [(0,)]
    assert pg.execute(postgres, "SELECT COUNT(*) FROM information_schema.tables WHERE table_schema = 'public'") == [
        (0,)
    ]


def test_two_runs_at_once_do_the_work_once(tmp_path, store):
    path, results = write(tmp_path, features(logs(34, 100))), []
    threads = [threading.Thread(target=lambda: results.append(evaluate_until(path, 34))) for _ in range(2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(results) == 2
    assert Views(path).metric("count", "")["value"].tolist() == [100] * 6

"""MLflow holds one current point for each window, whatever is restated and wherever a run is killed."""

from contextlib import suppress
from itertools import count

import pytest

from driftloop.config import load_monitor
from driftloop.core.data.windows import DAY
from driftloop.pipeline.context import open_context
from driftloop.pipeline.steps.publish import publish
from driftloop.store import tables
from driftloop.tracking import history, runs
from driftloop.tracking.client import mlflow as library
from driftloop.tracking.metrics import step_of
from tests.support import day, write

FIRST_STEP = step_of(day(0), DAY)


class Published:
    """A monitor whose windows the test writes, and what MLflow has of them."""

    def __init__(self, context):
        self.context, self.store = context, context.store
        self.tracking = context.mlflow.tracking
        self.client = self.tracking.client

    def save(self, number, accuracy, action="none"):
        database, key = self.store.database, self.store.results.window_key(day(number))
        window = {"window_end": day(number + 1), "baseline": 1, "row_count": 100, "status": "ok", "published": False}
        metric = {"segment": "", "column_name": "", "metric": "accuracy", "value": accuracy}
        with database.transaction() as connection:
            database.upsert(connection, tables.windows, key | window)
            database.upsert(connection, tables.decisions, key | {"action": action, "reason": "why"})
            database.upsert(connection, tables.metrics, key | metric)

    def publish(self, accuracies):
        for number, accuracy in accuracies.items():
            self.save(number, accuracy)
        publish(self.context)

    def runs(self, view=library.entities.ViewType.ACTIVE_ONLY):
        experiment = self.client.get_experiment_by_name("driftloop.demo")
        return self.client.search_runs([experiment.experiment_id], run_view_type=view)

    def run(self):
        (run,) = (run for run in self.runs() if run.info.run_name == "monitoring")
        return run

    def accuracies(self, *of_runs):
        """Each point as its window's number and its value, in these runs or else in all."""
        histories = (self.client.get_metric_history(run.info.run_id, "accuracy") for run in of_runs or self.runs())
        return sorted((point.step - FIRST_STEP, point.value) for points in histories for point in points)


@pytest.fixture
def published(tmp_path, mlflow):
    with open_context(load_monitor(write(tmp_path))) as context:
        yield Published(context)


@pytest.fixture
def short_archives(monkeypatch):
    """Day 0 is step 20094, so the archives begin on days -4, 1, 6, 11 and so on."""
    monkeypatch.setattr(history, "_WINDOWS_PER_ARCHIVE", 5)
    monkeypatch.setattr(history, "_MIN_RECENT_WINDOWS", 3)


def test_the_run_stays_while_no_point_changes(published):
    published.publish({0: 0.9, 1: None})
    run_id = published.run().info.run_id
    published.publish({0: 0.9, 1: 0.8})
    published.publish({2: 0.7})
    assert (published.run().info.run_id, published.accuracies()) == (run_id, [(0, 0.9), (1, 0.8), (2, 0.7)])


def test_a_restated_value_takes_the_place_of_the_old_one_and_a_removed_one_goes(published, monkeypatch):
    monkeypatch.setenv("DRIFTLOOP_MLFLOW_URL", "http://mlflow.invalid")
    published.save(3, 0.5, action="wait")
    published.publish({0: 0.9, 1: 0.9, 2: 0.9})
    old = published.run()
    assert old.data.tags["decision.2025-01-09T00-00"] == "wait: why"
    published.client.set_tag(old.info.run_id, "owner", "ada")
    published.client.log_text(old.info.run_id, "report", "reports/one.html")

    published.publish({2: 0.6, 3: None})
    new = published.run()
    assert (published.accuracies(), new.data.metrics["accuracy"]) == ([(0, 0.9), (1, 0.9), (2, 0.6)], 0.6)
    assert (new.data.tags["owner"], new.info.status) == ("ada", "FINISHED")
    assert "decision.2025-01-09T00-00" not in new.data.tags
    assert [file.path for file in published.client.list_artifacts(new.info.run_id, "reports")] == ["reports/one.html"]
    assert published.store.monitors.tracking_url().endswith(new.info.run_id)
    assert published.client.get_run(old.info.run_id).data.tags["driftloop.replaced_by"] == new.info.run_id


def test_a_replaced_run_that_someone_restores_is_not_taken_for_the_current_one(published):
    published.publish({0: 0.9})
    old_id = published.run().info.run_id
    published.publish({0: 0.6, 1: 0.7})
    published.client.restore_run(old_id)
    published.publish({2: 0.8})
    assert published.accuracies() == [(0, 0.6), (1, 0.7), (2, 0.8)]


def test_the_old_values_that_an_earlier_version_left_go_with_the_next_window(published):
    published.save(0, 0.6)
    published.store.results.mark_published([day(0)])
    run_id = published.tracking.find_or_create_run("demo", "monitoring").run_id
    for value in (0.9, 0.6):
        published.client.log_metric(run_id, "accuracy", value, int(day(1).timestamp() * 1000), FIRST_STEP)
    published.publish({1: 0.7})
    assert published.accuracies() == [(0, 0.6), (1, 0.7)]


def test_a_long_history_is_archived_so_that_late_labels_rewrite_little(published, short_archives):
    expected = dict.fromkeys(range(16), 0.9)
    published.publish(expected)
    published.publish({15: 0.8})
    archives = {run.info.run_id for run in published.runs()} - {published.run().info.run_id}
    assert (len(archives), published.accuracies(published.run())[0]) == (3, (11, 0.9))

    published.publish({15: 0.7, 16: 0.6})
    assert archives < {run.info.run_id for run in published.runs()}
    published.publish({3: 0.1})
    assert len(archives - {run.info.run_id for run in published.runs()}) == 1
    assert published.accuracies() == sorted((expected | {3: 0.1, 15: 0.7, 16: 0.6}).items())


def test_metrics_that_the_store_no_longer_keeps_stay_in_mlflow(published, short_archives):
    published.publish(dict.fromkeys(range(10), 0.9))
    published.store.retention.drop_metrics(day(8))
    published.publish({9: 0.8})
    assert published.accuracies() == [*((number, 0.9) for number in range(9)), (9, 0.8)]


def test_a_kill_at_any_write_is_mended_by_the_next_run(published, monkeypatch):
    monkeypatch.setattr(runs, "_RUNS_PER_PURGE", 1000)
    published.publish({0: 0.9})
    for fatal_write in count(1):
        writes = count(1)

        def dying(write, writes=writes, fatal_write=fatal_write):
            def write_and_die(*arguments, **options):
                result = write(*arguments, **options)
                if next(writes) == fatal_write:
                    raise KeyboardInterrupt
                return result

            return write_and_die

        with monkeypatch.context() as patch, suppress(KeyboardInterrupt):
            for name in ("create_run", "log_batch", "set_terminated", "delete_run"):
                patch.setattr(published.client, name, dying(getattr(published.client, name)))
            published.publish({0: 0.5, fatal_write: 0.5})
            break
        published.publish({0: 0.9, fatal_write: 0.9})
        assert published.accuracies() == [(number, 0.9) for number in range(fatal_write + 1)]
    assert fatal_write > 5


def test_a_window_that_is_restated_while_it_is_being_sent_is_sent_again(published, monkeypatch):
    send = history.History.publish

    def send_and_restate(*arguments):
        monkeypatch.setattr(history.History, "publish", send)
        run_path = send(*arguments)
        published.save(0, 0.6)
        return run_path

    monkeypatch.setattr(history.History, "publish", send_and_restate)
    published.publish({0: 0.9})
    assert published.accuracies() == [(0, 0.6)]


def test_replaced_runs_do_not_pile_up_in_a_local_file(published, monkeypatch):
    monkeypatch.setattr(runs, "_RUNS_PER_PURGE", 2)
    users_own = published.tracking.find_or_create_run("demo", "deleted by hand").run_id
    published.client.delete_run(users_own)
    for accuracy in (0.9, 0.8, 0.7):
        published.publish({0: accuracy})
    assert [run.info.run_id for run in published.runs(library.entities.ViewType.DELETED_ONLY)] == [users_own]
    assert published.accuracies() == [(0, 0.7)]


def test_a_retrains_outcome_follows_it_when_it_is_tried_again(published):
    for outcome, tags in [("requested", []), ("failed", ["failed"]), ("requested", ["requested"])]:
        published.store.retrains.write_outcome(day(0), outcome, reason="why", requested_at=day(1))
        publish(published.context)
        assert [run.data.tags["outcome"] for run in published.runs()] == tags

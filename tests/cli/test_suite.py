import json
from datetime import UTC, datetime, timedelta

import pytest
from click.testing import CliRunner

from driftloop.cli.suite import suite
from driftloop.config import load_monitor
from driftloop.errors import InputError
from driftloop.pipeline.context import open_context
from driftloop.pipeline.steps.profile import profile
from driftloop.pipeline.steps.validate import validate
from tests.quality.support import RANGE, arguments_of, varied_logs
from tests.support import Views, between, cli, day, evaluate_until, features, logs, write


def print_suite(path):
    return CliRunner().invoke(suite, [str(path)], catch_exceptions=False).stdout


def stored_baselines(path):
    with open_context(load_monitor(path)) as context:
        return len(context.store.baselines.all())


def test_it_prints_the_same_suite_before_and_after_the_first_run_and_stores_nothing(tmp_path):
    path = write(tmp_path, logs(29, 100))
    done = cli("suite", path)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["name"] == "demo"
    assert stored_baselines(path) == 0
    evaluate_until(path, 29, read=False)
    assert print_suite(path) == done.stdout


def test_it_follows_a_monitor_that_has_changed(tmp_path):
    frame = features(logs(29, 100))
    evaluate_until(write(tmp_path, frame), 29, read=False)
    path = write(tmp_path, frame, features=["b"])
    printed = json.loads(print_suite(path))
    assert (RANGE in arguments_of(printed, "b"), arguments_of(printed, "a")) == (True, {})
    assert stored_baselines(path) == 1


def test_it_says_when_the_reference_is_not_over(tmp_path):
    reference = {"start": f"{day(0):%F}", "end": f"{datetime.now(UTC) + timedelta(days=9):%F}"}
    with pytest.raises(InputError, match="no baseline to make a suite from, since the reference period runs until"):
        print_suite(write(tmp_path, features(logs(2, 10)), reference=reference))


@pytest.mark.parametrize("file", ["log.parquet", "log.csv"])
def test_a_monitor_can_use_it_as_its_own_suite(tmp_path, file):
    frame = varied_logs(30, 100)
    frame.loc[between(frame, 29), "cents"] /= 100
    frame.to_csv(tmp_path / "log.csv", index=False)
    settings = {"source": {"path": file, "timestamp": "ts"}, "categorical": ["tier", "dose"], "sensitive": ["heat"]}
    (tmp_path / "suite.json").write_text(print_suite(write(tmp_path, frame, **settings)))
    path = write(tmp_path, frame, **settings, validation={"suite": "suite.json"})
    with open_context(load_monitor(path)) as context:
        profile(context, day(30))
        validate(context)
    failed = Views(path).validations.query("suite == 'user' and not success")
    assert failed[["window_start", "column_name", "expectation"]].to_numpy().tolist() == [[day(29), "cents", RANGE]]

"""A real scheduler, with Postgres as warehouse and store; then its pages, in Chromium. The tests follow one story."""

import shutil
from datetime import UTC, datetime, timedelta

import httpx
import pandas as pd
import psutil
import pytest
from playwright.sync_api import expect, sync_playwright

from driftloop.config import load_monitor
from driftloop.pipeline.context import open_context
from driftloop.pipeline.steps.review import review
from driftloop.tracking.client import Tracking
from driftloop.tracking.registry import Registry
from tests import engines
from tests import postgres as pg
from tests.deployment import PASSWORDS, deploy
from tests.notify.support import NOTIFY, webhook
from tests.support import LABELS, MODEL, TRAINER, Views, between, cli, day, features, logs, write

pytestmark = [pytest.mark.xdist_group("airflow"), pytest.mark.slow]
TODAY = pd.Timestamp.now("UTC").floor("D")
SHIFT = TODAY - day(36)
TAG = "<img src=x onerror=alert(1)>"
PAUSED_DAG = """
from airflow.sdk import DAG, task

@task
def train(dag_run):
    import os, mlflow, pandas
    from sklearn.linear_model import LogisticRegression

    conf = dag_run.conf
    log = pandas.read_sql("SELECT * FROM churn", os.environ["AIRFLOW_CONN_WAREHOUSE"])
    rows = log[log["ts"].between(conf["plan"]["start"], conf["plan"]["holdout"], "left")]
    model = LogisticRegression().fit(rows[["a", "b"]], rows[conf["label"]])
    mlflow.sklearn.log_model(
        model, registered_model_name=conf["model"], serialization_format="cloudpickle", pip_requirements=[]
    )

with DAG("own_training", is_paused_upon_creation=True):
    train()
"""
HANGING_TRAINER = """
import ctypes, os, pathlib

def train(X, y, context):
    pathlib.Path(__file__ + ".pid").write_text(str(os.getpid()))
    print("the trainer has begun", flush=True)
    ctypes.PyDLL(None).sleep(600)
"""


def monitor(project, name, table, **settings):
    source = {"conn_id": "warehouse", "table": table, "timestamp": "ts"}
    reference = {"start": f"{day(0) + SHIFT:%F}", "end": f"{day(28) + SHIFT:%F}"}
    path = write(project / "include" / "monitors", name=name, source=source, reference=reference, **settings)
    path.rename(path.with_name(f"{name}.yaml"))


@pytest.fixture(scope="module")
def airflow(server, tmp_path_factory):
    project, url = tmp_path_factory.mktemp("project"), server.new_database()
    drifted, shifted = logs(36, 400, flip_from=30), features(logs(36, 400, seed=1))
    shifted[TAG] = shifted.pop("heat") + 10 * between(shifted, 32)
    pg.load(url, "churn", drifted.assign(ts=drifted["ts"] + SHIFT, label_ts=drifted["label_ts"] + SHIFT))
    pg.load(url, "inputs", shifted.assign(ts=shifted["ts"] + SHIFT))
    retrain = {"trainer": "fit.py:train", "timeout": "2s"}
    monitor(project, "churn", "churn", model=MODEL, labels=LABELS, retrain=retrain, notify=NOTIFY)
    monitor(
        project,
        "inputs",
        "inputs",
        segments=["region"],
        schedule={"assets": ["driftloop_churn"]},
        alarms={"page_on": ["feature"]},
    )
    own_model = MODEL | {"registry": {"name": "own"}}
    monitor(project, "own", "churn", model=own_model, labels=LABELS, retrain={"dag_id": "own_training"})
    (project / "include" / "monitors" / "broken.yaml").write_text("name: broken\nwindwo: 1d\n")
    (project / "include" / "monitors" / "fit.py").write_text(HANGING_TRAINER)
    (project / "dags").mkdir()
    (project / "dags" / "own.py").write_text(PAUSED_DAG)
    with (
        webhook() as (address, messages),
        deploy(project, AIRFLOW_CONN_WAREHOUSE=url, DRIFTLOOP_STORE_URL=url, DRIFT_NOTIFY=address) as deployment,
    ):
        deployment.messages = messages
        deployment.store, deployment.monitors = url, project / "include" / "monitors"
        yield deployment


def retrain_of(airflow, name):
    """The outcome and reason of a monitor's one retrain."""
    (row,) = pg.execute(airflow.store, f"SELECT outcome, reason FROM driftloop.v_retrains WHERE monitor = '{name}'")
    return row


def retraining_runs(airflow, name):
    return [run for run in airflow.runs("driftloop-retrain") if run["conf"]["monitor"] == name]


def registry_of(airflow, name):
    return Registry(Tracking(airflow.services.mlflow_url), name, "champion")


def test_a_scheduled_run_takes_the_retraining_branch(airflow):
    run = airflow.finished("driftloop_churn", "scheduled")
    tasks = airflow.tasks(run)
    assert run["state"] == "success", tasks
    assert [tasks[name] for name in ("retrain", "fix_data", "none", "done")] == [
        "success",
        "skipped",
        "skipped",
        "success",
    ]
    assert pg.execute(airflow.store, "SELECT kind FROM driftloop.v_incidents WHERE monitor = 'churn'") == [("concept",)]


def test_new_results_trigger_a_monitor_that_waits_for_them(airflow):
    tasks = airflow.tasks(airflow.finished("driftloop_inputs", "asset_triggered"))
    assert [tasks[name] for name in ("investigate", "retrain", "done")] == ["success", "skipped", "success"]
    extra = airflow.call("GET", "/assets/events?source_dag_id=driftloop_churn")["asset_events"][0]["extra"]
    assert (extra["severity"], extra["action"], extra["incidents"][0]["kind"]) == ("page", "retrain", "concept")


def test_a_broken_file_is_an_import_error(airflow):
    (error,) = airflow.call("GET", "/importErrors")["import_errors"]
    assert "broken.yaml:2: unknown key 'windwo'. Did you mean 'window'?" in error["stack_trace"]


def test_a_paused_target_is_a_visible_failure_that_releases_the_hold(airflow):
    run = airflow.finished("driftloop_own", "scheduled")
    assert (run["state"], airflow.tasks(run)["retrain"], airflow.runs("own_training")) == ("failed", "failed", [])
    query = "SELECT reason FROM driftloop.v_retrains WHERE monitor = 'own' AND outcome = 'failed'"
    assert "not paused" in airflow.wait(lambda: pg.execute(airflow.store, query), 30)[0][0]


def test_the_command_line_gives_the_same_rows(airflow, mlflow, monkeypatch):
    path = airflow.monitors / "inputs.yaml"
    monkeypatch.setenv("AIRFLOW_CONN_WAREHOUSE", airflow.store)
    assert cli("run", path).returncode == 0
    direct = Views(path)
    monkeypatch.setenv("DRIFTLOOP_STORE_URL", airflow.store)
    direct.assert_same(Views(path), Views.NAMES)


def test_the_incident_is_sent_before_training_and_a_trainer_that_hangs_is_killed_and_reported(airflow):
    (retraining,) = airflow.wait(lambda: retraining_runs(airflow, "churn"))
    tasks = airflow.ended(retraining)
    assert (tasks["challenge"], tasks["report"]) == ("failed", "success")
    assert retrain_of(airflow, "churn") == ("failed", "the trainer timed out after 0:00:02")
    assert "the trainer has begun" in airflow.log(retraining, "challenge")
    assert not psutil.pid_exists(int((airflow.monitors / "fit.py.pid").read_text()))
    assert "concept incident" in airflow.messages[0]["title"]
    assert f"{airflow.url}/" in airflow.messages[0]["message"]
    assert "retrain failed" in airflow.messages[-1]["title"]


def test_clearing_the_trigger_starts_no_second_run_and_approval_promotes(airflow):
    (airflow.monitors / "fit.py").write_text(TRAINER)
    path = airflow.monitors / "churn.yaml"
    path.write_text(path.read_text().replace("timeout: 2s", "timeout: 1h"))
    (run,), (retraining,) = airflow.runs("driftloop_churn"), retraining_runs(airflow, "churn")
    airflow.clear(run, "retrain")
    airflow.clear(retraining, "challenge")
    assert airflow.ended(run)["retrain"] == "skipped"
    registry = registry_of(airflow, "churn")
    assert "passed the gate" in airflow.question(retraining)
    assert registry.champion() is None
    airflow.press(retraining, "Promote")
    assert set(airflow.ended(retraining).values()) == {"success"}
    assert (registry.champion(), retrain_of(airflow, "churn")[0]) == ("1", "promoted")
    assert registry.load("1").predict(pd.DataFrame({"a": [0.0], "b": [-2.0]})).tolist() == [1]


def test_an_answer_that_contradicts_an_earlier_one_fails_and_says_why(airflow):
    (retraining,) = retraining_runs(airflow, "churn")
    airflow.clear(retraining, "approve")
    airflow.press(retraining, "Keep the champion")
    assert airflow.ended(retraining)["promote"] == "failed"
    assert "version 1 has already been approved" in airflow.log(retraining, "promote")
    assert (registry_of(airflow, "churn").champion(), retrain_of(airflow, "churn")[0]) == ("1", "promoted")


def test_unpausing_the_users_dag_and_clearing_the_trigger_gets_its_model_gated(airflow):
    (run,) = airflow.runs("driftloop_own")
    airflow.call("PATCH", "/dags/own_training", is_paused=False)
    airflow.clear(run, "retrain")
    assert airflow.ended(run)["retrain"] == "success"
    assert airflow.finished("own_training", "operator_triggered")["state"] == "success"
    assert retrain_of(airflow, "own")[0] == "requested"
    airflow.clear(run, "review")
    assert airflow.ended(run)["ask_approval"] == "success"
    assert retrain_of(airflow, "own")[0] == "awaiting_approval"


def test_a_lost_question_is_asked_again_and_its_answer_outlasts_a_typo(airflow, monkeypatch):
    (run,), (first,) = airflow.runs("driftloop_own"), retraining_runs(airflow, "own")
    airflow.question(first)
    airflow.give_up(first, "approve")
    airflow.ended(first)
    airflow.clear(run, "review")
    second = airflow.run_named("driftloop-retrain", first["dag_run_id"] + "__2")
    airflow.question(second)

    path = airflow.monitors / "own.yaml"
    correct = path.read_text()
    path.write_text(correct + "windwo: 1d\n")
    airflow.press(second, "Promote")
    airflow.wait(lambda: airflow.tasks(second)["promote"] == "failed")
    path.write_text(correct)
    assert "The approval is stored" in airflow.log(second, "promote")

    monkeypatch.setenv("DRIFTLOOP_STORE_URL", airflow.store)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", airflow.services.mlflow_url)
    with open_context(load_monitor(path)) as context:
        review(context)
    assert (registry_of(airflow, "own").champion(), retrain_of(airflow, "own")[0]) == ("1", "promoted")


def test_a_manual_run_restates_from_its_parameter_and_a_backfill_finds_nothing_to_repeat(airflow):
    def stored_means():
        query = "SELECT value FROM driftloop.v_metrics WHERE monitor = 'inputs' AND column_name = 'a' AND segment = ''"
        return [value for (value,) in pg.execute(airflow.store, f"{query} AND metric = 'mean' ORDER BY window_start")]

    incidents = "SELECT incident_id, opened_window, closed_window FROM driftloop.v_incidents WHERE monitor = 'inputs'"
    means, incidents_before = stored_means(), pg.execute(airflow.store, incidents)
    start, end = day(29) + SHIFT, day(30) + SHIFT
    pg.execute(airflow.store, f"UPDATE inputs SET a = a + 0.01 WHERE ts >= '{start}' AND ts < '{end}'")
    airflow.call("POST", "/dags/driftloop_inputs/dagRuns", logical_date=None, conf={"restate_from": f"{start:%F}"})
    past = datetime.now(UTC) - timedelta(days=3)
    airflow.call(
        "POST",
        "/backfills",
        dag_id="driftloop_churn",
        from_date=(past - timedelta(days=1)).isoformat(),
        to_date=past.isoformat(),
    )
    restatement = airflow.finished("driftloop_inputs", "manual")
    assert restatement["state"] == "success"
    assert f"Returned value was: {len(means) - 1}" in airflow.log(restatement, "profile")
    assert stored_means() == pytest.approx([means[0], means[1] + 0.01, *means[2:]])
    assert pg.execute(airflow.store, incidents) == incidents_before
    assert airflow.finished("driftloop_churn", "backfill")["state"] == "success"
    assert len(retraining_runs(airflow, "churn")) == 1


def incident_of(airflow):
    return pg.execute(airflow.store, "SELECT incident_id FROM driftloop.v_incidents WHERE monitor = 'inputs'")[0][0]


def test_every_route_needs_a_login_and_access_to_its_dag(airflow):
    viewer, base = airflow.client("viewer", "/driftloop"), "/dags/driftloop_churn"
    paths = [base + tail for tail in ("", "/report", "/mlflow", "/column?name=a", "/runs/x", "/incidents/x")]
    anonymous = httpx.Client(base_url=f"{airflow.url}/driftloop", trust_env=False, timeout=60)
    assert {anonymous.get(path).status_code for path in ["/", *paths]} == {401}
    assert {anonymous.get(path).status_code for path in ("/docs", "/openapi.json")} == {404}
    assert {viewer.get(path).status_code for path in paths} == {403}
    assert ["inputs" in viewer.get("/").text, "churn" in viewer.get("/").text] == [True, False]
    assert viewer.get(f"/dags/driftloop_own/incidents/{incident_of(airflow)}").status_code == 404


def test_actions_need_edit_rights_and_our_own_page(airflow):
    path, form = f"/dags/driftloop_inputs/incidents/{incident_of(airflow)}", {"response": "acknowledge"}
    viewer, admin = airflow.client("viewer", "/driftloop"), airflow.client("admin", "/driftloop")
    assert "<form" not in viewer.get(path).text
    assert viewer.post(path, data=form, headers={"Sec-Fetch-Site": "same-origin"}).status_code == 403
    for headers in ({"Sec-Fetch-Site": "cross-site"}, {"Origin": "http://other.invalid"}, {}):
        assert admin.post(path, data=form, headers=headers).status_code == 403
    assert pg.execute(airflow.store, "SELECT COUNT(*) FROM driftloop.incident_responses") == [(0,)]


def test_tasks_link_to_the_report_and_to_mlflow_which_has_the_report_too(airflow):
    run = airflow.finished("driftloop_inputs", "asset_triggered")
    links = airflow.call("GET", f"/dags/driftloop_inputs/dagRuns/{run['dag_run_id']}/taskInstances/publish/links")[
        "extra_links"
    ]
    admin = airflow.client("admin")
    assert "Evidence for inputs-" in admin.get(links["Drift report"]).text
    address = admin.get(links["MLflow run"]).headers["location"]
    assert address.startswith(airflow.services.mlflow_url)
    (artifact,) = Tracking(airflow.services.mlflow_url).client.list_artifacts(address.rpartition("/")[2], "reports")
    assert artifact.path == f"reports/{incident_of(airflow)}.html"


def test_the_pages_in_a_browser(airflow):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    engines.require("Chromium", chromium, "install it")
    with sync_playwright() as playwright:
        page, fetched, dialogs = playwright.chromium.launch(executable_path=chromium).new_page(), [], []
        page.on("request", lambda request: fetched.append(request.url))
        page.on("dialog", lambda dialog: dialogs.append(dialog.message))
        expect.set_options(timeout=30_000)
        page.goto(airflow.url)
        page.fill("[name=username]", "admin")
        page.fill("[name=password]", PASSWORDS["admin"])
        page.click("[type=submit]")
        page.get_by_role("link", name="Drift", exact=True).click()
        frame = page.frame_locator("iframe")
        frame.get_by_role("link", name="inputs", exact=True).click()
        frame.locator("svg a", has_text=TAG[:15]).last.locator("text").click()
        expect(frame.locator("h1")).to_have_text(TAG)
        expect(frame.get_by_text("one point beyond the limit").first).to_be_visible()
        page.goto(f"{airflow.url}/plugin/drift/driftloop/dags/driftloop_inputs/incidents/{incident_of(airflow)}")
        frame.get_by_label("Note").fill("<b>on it</b>")
        frame.get_by_role("button", name="Acknowledge").click()
        expect(frame.get_by_role("row", name="acknowledged admin <b>on it</b>")).to_be_visible()
        frame.get_by_role("button", name="Accept as the new normal").click()
        expect(frame.get_by_text("A person accepted the change")).to_be_visible()
        for tail in ("", f"/runs/{airflow.runs('driftloop_churn')[0]['dag_run_id']}"):
            page.goto(f"{airflow.url}/dags/driftloop_churn{tail}")
            page.locator("a[href*='plugin/drift-dag']").click()
            expect(frame.get_by_role("heading", name="Timeline")).to_be_visible()
    assert dialogs == []
    assert [url for url in fetched if not url.startswith((airflow.url, "data:", "blob:"))] == []

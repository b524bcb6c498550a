"""A real scheduler, with Postgres as warehouse and store; then its pages, in Chromium. The tests follow one story."""

import shutil
from datetime import UTC, datetime, timedelta

import httpx
import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright

from driftloop.tracking.client import Tracking
from driftloop.tracking.registry import Registry
from tests import engines
from tests import postgres as pg
from tests.deployment import PASSWORDS, deploy
from tests.support import LABELS, MODEL, TRAINER, Views, between, cli, day, features, logs, write

pytestmark = pytest.mark.xdist_group("airflow")
TODAY = pd.Timestamp.now("UTC").floor("D")
SHIFT = TODAY - day(36)
TAG = "<img src=x onerror=alert(1)>"
PAUSED_DAG = """
from airflow.sdk import DAG
from airflow.providers.standard.operators.empty import EmptyOperator
with DAG("own_training", is_paused_upon_creation=True):
    EmptyOperator(task_id="train")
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
    monitor(project, "churn", "churn", model=MODEL, labels=LABELS, retrain={"trainer": "fit.py:train"})
    monitor(
        project,
        "inputs",
        "inputs",
        segments=["region"],
        schedule={"assets": ["driftloop_churn"]},
        alarms={"page_on": ["feature"]},
    )
    monitor(project, "own", "churn", model=MODEL, labels=LABELS, retrain={"dag_id": "own_training"})
    (project / "include" / "monitors" / "broken.yaml").write_text("name: broken\nwindwo: 1d\n")
    (project / "include" / "monitors" / "fit.py").write_text(TRAINER)
    (project / "dags").mkdir()
    (project / "dags" / "own.py").write_text(PAUSED_DAG)
    with deploy(project, AIRFLOW_CONN_WAREHOUSE=url, DRIFTLOOP_STORE_URL=url) as deployment:
        deployment.store, deployment.monitors = url, project / "include" / "monitors"
        yield deployment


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


def test_clearing_the_trigger_starts_no_second_run_and_approval_promotes(airflow):
    (run,) = airflow.runs("driftloop_churn")
    airflow.call(
        "POST",
        "/dags/driftloop_churn/clearTaskInstances",
        dry_run=False,
        only_failed=False,
        task_ids=["decide"],
        include_downstream=True,
        dag_run_id=run["dag_run_id"],
    )
    assert airflow.finished("driftloop_churn", "scheduled")["state"] == "success"
    (retraining,) = airflow.runs("driftloop-retrain")
    question = f"/dags/driftloop-retrain/dagRuns/{retraining['dag_run_id']}/taskInstances/approve/-1/hitlDetails"
    airflow.wait(lambda: airflow.api.get(question).is_success)
    registry = Registry(Tracking(airflow.services.mlflow_url), "churn", "champion")
    assert "passed the gate" in airflow.call("GET", question)["body"]
    assert registry.champion() is None
    airflow.call("PATCH", question, chosen_options=["Promote"], params_input={})
    assert airflow.finished("driftloop-retrain", retraining["run_type"])["state"] == "success"
    assert registry.champion() == "1"
    assert registry.load("1").predict(pd.DataFrame({"a": [0.0], "b": [-2.0]})).tolist() == [1]
    assert pg.execute(airflow.store, "SELECT outcome FROM driftloop.v_retrains WHERE monitor = 'churn'") == [
        ("promoted",)
    ]


def test_manual_and_backfill_runs_find_nothing_to_repeat(airflow):
    airflow.call("POST", "/dags/driftloop_inputs/dagRuns", logical_date=None)
    past = datetime.now(UTC) - timedelta(days=3)
    airflow.call(
        "POST",
        "/backfills",
        dag_id="driftloop_churn",
        from_date=(past - timedelta(days=1)).isoformat(),
        to_date=past.isoformat(),
    )
    assert airflow.finished("driftloop_inputs", "manual")["state"] == "success"
    assert airflow.finished("driftloop_churn", "backfill")["state"] == "success"
    assert len(airflow.runs("driftloop-retrain")) == 1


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

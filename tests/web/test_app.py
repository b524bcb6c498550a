"""The routes, behind stand-in logins: the X-User header names the user."""

from dataclasses import replace
from typing import Annotated

import pytest
from fastapi import Depends, Header, HTTPException, Request
from fastapi.testclient import TestClient

from driftloop.errors import ServiceError
from driftloop.store.store import Store
from driftloop.web.app import create_app
from driftloop.web.forms import MAX_FORM_BYTES
from driftloop.web.host import Auth, Host
from tests.queries.support import SHIFT_DAY, drifted_store
from tests.support import day

MONITOR = "/dags/monitor_demo"
OWN_PAGE = {"Sec-Fetch-Site": "same-origin"}
ACKNOWLEDGE = {"response": "acknowledge"}
VISIBLE_DAGS = {"editor": {"monitor_demo", "monitor_new", "demo"}, "viewer": {"monitor_demo"}, "stranger": {"demo"}}


def user_name(x_user: Annotated[str | None, Header()] = None):
    if x_user is None:
        raise HTTPException(401)
    return x_user


User = Annotated[str, Depends(user_name)]


def visible_dag_ids(user: User):
    return VISIBLE_DAGS[user]


def may_edit(user: User):
    return user == "editor"


def require_view_access(dag_id: str, user: User):
    if dag_id not in VISIBLE_DAGS[user]:
        raise HTTPException(403)


def require_edit_access(user: User):
    if not may_edit(user):
        raise HTTPException(403)


@pytest.fixture
def database(tmp_path):
    with drifted_store(tmp_path) as database:
        yield database


@pytest.fixture
def host(database):
    auth = Auth(
        require_login=user_name,
        require_view_access=require_view_access,
        require_edit_access=require_edit_access,
        may_edit=may_edit,
        user_name=user_name,
        visible_dag_ids=visible_dag_ids,
    )
    return Host(
        auth=auth,
        root_path="/mounted",
        public_netloc="public.invalid",
        dag_prefix="monitor_",
        database=lambda: database,
        run_clock=lambda dag_id, run_id: day(SHIFT_DAY) if run_id == "early/run" else None,
    )


@pytest.fixture
def store(database):
    return Store(database, "demo")


@pytest.fixture
def incident_path(store):
    (incident,) = store.incidents.all()
    return f"{MONITOR}/incidents/{incident.incident_id}"


def client(host, user=None):
    return TestClient(create_app(host), headers={"X-User": user} if user else {}, follow_redirects=False)


def test_every_route_needs_a_login_and_access_to_its_dag(host, incident_path):
    paths = [incident_path, *(MONITOR + tail for tail in ("", "/report", "/mlflow", "/column?name=a", "/runs/x"))]
    anonymous, stranger = client(host), client(host, "stranger")
    assert {anonymous.get(path).status_code for path in ["/", *paths]} == {401}
    assert {anonymous.post(incident_path, data=form).status_code for form in (ACKNOWLEDGE, None)} == {401}
    assert {anonymous.get(path).status_code for path in ("/docs", "/redoc", "/openapi.json")} == {404}
    assert {stranger.get(path).status_code for path in paths} == {403}


def test_the_fleet_links_only_to_the_monitors_that_the_user_may_see(host):
    assert f'href="/mounted{MONITOR}"' in client(host, "viewer").get("/").text
    assert "No monitor that you may see" in client(host, "stranger").get("/").text


def test_pages_are_not_cached_and_run_no_scripts(host):
    page = client(host, "viewer").get(f"{MONITOR}/column?name=heat")
    assert "heat: mean" in page.text
    assert page.headers["cache-control"] == "no-store"
    assert page.headers["content-security-policy"].startswith("default-src 'none'")


def test_the_report_holds_the_evidence_in_place_of_links(host):
    viewer = client(host, "viewer")
    page, report = viewer.get(MONITOR).text, viewer.get(f"{MONITOR}/report").text
    assert ("href=" in page, "Evidence for" in page) == (True, False)
    assert ("href=" in report, "Evidence for" in report) == (False, True)


def test_a_runs_page_stops_at_its_clock(host):
    viewer = client(host, "viewer")
    assert "Window of 6 Feb 2025" in viewer.get(f"{MONITOR}/runs/early/run").text
    assert "Window of 9 Feb 2025" in viewer.get(f"{MONITOR}/runs/unknown").text


def test_the_way_to_mlflow_opens_once_something_is_published(host, store):
    viewer = client(host, "viewer")
    assert viewer.get(f"{MONITOR}/mlflow").status_code == 404
    store.monitors.save_tracking_url("http://mlflow.invalid/run")
    assert viewer.get(f"{MONITOR}/mlflow").headers["location"] == "http://mlflow.invalid/run"


def test_errors_become_pages_with_a_status_for_their_cause(host):
    def store_is_down():
        raise ServiceError("the store is down")

    editor = client(host, "editor")
    assert {editor.get(path).status_code for path in ("/dags/monitor_new", "/dags/demo")} == {404}
    assert editor.post(f"{MONITOR}/incidents/x", data=ACKNOWLEDGE, headers=OWN_PAGE).status_code == 409
    page = client(replace(host, database=store_is_down), "editor").get("/")
    assert (page.status_code, "the store is down." in page.text) == (503, True)


@pytest.mark.parametrize("headers", [OWN_PAGE, {"Origin": "http://testserver"}, {"Origin": "https://public.invalid"}])
def test_an_acknowledgement_is_stored_with_its_author(host, store, incident_path, headers):
    response = client(host, "editor").post(incident_path, data=ACKNOWLEDGE | {"note": "on\0 it é"}, headers=headers)
    assert (response.status_code, response.headers["location"]) == (303, f"/mounted{incident_path}")
    (incident,) = store.incidents.all_open()
    assert store.incidents.events(incident.incident_id)[-1][1:] == ("acknowledged", "editor", "on it é")


@pytest.mark.parametrize(("button", "resolution"), [("accept", "accepted"), ("dismiss", "dismissed")])
def test_an_answer_closes_the_incident_at_once(host, store, incident_path, button, resolution):
    editor = client(host, "editor")
    assert f'value="{button}"' in editor.get(incident_path).text
    editor.post(incident_path, data={"response": button, "note": ""}, headers=OWN_PAGE)
    assert store.incidents.all()[0].resolution == resolution
    page = editor.get(incident_path).text
    assert f"<td>{resolution}</td><td>editor</td>" in page
    assert "<form" not in page
    assert "has a PSI of" in page
    again = editor.post(incident_path, data={"response": button}, headers=OWN_PAGE)
    assert (again.status_code, f"already closed as {resolution}" in again.text) == (409, True)


def test_an_unknown_button_does_nothing(host, store, incident_path):
    assert client(host, "editor").post(incident_path, data={"response": "x"}, headers=OWN_PAGE).status_code == 422
    assert store.incidents.all()[0].acknowledged_at is None


def test_a_form_needs_edit_rights_and_our_own_page(host, store, incident_path):
    viewer, editor = client(host, "viewer"), client(replace(host, public_netloc=""), "editor")
    assert "<form" not in viewer.get(incident_path).text
    assert viewer.post(incident_path, data=ACKNOWLEDGE, headers=OWN_PAGE).status_code == 403
    for headers in ({"Sec-Fetch-Site": "cross-site"}, {"Origin": "http://other.invalid"}, {"Origin": "null"}, {}):
        assert editor.post(incident_path, data=ACKNOWLEDGE, headers=headers).status_code == 403
    assert store.incidents.all()[0].acknowledged_at is None


def test_a_form_that_is_too_long_or_of_unknown_length_is_never_read(host, incident_path, monkeypatch):
    monkeypatch.setattr(Request, "stream", lambda request: pytest.fail("the body was read"))
    editor, headers = client(host, "editor"), OWN_PAGE | {"Content-Type": "application/x-www-form-urlencoded"}
    too_long = b"response=accept&note=" + b"x" * MAX_FORM_BYTES
    assert editor.post(incident_path, content=too_long, headers=headers).status_code == 413
    assert editor.post(incident_path, content=iter([b"response=accept"]), headers=headers).status_code == 413

"""Notifications, to HTTP and SMTP servers on loopback."""

import json

import numpy as np
import pytest
from aiosmtpd.controller import Controller

from driftloop.config import load_monitor
from driftloop.errors import ServiceError
from driftloop.pipeline.context import open_context
from driftloop.pipeline.retraining import lifecycle
from driftloop.pipeline.run import EVALUATE, PROFILE
from driftloop.pipeline.steps import evaluate, profile
from driftloop.pipeline.steps.notify import notify
from tests.notify.pagers import ADDRESSES
from tests.notify.support import NOTIFY, webhook
from tests.postgres import free_port
from tests.support import TRAINER, between, day, evaluate_until, features, logs, run, write


def run_and_notify(path, until):
    evaluate_until(path, until, read=False)
    with open_context(load_monitor(path)) as context:
        notify(context)


def faulty():
    frame = features(logs(44, 200))
    frame.loc[between(frame, 29, 31) | between(frame, 37, 40), "heat"] = np.nan
    return frame


def test_one_message_as_an_incident_opens_and_closes_and_none_for_the_past(tmp_path, monkeypatch):
    path = write(tmp_path, faulty(), notify=NOTIFY)
    with webhook() as (address, received):
        monkeypatch.setenv("DRIFT_NOTIFY", address)
        counts = []
        for until in (36, 38, 38, 39, 33, 44, 44):
            run_and_notify(path, until)
            counts.append(len(received))
    assert counts == [0, 1, 1, 1, 1, 2, 2]
    assert "heat was missing in 100% of rows" in received[0]["message"]
    assert received[0]["message"].endswith(f"For more: driftloop report {path}")
    assert received[1]["title"].endswith("has closed")
    assert received[1]["message"].startswith("Resolution: recovered. ")


def test_evaluate_sends_what_it_stored_even_if_it_then_fails(tmp_path, monkeypatch):
    def lose_the_warehouse(*_arguments):
        raise ServiceError("the warehouse is down")

    path = write(tmp_path, faulty(), notify=NOTIFY)
    monkeypatch.setattr(evaluate, "_save_stale_after", lose_the_warehouse)
    with webhook() as (address, received), open_context(load_monitor(path)) as context:
        monkeypatch.setenv("DRIFT_NOTIFY", address)
        PROFILE.load()(context, until=day(38))
        context.store.measurements.skip_validation()
        with pytest.raises(ServiceError, match="warehouse"):
            EVALUATE.load()(context, page_url="http://airflow.invalid/page")
    (message,) = received
    assert message["message"].endswith("http://airflow.invalid/page/incidents/demo-20250212-0000-1")


def test_an_unsent_message_goes_out_while_the_warehouse_is_down(tmp_path, monkeypatch):
    def lose_the_warehouse(*_arguments, **_options):
        raise ServiceError("the warehouse is down")

    path, port = write(tmp_path, faulty(), notify=NOTIFY), free_port()
    monkeypatch.setenv("DRIFT_NOTIFY", f"json://127.0.0.1:{port}")
    evaluate_until(path, 38, read=False)
    monkeypatch.setattr(profile, "profile", lose_the_warehouse)
    with webhook(port) as (_, received), pytest.raises(ServiceError, match="warehouse"):
        run(path, 39)
    assert [message["title"] for message in received] == ["demo: data fault incident demo-20250212-0000-1"]


def test_nothing_is_said_of_incidents_while_a_replay_is_half_done(tmp_path, monkeypatch):
    path = write(tmp_path, faulty(), notify=NOTIFY)
    evaluate_until(path, 38, read=False)  # with no address yet
    with webhook() as (address, received), open_context(load_monitor(path)) as context:
        monkeypatch.setenv("DRIFT_NOTIFY", address)
        context.store.measurements.reopen_from(day(30))
        assert notify(context) == 0
        EVALUATE.load()(context)
    assert len(received) == 1


def test_a_notice_is_sent_only_once_it_pages_and_then_how_it_ended(monitor):
    with webhook() as (address, received):
        monitor.addresses(address)
        for number in (1, 2):
            monitor.save_incident(number, severity="notice")
        assert monitor.notify() == 0
        monitor.save_incident(1, severity="page")
        assert monitor.notify() == 1
        for record in monitor.store.incidents.all():
            monitor.store.incidents.add_response(record.incident_id, "dismissed", "ada", None, day(29))
        assert [monitor.notify(), monitor.notify()] == [1, 0]
    assert received[0]["title"] == "demo: feature incident demo-20250203-0000-1"
    assert received[1]["message"].startswith("Resolution: dismissed. ")


def test_a_restatement_that_removes_the_cause_resolves_the_alert(tmp_path, monkeypatch, service):
    path = write(tmp_path, faulty(), notify=NOTIFY)
    monkeypatch.setenv("DRIFT_NOTIFY", ADDRESSES["opsgenie"])
    evaluate_until(path, 38, read=False)
    write(tmp_path, features(logs(44, 200)), notify=NOTIFY)
    evaluate_until(path, 38, read=False)
    assert service.states() == [("demo-20250212-0000-1", "resolved")]
    assert "Resolution: withdrawn. " in service.alerts[0].texts[-1]


def test_an_address_that_is_down_gets_its_message_later_and_the_other_no_repeat(tmp_path, monkeypatch):
    path, port, smtp, mails = write(tmp_path, faulty(), notify=NOTIFY), free_port(), free_port(), []

    class Mailbox:
        async def handle_DATA(self, server, context, envelope):
            mails.append(envelope)
            return "250 OK"

    server = Controller(Mailbox(), hostname="127.0.0.1", port=smtp)
    server.start()
    mail = f"mailto://127.0.0.1:{smtp}?from=drift@example.com&to=oncall@example.com"
    monkeypatch.setenv("DRIFT_NOTIFY", f"json://me:hunter2@127.0.0.1:{port} {mail}")
    try:
        with pytest.raises(ServiceError) as raised:
            run_and_notify(path, 38)
        with webhook(port) as (_, received):
            run_and_notify(path, 39)
    finally:
        server.stop()
    assert (len(received), [mail.rcpt_tos for mail in mails]) == (1, [["oncall@example.com"]])
    assert "hunter2" not in str(raised.value)


def test_a_change_of_kind_and_a_retrains_outcome_are_sent(tmp_path, monkeypatch, mlflow):
    frame = logs(39, 400, flip_from=30, delay=3)
    frame.loc[between(frame, 30), "heat"] += 8
    (tmp_path / "train.py").write_text(TRAINER)
    path = write(
        tmp_path,
        frame,
        notify={"conn_id": "chat"},
        alarms={"page_on": ["feature"]},
        retrain={"trainer": "train.py:train"},
    )
    with webhook() as (address, received):
        monkeypatch.setenv("AIRFLOW_CONN_CHAT", json.dumps({"conn_type": "generic", "login": "x", "password": address}))
        run(path, 31)
        run(path, 39)
    titles = [message["title"].removeprefix("demo: ").replace("demo-20250205-0000-1", "it") for message in received]
    assert titles == ["feature incident it", "it is now concept", "retrain awaiting approval"]


def test_nobody_is_asked_to_approve_an_automatic_promotion_that_a_crash_interrupted(tmp_path, monkeypatch, mlflow):
    (tmp_path / "train.py").write_text(TRAINER)
    retrain = {"trainer": "train.py:train", "promote": "auto"}
    path = write(tmp_path, logs(35, 300, flip_from=30), notify=NOTIFY, retrain=retrain)

    def crash(*_arguments, **_options):
        raise KeyboardInterrupt

    with webhook() as (address, received):
        monkeypatch.setenv(NOTIFY["url_env"], address)
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(lifecycle, "answer", crash)
            run(path, 35)
        run(path, 35)
    assert [message["title"] for message in received if "retrain" in message["title"]] == ["demo: retrain promoted"]

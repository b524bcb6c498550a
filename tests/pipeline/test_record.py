"""The rules of the record hold through any order of runs, late rows, purges, edits, answers and promotions.

For a longer search: DRIFTLOOP_HISTORIES=200 pytest tests/pipeline/test_record.py
"""

import os
import re
import tempfile
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from unittest import mock

import numpy as np
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule
from scipy.special import expit

from driftloop.config import load_monitor
from driftloop.core.retraining.feedback import IN_FLIGHT
from driftloop.pipeline.context import open_context
from driftloop.pipeline.incidents import respond
from driftloop.pipeline.retraining import promotion
from driftloop.pipeline.run import EVALUATE, PROFILE, VALIDATE, StepRunner
from tests.notify.support import NOTIFY, webhook
from tests.pipeline.retraining.support import pass_the_gate
from tests.support import between, day, logs, write

LAST_DAY = 270  # more than the longest history needs
SOUND = logs(LAST_DAY, 100, flip_from=15).drop(columns="plan")
SOUND["email"] = [f"person{row % 9}@mail.example" for row in range(len(SOUND))]
SETTINGS = {
    "reference": {"start": f"{day(0):%F}", "end": f"{day(14):%F}"},
    "retrain": {"dag_id": "train"},
    "notify": NOTIFY,
}
EDITS = [{"segments": ["region"]}, {"features": ["a", "b", "email"]}, {"bins": 6}, {}]
CHANGES = {
    "nulls": lambda heat: heat * np.nan,
    "unit": lambda heat: (heat - 32) / 1.8,
    "shift": lambda heat: heat + 12,
}
VIEWS = ("windows", "decisions", "incidents", "events", "retrains")


class Registry:
    """Has every version."""

    alias = "1"

    def champion(self):
        return self.alias

    def has(self, _version):
        return True

    def set_alias(self, version):
        self.alias = version


class History(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.exits = ExitStack()
        self.folder = Path(self.exits.enter_context(tempfile.TemporaryDirectory()))
        address, self.messages = self.exits.enter_context(webhook())
        self.exits.enter_context(mock.patch.dict(os.environ, DRIFTLOOP_HOME=str(self.folder), DRIFT_NOTIFY=address))
        self.registry = Registry()
        self.frame, self.edit = SOUND.copy(), {}
        self.today, self.kept_from, self.is_late = 14, 0, False
        self.responses, self.views = [], {name: [] for name in VIEWS}
        self.may_change_baselines = False
        self.was_edited = False  # since the last restatement from the start

    def teardown(self):
        self.exits.close()

    @contextmanager
    def context(self):
        with open_context(load_monitor(self.folder / "monitor.yaml")) as context:
            yield replace(context, registry=self.registry, mlflow=None, validates=False)

    def run(self, **options):
        loaded_until = self.today - 0.8 * self.is_late
        write(self.folder, self.frame[between(self.frame, self.kept_from, loaded_until)], **SETTINGS | self.edit)
        with self.context() as context:
            runner = StepRunner(context)
            runner.run((PROFILE, VALIDATE, EVALUATE), {PROFILE: {"until": day(self.today), **options}})
            runner.raise_first_failure()
            latest, outcomes = context.store.results.latest(), context.store.retrains.outcomes()
            is_free = latest.window_start not in outcomes and not set(outcomes.values()) & set(IN_FLIGHT)
            if latest.action == "retrain" and is_free:
                pass_the_gate(context.store, latest.window_start, self.registry.alias, str(len(outcomes) + 2))

    def read(self):
        with self.context() as context:
            return {name: list(context.store.views.rows(name)) for name in VIEWS}

    def serve(self, effect_of_b):
        later = between(self.frame, self.today)
        self.frame.loc[later, "score"] = expit(1.5 * SOUND["a"] + effect_of_b * SOUND["b"])
        self.frame["prediction"] = (self.frame["score"] >= 0.5).astype(int)

    def has_retrain(self, outcome):
        return any(retrain["outcome"] == outcome for retrain in self.views["retrains"][-1:])

    @initialize()
    def start(self):
        self.today = 22
        self.run()

    @rule(days=st.integers(1, 8))
    def carry_on(self, days, is_late=False):
        self.today, self.is_late = self.today + days, is_late
        self.run()

    @rule(days=st.integers(1, 2))
    def load_late(self, days):
        self.carry_on(days, is_late=True)

    @rule(days=st.integers(1, 8), change=st.sampled_from(list(CHANGES)))
    def change_the_feed(self, days, change):
        self.frame.loc[between(self.frame, self.today), "heat"] = CHANGES[change](SOUND["heat"])
        self.carry_on(days)

    @rule(days=st.sampled_from([0, 2, 30]))
    def mend_the_feed(self, days):
        self.frame.loc[between(self.frame, self.today - days), "heat"] = SOUND["heat"]
        self.is_late = False
        self.run()

    @rule(days=st.sampled_from([4.5, 12, 20.3]))
    def purge(self, days):
        before = self.read()
        self.kept_from = max(self.kept_from, self.today - days)
        self.run()
        after = self.read()
        assert after["windows"] == before["windows"]
        assert after["incidents"] == before["incidents"]

    @rule(edit=st.sampled_from(EDITS))
    def edit_the_file(self, edit):
        self.edit, self.was_edited = edit, True
        before = self.read()
        self.run()
        assert self.read() == before

    @rule(days=st.sampled_from([2, 6, 100]))
    def restate(self, days):
        """After an edit, that is a request for the edited baseline."""
        before = self.read()
        self.run(restate_from=day(self.today - days))
        if not self.was_edited:
            assert self.read() == before
        self.may_change_baselines = self.was_edited

    @precondition(lambda self: any(row["closed_window"] is None for row in self.views["incidents"]))
    @rule(response=st.sampled_from(["acknowledged", "acknowledged", "accepted", "dismissed"]), which=st.integers(-1, 0))
    def answer(self, response, which):
        incident_id = [row for row in self.views["incidents"] if row["closed_window"] is None][which]["incident_id"]
        self.responses.append((incident_id, response, f"note {len(self.responses)}"))
        with self.context() as context:
            respond(context.store, incident_id, response, "ada", self.responses[-1][2])
        self.run()

    @precondition(lambda self: self.has_retrain("awaiting_approval"))
    @rule(approved=st.sampled_from([True, True, False]))
    def answer_the_retrain(self, approved):
        with self.context() as context:
            promotion.answer(context, approved=approved, decline_reason="not now")
        if approved:
            self.serve(-1.5)

    @precondition(lambda self: self.has_retrain("promoted"))
    @rule()
    def roll_back(self):
        with self.context() as context:
            promotion.roll_back(context, "by hand")
        self.serve(1.5)

    @invariant()
    def the_rules_of_the_record_hold(self):
        before, self.views = self.views, self.read()
        self.check_windows(before["windows"], self.views["windows"])
        self.check_incidents(before["incidents"], self.views["incidents"])
        self.check_events(before["events"], self.views["events"])
        self.check_messages(self.views["incidents"])
        assert "@mail.example" not in str([self.views, self.messages])
        self.may_change_baselines = False

    def check_windows(self, before, after):
        assert [row["window_start"] for row in after] == [day(number) for number in range(14, self.today)]
        for old, new in zip(before, after, strict=False):
            assert new["row_count"] >= old["row_count"]
            assert new["baseline"] == old["baseline"] or self.may_change_baselines
            if old["window_end"] <= day(self.kept_from):
                assert new == old

    def check_incidents(self, before, after):
        by_id = {row["incident_id"]: row for row in after}
        for old in before:
            new = by_id[old["incident_id"]]
            assert new["severity"] == "page" or old["severity"] == "notice"
            if old["resolution"] == "withdrawn":
                assert new == old
        for incident_id, response, _ in self.responses:
            assert response == "acknowledged" or by_id[incident_id]["resolution"] == response
        assert {row["incident_id"] for row in self.views["decisions"]} <= {None, *by_id}

    def check_events(self, before, after):
        def fields(events):
            return {(row["incident_id"], row["event"], row["note"], row["at"]) for row in events}

        assert fields(before) <= fields(after)
        assert set(self.responses) <= {each[:3] for each in fields(after)}
        opened = [row["incident_id"] for row in after if row["event"] == "opened"]
        assert sorted(opened) == sorted(row["incident_id"] for row in self.views["incidents"])

    def check_messages(self, incidents):
        """The last word that people have had of an incident is how it stands."""
        last_titles = {}
        for message in self.messages:
            if incident_id := re.search(r"demo-\d{8}-\d{4}-\d+", message["title"]):
                last_titles[incident_id[0]] = message["title"]
        announced_open = {incident_id for incident_id, title in last_titles.items() if "has closed" not in title}
        open_pages = {row["incident_id"] for row in incidents if row["severity"] == "page" and not row["closed_window"]}
        assert announced_open == open_pages


TestHistory = History.TestCase
TestHistory.settings = settings(
    max_examples=int(os.environ.get("DRIFTLOOP_HISTORIES", "3")),
    stateful_step_count=16,
    phases=[Phase.generate],  # shrinking a history takes too long
)

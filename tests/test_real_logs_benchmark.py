"""How the benchmark on real logs breaks a log and scores a monitor, and its real events on short stretches of log."""

from dataclasses import replace
from types import SimpleNamespace

import pandas as pd
import pytest

from benchmarks.real_logs import faults, scoring
from benchmarks.real_logs.datasets import DAY, REFERENCE, Dataset, between
from benchmarks.real_logs.events import EVENTS
from benchmarks.real_logs.faults import Fault
from benchmarks.real_logs.monitoring import monitor_rows
from benchmarks.real_logs.serving import Model, ServedLog, served_log
from benchmarks.replay import EvaluatedLog, EvaluatedWindow
from tests.support import day, features, logs


def date(number):
    return scoring.day_of(day(number))


def incident(opened, kind="data_fault", column="heat", summary="", severity="page"):
    return SimpleNamespace(opened=day(opened), kind=kind, columns=[column], summary=summary, severity=severity)


@pytest.fixture(scope="module")
def log():
    frame = logs(100, 40)
    rows = features(frame).assign(ts=frame["ts"].dt.tz_localize(None), y=frame["label"])
    rows["plan"] = rows["plan"].str.title()
    dataset = Dataset(rows, "binary", date(0), numbers=("a", "b"), categories=("plan",), segment="region")
    model = Model(dataset, rows)
    return ServedLog(dataset, model, model.score(rows))


@pytest.mark.parametrize("kind", faults.KINDS)
def test_a_fault_changes_its_own_columns_on_its_own_days(log, kind):
    rows, made = faults.break_log(log, {kind: faults.KINDS[kind]}, seed=0)
    intact = log.rows.loc[rows.index]
    differs = rows.ne(intact)
    changed_times = rows.loc[differs.any(axis=1) | rows.index.duplicated(), "ts"]
    fault_days = {fault.start + number * DAY for fault in made for number in range(faults.DURATION.days)}
    assert set(changed_times.dt.floor("D")) == fault_days
    changed_columns = set(differs.columns[differs.any()]) - {"score", "prediction"}
    assert changed_columns == {name for fault in made for name in fault.broken_columns} - {"score", "prediction"}


def test_the_model_sees_a_broken_feature(log):
    rows, _ = faults.break_log(log, {"frozen": faults.KINDS["frozen"]}, seed=0)
    assert not rows["score"].equals(log.rows["score"])
    assert rows["score"].equals(log.model.score(rows)["score"])


@pytest.mark.parametrize(
    ("fault", "opened", "is_named"),
    [
        (Fault("nulls", ("heat",), date(10)), incident(11), True),
        (Fault("nulls", ("heat",), date(10)), incident(12), False),
        (Fault("nulls", ("heat",), date(10)), incident(9), False),
        (Fault("nulls", ("heat",), date(10)), incident(10, kind="feature"), False),
        (Fault("nulls", ("heat",), date(10)), incident(10, column="a"), False),
        (Fault("labels_all_zero", ("y",), date(10)), incident(12, column="y"), True),
        (Fault("labels_zero_in_segment", ("y", "region"), date(10)), incident(11, column="region"), False),
    ],
    ids=["second day", "third day", "already open", "other kind", "other column", "labels", "the segment's column"],
)
def test_a_fault_is_named_by_a_new_data_fault_on_its_column_in_time(fault, opened, is_named):
    [score] = scoring.score_faults(EvaluatedLog([opened], []), [fault])
    assert score.is_named == is_named


def test_a_unit_is_wrong_unless_that_change_was_made_to_that_column_then():
    right = incident(10, summary="It fits values multiplied by 100, which is new.")
    wrong = [
        incident(10, summary="It fits values multiplied by 1,000."),
        incident(10, summary="It fits miles to kilometres."),
        incident(10, column="a", summary=right.summary),
        incident(30, summary=right.summary),
    ]
    evaluated = EvaluatedLog([right, incident(30, summary="heat rose from 10 to 100."), *wrong], [])
    assert scoring.wrongly_named_units(evaluated, [Fault("times_100", ("heat",), date(10))]) == wrong


def test_quiet_figures_leave_out_days_that_are_not_judged_and_count_pages_apart():
    outcomes = [("alert", "retrain"), ("alert", "fix_data"), ("ok", "none"), ("ok", "none"), ("not_evaluated", "wait")]
    windows = [EvaluatedWindow(day(number), 9, *outcome, set(), []) for number, outcome in enumerate(outcomes)]
    incidents = [incident(1), incident(2, "feature", severity="notice"), incident(3, "feature", severity="notice")]
    score = scoring.QuietScore(EvaluatedLog(incidents, windows), pd.Series({date(0): 0.3, date(1): 0.05, date(2): 0.0}))
    assert (score.in_alert(), score.in_alert_without_retrain(), score.not_judged()) == (0.5, 0.25, 0.2)
    assert (score.pages_a_year(), score.notices_a_year()) == pytest.approx((73, 146))
    assert (score.retrains_at_large_gain(), score.retrains_at_small_gain()) == ([True], [False])


@pytest.mark.parametrize("event", [event for event in EVENTS if event.log != "flights"], ids=lambda event: event.name)
def test_a_real_event_opens_an_incident(shared, monkeypatch, event):
    """With a reference that ends two weeks before it, since whole logs take too long. So does any part of `flights`."""
    monkeypatch.setenv("BENCHMARK_DATA", str(shared("data")))
    dataset, _, rows = served_log(event.log)
    start = pd.Timestamp(event.first_day) - 14 * DAY - REFERENCE
    until = pd.Timestamp(event.last_day) + DAY
    evaluated = monitor_rows(replace(dataset, reference_start=start), between(rows, start, until), until)
    assert event.incidents_in(evaluated)

"""Which rows are barred from training, by what was wrong with them and what a person said of it."""

from types import SimpleNamespace

import pytest

from driftloop.core.data.windows import DAY, EPOCH, Calendar, Window
from driftloop.pipeline.retraining.samples import bad_release_spans, faulty_spans
from tests.core.retraining.support import TARGET, days
from tests.support import day

ITS_ROWS, EARLIER_ROWS = [days(30, 33)], [Window(EPOCH, day(30))]


def context_with(**fields):
    """A stand-in for a run whose store has one incident, which showed from day 30 to day 32."""
    incident = {"kind": "data_fault", "action": "fix_data", "resolution": None, "redefined_column": False}
    incident |= {"top_column": "a", "estimated_start": day(30), "last_off_window": day(32)} | fields
    store = SimpleNamespace(
        incidents=SimpleNamespace(all=lambda: [SimpleNamespace(**incident)]),
        baselines=SimpleNamespace(current=lambda: SimpleNamespace(features=["a"], target=TARGET)),
    )
    return SimpleNamespace(store=store, monitor=SimpleNamespace(calendar=Calendar(DAY, EPOCH.tzinfo)))


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        pytest.param({}, ITS_ROWS, id="open"),
        pytest.param({"resolution": "recovered", "top_column": "label"}, ITS_ROWS, id="labels, since fixed"),
        pytest.param({"resolution": "dismissed"}, [], id="dismissed"),
        pytest.param({"resolution": "accepted", "redefined_column": True}, EARLIER_ROWS, id="a new unit"),
        pytest.param({"resolution": "accepted", "redefined_column": True, "top_column": "score"}, [], id="an output"),
        pytest.param({"resolution": "accepted", "top_column": None}, [], id="more traffic"),
        pytest.param({"resolution": "accepted", "kind": "feature", "action": "investigate"}, [], id="a notice"),
    ],
)
def test_a_fault_bars_its_own_rows_and_an_accepted_change_of_values_the_earlier_ones(fields, expected):
    assert faulty_spans(context_with(**fields)) == expected


def test_a_bad_release_is_kept_apart_from_faults_so_that_probation_still_sees_its_rows():
    context = context_with(kind="release", action="escalate")
    assert (bad_release_spans(context), faulty_spans(context)) == (ITS_ROWS, [])
    assert bad_release_spans(context_with(kind="release", action="escalate", resolution="dismissed")) == []

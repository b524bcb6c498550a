import pytest

from driftloop.core.data.settings import AlarmSettings, Threshold
from driftloop.core.incidents.severity import pages_now
from tests.core.incidents.support import condition, finding, harm, incident, loss

TRAINING_SKEW = finding("a", "training_linf", "skew", trigger="limit")

CASES = {
    "a fault": (condition(), {}, True),
    "harm": (harm(), {}, True),
    "a bad day": (loss(), {}, False),
    "drift": (finding(), {}, False),
    "drift of a kind in page_on": (finding(), {"page_on": frozenset({"feature"})}, True),
    "the same once it is back": (finding(recovery_windows=1), {"page_on": frozenset({"feature"})}, False),
    "a threshold": (finding("a", "psi", trigger="limit"), {}, True),
    "offline skew": (finding("a", "mismatch_rate", "skew", trigger="limit"), {}, True),
    "training skew": (TRAINING_SKEW, {}, False),
    "training skew past a threshold": (TRAINING_SKEW, {"thresholds": (Threshold("training_linf", upper=0.1),)}, True),
    "a widening gap": (finding("prediction", "demographic_parity", "bias"), {}, False),
    "max_gap": (finding("prediction", "demographic_parity", "bias", trigger="limit"), {}, True),
}


@pytest.mark.parametrize(("found", "settings", "pages"), CASES.values(), ids=CASES)
def test_only_what_needs_a_person_pages(found, settings, pages):
    assert pages_now(incident(found), AlarmSettings(**settings)) == pages

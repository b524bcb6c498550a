from driftloop.core.incidents import summary
from tests.core.alarms.support import CALENDAR
from tests.core.incidents.support import TODAY, finding, incident
from tests.support import day


def test_blame_goes_by_size_unless_the_output_moved():
    findings = [finding("large", effect=2.0), finding("influential", effect=0.5)]

    def blamed(kind):
        return summary.blamed_columns(summary.rank_by_blame(findings, kind, {"influential": 1.0}))

    assert blamed("feature") == ["large", "influential"]
    assert blamed("prediction") == ["influential", "large"]


def test_two_subjects_are_described_and_the_rest_are_listed():
    ranked = [finding(name, sentence=f"{name} rose") for name in "abcdefghi"]
    assert summary.what_happened(incident(opened=day(TODAY + 5)), ranked, CALENDAR) == (
        "a rose since about 3 February 2025. Also, b rose. c, d, e, f, g and 2 more moved too."
    )


def test_a_fault_is_told_alone_with_its_remark_after_the_date():
    ranked = [finding("", "count", fault="volume", sentence="the rows doubled; look upstream"), finding()]
    assert summary.what_happened(incident(), ranked, CALENDAR) == "The rows doubled on 3 February 2025; look upstream."

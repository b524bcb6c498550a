from driftloop.core.incidents import summary
from tests.core.incidents.support import TODAY, condition, finding, harm, label_mix, loss
from tests.support import day


def test_blame_goes_by_size_unless_the_output_moved():
    findings = [finding("large", effect=2.0), finding("influential", effect=0.5)]

    def blamed(kind):
        return summary.blamed_columns(summary.rank_by_blame(findings, kind, {"influential": 1.0}))

    assert blamed("feature") == ["large", "influential"]
    assert blamed("prediction") == ["influential", "large"]


def test_two_subjects_are_described_with_their_developments_and_the_rest_are_listed():
    ranked = [finding(name, sentence=f"{name} rose.", told=day(TODAY)) for name in "abcdefghi"]
    ranked[0].update = "It rose further."
    assert summary.what_happened(ranked) == "a rose. It rose further. b rose. Also moved: c, d, e, f, g and 2 more."


def test_the_column_that_broke_first_stays_first():
    faults = [condition(column="a", size=0.1), condition(column="b", size=0.9)]
    assert summary.blamed_columns(summary.rank_by_blame(faults, "data_fault", {"b": 1.0})) == ["a", "b"]


def test_harm_speaks_for_the_charts_of_loss_and_for_later_bad_days():
    told = {"sentence": "It moved.", "told": day(TODAY)}
    ranked = summary.rank_by_blame([loss(**told), label_mix(since=day(TODAY + 30), **told), harm()], "concept", {})
    assert summary.what_happened(ranked) == "Its size is 1."

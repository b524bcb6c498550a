from driftloop.core.data.windows import DAY
from driftloop.core.incidents import tracker
from driftloop.core.incidents.findings import collect_findings
from tests.core.incidents.support import TODAY, condition, finding, harm, incident, loss
from tests.support import day


def update(incidents, findings, context):
    return tracker.update_incidents(incidents, findings, context, DAY)


def test_one_change_opens_one_notice_and_seeing_it_again_adds_nothing(context_of):
    context = context_of("shifted")
    (opened,) = update([], collect_findings(context), context)
    findings = len(opened.findings)
    assert (opened.kind, opened.columns[0], opened.severity) == ("feature", "heat", "notice")
    assert update([opened], collect_findings(context), context) == [opened]
    assert len(opened.findings) == findings


def test_a_condition_pages_while_it_is_reported_and_closes_two_windows_after(context):
    (fault,) = update([], [condition()], context)
    assert (fault.kind, fault.severity, fault.out_of_control) == ("data_fault", "page", True)
    update([fault], [], context)
    assert (fault.is_open, fault.out_of_control) == (True, False)
    update([fault], [], context)
    assert (fault.resolution, fault.events[0].event, fault.events[-1].event) == ("recovered", "opened", "closed")


def test_a_fault_keeps_its_first_sentence_and_adds_one_only_when_it_is_clearly_worse(context):
    (fault,) = update([], [condition(size=0.2)], context)
    update([fault], [condition(size=0.25)], context)
    assert fault.summary.startswith("Its size is 0.2. Fix")
    update([fault], [condition(size=0.9)], context)
    assert fault.summary.startswith("Its size is 0.2. Its size is 0.9. Fix")


def test_columns_that_break_alike_and_together_are_one_incident_and_any_other_fault_is_its_own(context):
    earlier = incident(condition(column="heat"), began=TODAY - 5)
    reported = [condition(column=name) for name in ("heat", "a", "b")] + [condition(check="units", column="heat")]
    assert [each.columns for each in update([earlier], reported, context)] == [["heat"], ["a", "b"], ["heat"]]


def test_harm_turns_the_notice_that_foretold_it_into_a_page_and_leaves_others_alone(context_of):
    context = context_of("shifted")
    (unrelated,) = update([], collect_findings(context), context)
    foretold = incident(finding("score", about="output", trigger="limit"), began=TODAY - 1, summary="The score rose.")
    assert update([foretold, unrelated], [harm()], context) == [foretold, unrelated]
    assert (foretold.kind, foretold.events[-1].event, unrelated.severity) == ("concept", "paged", "notice")


def test_a_promotion_closes_only_earlier_incidents_that_a_model_can_answer():
    incidents = [
        incident(loss(), kind="concept"),
        incident(loss(), kind="concept", began=TODAY + 2),
        incident(finding()),
    ]
    tracker.supersede(incidents, promoted=day(TODAY + 1))
    assert [each.resolution for each in incidents] == ["retrained", None, None]


def test_a_new_reference_settles_drift_and_leaves_a_fault_open():
    incidents = tracker.carry_over([incident(finding()), incident(condition())], day(TODAY))
    assert [each.resolution for each in incidents] == ["settled", None]

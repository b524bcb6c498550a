from driftloop.core.data.windows import DAY
from driftloop.core.incidents.context import Condition
from driftloop.core.incidents.recovery import column_restarts, labels_restart, update_recovery
from tests.core.incidents.support import finding, incident, loss
from tests.support import day


def test_a_finding_ends_after_two_normal_windows(context):
    shift = finding("heat")
    update_recovery(shift, context)
    assert (shift.active, shift.out_of_control) == (True, False)
    update_recovery(shift, context)
    assert (shift.active, shift.ended) == (False, context.window.start)


def test_a_finding_goes_on_while_its_series_is_off(context_of):
    shift = finding("heat", recovery_llr=4.0, recovery_windows=1)
    update_recovery(shift, context_of("shifted"))
    assert shift.out_of_control


def test_a_condition_goes_on_for_as_long_as_it_is_reported(context):
    broken, mended = finding("a", "generated:column", "table"), finding("b", "generated:column", "table")
    context.conditions = [Condition(broken.key, "table", "the column a is no longer in the logs")]
    update_recovery(broken, context)
    update_recovery(mended, context)
    assert (broken.out_of_control, mended.out_of_control) == (True, False)


def test_charts_restart_from_each_columns_latest_recovery():
    pair = finding("a", partner="b", active=False, ended=day(30))
    incidents = [incident(finding("a", active=False, ended=day(33)), pair, finding("heat"))]
    assert column_restarts(incidents, DAY) == {"a": day(33), "b": day(30)}


def test_after_a_fault_the_labels_restart_once_those_of_its_rows_have_passed():
    incidents = [incident(finding(fault="nulls", recovery_windows=1), loss(), last_off=day(30))]
    assert column_restarts(incidents, DAY) == {"a": day(31)}
    assert labels_restart(incidents, now=day(35), window_size=DAY, label_delay=5 * DAY) is None
    assert labels_restart(incidents, now=day(36), window_size=DAY, label_delay=5 * DAY) == day(36)

from driftloop.core.incidents.recovery import update_recovery
from tests.core.incidents.support import finding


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


def test_a_finding_ends_if_its_series_is_no_longer_measured(context):
    dropped = finding("gone")
    update_recovery(dropped, context)
    assert not dropped.active

"""Gaps between a group and the other rows."""

import pytest
from pytest import approx

from driftloop.core.statistics.outputs import fairness
from driftloop.core.statistics.outputs.fairness import Proportion
from driftloop.core.tasks.metrics import Metric


def test_a_gap_is_against_the_other_rows_with_agresti_and_caffos_error():
    gap = fairness.rate_gap("gap", group=Proportion(2, 8), overall=Proportion(11, 26))
    assert gap.value == approx(2 / 8 - 9 / 18)
    assert gap.standard_error**2 == approx(0.3 * 0.7 / 10 + 0.5 * 0.5 / 20)


@pytest.mark.parametrize("group", [Proportion(0, 0), Proportion(5, 10)])
def test_a_group_with_none_or_all_of_the_rows_has_no_gap(group):
    gap = fairness.rate_gap("gap", group, overall=Proportion(5, 10))
    assert gap.reason
    assert fairness.effective_rows(gap) == 0


@pytest.mark.parametrize(("gap", "max_gap", "side"), [(0.2, None, 1), (-0.2, None, -1), (0.01, None, 0), (0.2, 0.1, 0)])
def test_an_established_gap_alarms_only_by_widening_unless_there_is_a_fixed_limit(gap, max_gap, side):
    assert fairness.series("sex=f", "prediction", Metric("gap", gap), max_gap).side == side

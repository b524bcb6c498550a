"""The form of a sample's values, and forms read on another schema."""

import numpy as np
from pytest import approx

from driftloop.core.data.windows import Window
from driftloop.core.profiling.form import DECIMALS, ColumnForms, WindowForm
from driftloop.core.profiling.form_values import describe_values
from tests.support import day


def described(*columns):
    forms = ColumnForms.unknown(len(columns), segments=2)
    describe_values(np.array(columns, float), np.ones(len(columns), bool), forms)
    return forms


def test_values_are_counted_and_quantiles_leave_out_zeros():
    forms = described([0, 0, 0, 7, 7, -2, 5, np.nan], [np.nan] * 8)
    assert (forms.sampled.tolist(), forms.distinct.tolist()) == ([7, 0], [4, 0])
    assert forms.common_values[0, :2].tolist() == [0, 7]
    assert forms.common_shares[0, :5] == approx(np.array([3, 2, 1, 1, 0]) / 7)
    assert forms.extreme_shares[0] == approx([1 / 7, 2 / 7])
    assert forms.quantiles[0, [0, -1]].tolist() == [-2, 7]
    assert np.isnan(forms.quantiles[1]).all()


def test_decimals_survive_arithmetic_and_single_precision():
    forms = described([0.1 + 0.2, 1.1 * 3, 7], np.float32([19.99, 0.07, 3]), [300, 1200, 500], [np.pi, 1, 2])
    needed = [DECIMALS[shares == 0].min(initial=99) for shares in forms.finer_shares]
    assert needed == [1, 2, -2, 99]


def test_a_form_is_read_by_name_on_another_schema():
    forms = described([1, 1], [2, 2])
    forms.null_shares[:] = [[0.1, 0.2], [0.3, 0.4]]
    form = WindowForm(Window(day(0), day(1)), ["a", "b"], ["", "x=1"], [10, 4], forms)
    aligned = form.aligned(["new", "b"], ["", "x=0", "x=1"])
    assert aligned.segment_rows == [10, 0, 4]
    assert aligned.columns.common_values[:, 0] == approx([np.nan, 2], nan_ok=True)
    assert aligned.columns.null_shares[1] == approx([0.3, np.nan, 0.4], nan_ok=True)

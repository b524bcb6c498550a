"""Fisher's tests against SciPy's."""

from pytest import approx
from scipy import stats

from driftloop.core.statistics.outputs.fisher import TOLERATED_ODDS, NoncentralFisher


def test_the_noncentral_test_matches_scipy():
    expected = 2 * stats.nchypergeom_fisher(1300, 390, 300, TOLERATED_ODDS).sf(139)
    assert NoncentralFisher.p_value(140, 300, 250, 1000) == approx(expected, rel=1e-6)
